package pool

import (
	"fmt"
	"slices"
	"testing"
)

// pairedPool returns a perDevice pool in which each two devices share a switch, and each half a NUMA node.
func pairedPool(tb testing.TB, devices, slotsEach int) *Pool {
	tb.Helper()
	host := activeHost(devices)
	for i := range host.Devices {
		d := &host.Devices[i]
		d.NUMANode = i * 2 / devices
		d.PCI.Bridges = []string{fmt.Sprint("root", i/4), fmt.Sprint("switch", i/2), fmt.Sprint("port", i)}
	}
	return settledPool(tb, perDevice+fmt.Sprint(`"rdmaHcaMax": `, slotsEach), host)
}

func TestSuccessivePodsSpreadOverTheSwitches(t *testing.T) {
	p := pairedPool(t, 8, 2)
	free := idsOf(p.Slots...)
	for pod, want := range [][]string{
		{"k0-0", "k1-0"}, {"k2-0", "k3-0"}, {"k4-0", "k5-0"}, {"k6-0", "k7-0"},
		{"k0-1", "k1-1"}, {"k2-1", "k3-1"}, {"k4-1", "k5-1"}, {"k6-1", "k7-1"},
	} {
		got := p.Prefer(free, nil, 2)
		expect(t, fmt.Sprint("the slots of pod ", pod), got, want)
		free = slices.DeleteFunc(free, func(id string) bool { return slices.Contains(got, id) })
	}
}

func TestOnlyKnownSlotsArePreferredAndThoseWithAGoodPortFirst(t *testing.T) {
	host := hostWith(down("mlx5_0"), active("mlx5_1"), down("mlx5_2"))
	for _, c := range []struct {
		name, keys            string
		available, must, want []string
	}{
		{
			name: "without a health rule, a device that is down comes last", keys: `"health": false`,
			available: []string{"k0-0", "k0-1", "k1-0", "k1-1", "k2-0"}, want: []string{"k1-0", "k1-1", "k0-0"},
		},
		{name: "with one, it is left out", available: []string{"k0-0", "k1-0", "k2-0"}, want: []string{"k1-0"}},
		{
			name: "unknown IDs are passed over", available: []string{"k9-0", "k1-2", "k1-00", "0", "k1-1"},
			want: []string{"k1-1"},
		},
		{
			name: "an unknown ID that kubelet insists on stays", available: []string{"k1-0"}, must: []string{"k9-0"},
			want: []string{"k9-0", "k1-0"},
		},
	} {
		expect(t, c.name, settledPool(t, perDevice+c.keys, host).Prefer(c.available, c.must, 3), c.want)
	}
}

func BenchmarkPreferAmong64AdaptersAnd10000Slots(b *testing.B) {
	p := pairedPool(b, 64, 157)
	free := idsOf(p.Slots...)
	for _, size := range []int{2, 8, 32} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				p.Prefer(free, nil, size)
			}
		})
	}
}
