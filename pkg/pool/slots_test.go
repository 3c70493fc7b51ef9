package pool

import (
	"fmt"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func TestIDsComeWithTheFirstDeviceAndStay(t *testing.T) {
	runTimelines(t, []timeline{
		{name: "while devices come and go", steps: []step{
			{second: 0, host: hostWith(), want: noSlots},
			{second: 1, host: hostWith(active("mlx5_0")), want: bothHealthy},
			{second: 2, host: hostWith(), want: bothUnhealthy},
			{second: 99, host: hostWith(), want: bothUnhealthy},
			{second: 100, host: hostWith(active("mlx5_1")), want: bothHealthy},
		}},
	})
}

func TestEitherAllSlotsHaveANUMAHintOrNone(t *testing.T) {
	oneUnknown := hostWith(active("mlx5_0", onNUMANode(-1)), active("mlx5_2", onNUMANode(1)))
	twoNodes := hostWith(active("mlx5_0", onNUMANode(0)), active("mlx5_2", onNUMANode(1)))
	onlyNode1 := hostWith(active("mlx5_2", onNUMANode(1)))
	for _, c := range []struct {
		name, keys string
		// before is the host at an earlier scan.
		before, host rdma.Host
		wantHints    map[string]int
		wantWarning  string
	}{
		{name: "the pool asks for none", host: onlyNode1},
		{name: "one NUMA node", keys: numaHints, host: activeHost(2), wantHints: map[string]int{"0": 0, "1": 0}},
		{
			name: "two NUMA nodes", keys: numaHints, before: onlyNode1, host: twoNodes,
			wantWarning: "the pool spans NUMA nodes",
		},
		{
			name: "two NUMA nodes with perDevice", keys: numaHints + perDevice, host: twoNodes,
			wantHints: map[string]int{"k0-0": 0, "k0-1": 0, "k2-0": 1, "k2-1": 1},
		},
		{
			name: "an unknown NUMA node", keys: numaHints + perDevice, host: oneUnknown,
			wantWarning: "the NUMA node of a device is unknown",
		},
		{
			name: "a former member on another NUMA node", keys: numaHints, before: twoNodes, host: onlyNode1,
			wantHints: map[string]int{"0": 1, "1": 1},
		},
		{
			name: "a former member on an unknown NUMA node", keys: numaHints + perDevice, before: oneUnknown,
			host:      onlyNode1,
			wantHints: map[string]int{"k0-0": 1, "k0-1": 1, "k2-0": 1, "k2-1": 1},
		},
		{name: "only former members", keys: numaHints, before: onlyNode1, wantHints: map[string]int{"0": 1, "1": 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := build(nil, input(t, c.keys, c.before), atSecond(0))
			p := build(s, input(t, c.keys, c.host), atSecond(1)).Pools[0]
			expect(t, "the hints", hintsOf(p), c.wantHints)
			expectText(t, "the warning", warningsOf(p), c.wantWarning)
			if len(p.Warnings) > 1 {
				t.Errorf("there are %d warnings", len(p.Warnings))
			}
		})
	}
}

func TestWithdrawnIDsGetAHintWhenTheLiveOnesDo(t *testing.T) {
	s := build(nil, input(t, numaHints, activeHost(3)), atSecond(1))
	const edit = numaHints + perDevice + `"exclude": {"rdmaDevices": "mlx5_0"}`
	p := build(s, input(t, edit, hostWith(active("mlx5_1"), active("mlx5_2"))), atSecond(2)).Pools[0]
	wantSlots := slots{healthy: []string{"k1-0", "k1-1", "k2-0", "k2-1"}, unhealthy: []string{"0", "1"}}
	expect(t, "the slots", slotsOf(p), wantSlots)
	expect(t, "the hints", hintsOf(p), map[string]int{"k1-0": 0, "k1-1": 0, "k2-0": 1, "k2-1": 1, "0": 0, "1": 0})
}

func TestTheListStaysWithinKubeletsLimitAsDevicesComeAndGo(t *testing.T) {
	var s *Snapshot
	for _, scan := range []struct {
		name        string
		host        rdma.Host
		wantHealthy int
	}{
		{name: "two devices fit", host: activeHost(2), wantHealthy: 160_000},
		{name: "three do not", host: activeHost(3), wantHealthy: 0},
		{name: "one has gone", host: hostWith(active("mlx5_1"), active("mlx5_2")), wantHealthy: 160_000},
		{name: "both are replaced", host: hostWith(active("mlx5_3"), active("mlx5_4")), wantHealthy: 160_000},
	} {
		s = build(s, input(t, perDevice+`"rdmaHcaMax": 80000`, scan.host), atSecond(0))
		healthy, _ := slot.Count(s.Pools[0].Slots)
		expect(t, scan.name+": the healthy slots", healthy, scan.wantHealthy)
		expect(t, scan.name+": the list fits", slot.Fits(s.Pools[0].Slots), true)
	}
}

func TestPoolsPastTheNodesLimitOnSlotsAreRefused(t *testing.T) {
	var entries []string
	for i := range 20 {
		entries = append(entries, entry(perDevice+fmt.Sprintf(`"resourceName": "p%d", "rdmaHcaMax": 80000`, i)))
	}
	pools := settle(inputOf(t, activeHost(2), entries...)).Pools
	lastThatFits, firstTooMany := pools[17], pools[18]
	expect(t, "the last pool that fits", lastThatFits.MainProblem(), Problem{})
	expect(t, "the next pool's cause", firstTooMany.MainProblem().Cause, TooManySlots)
	expect(t, "the next pool's ranges", len(firstTooMany.Slots), 0)
}

// BenchmarkVeryLargeInput shows that held IDs and preferences are not quadratic.
func BenchmarkVeryLargeInput(b *testing.B) {
	in := input(b, perDevice+numaHints+`"rdmaHcaMax": 60000`, activeHost(1))
	in.Held = map[string][]slot.Range{}
	var available []string
	for i := range 80_000 {
		in.Held["rdma/ib"] = append(in.Held["rdma/ib"], slot.Range{Prefix: "k9-", First: i, End: i + 1})
		available = append(available, fmt.Sprint("k0-", i))
	}
	for b.Loop() {
		settle(in).Pools[0].Prefer(available, nil, 50_000)
	}
}
