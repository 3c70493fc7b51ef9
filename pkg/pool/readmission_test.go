package pool

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func heldSlot(prefix string, n int) slot.Range {
	return slot.Range{Prefix: prefix, First: n, End: n + 1}
}

func TestHeldSlotsAreHealthyWhileKubeletAdmitsItsPodsAgain(t *testing.T) {
	kubeletStart := atSecond(1000)
	end := kubeletStart.Add(ReadmissionTime)
	held := []slot.Range{heldSlot("", 1), heldSlot("", 9), heldSlot("k0-", 0), heldSlot("k1-", 1)}
	for _, c := range []struct {
		name, keys            string
		host                  rdma.Host
		noHookDir             bool
		wantDuring, wantAfter slots
	}{
		{
			name: "the ports are down", keys: `"rdmaHcaMax": 3`, host: hostWith(down("mlx5_0"), down("mlx5_1")),
			wantDuring: slots{healthy: []string{"1"}, unhealthy: []string{"0", "2"}},
			wantAfter:  slots{unhealthy: []string{"0", "1", "2"}},
		},
		{name: "not if the devices are gone", host: hostWith(), wantDuring: bothUnhealthy, wantAfter: bothUnhealthy},
		{
			name: "not if the pool refuses each grant", keys: memlock, host: activeHost(2), noHookDir: true,
			wantDuring: bothUnhealthy, wantAfter: bothUnhealthy,
		},
		{
			name: "with perDevice, only if the slot's device is there", keys: perDevice, host: hostWith(down("mlx5_1")),
			wantDuring: slots{healthy: []string{"k1-1"}, unhealthy: []string{"k0-0", "k0-1", "k1-0"}},
			wantAfter:  slots{unhealthy: []string{"k0-0", "k0-1", "k1-0", "k1-1"}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, noGrace+c.keys, activeHost(2))
			in.Readmitted = map[string][]slot.Range{"rdma/ib": held}
			in.KubeletStart, in.NoHookDir = kubeletStart, c.noHookDir
			s := build(nil, in, kubeletStart)

			in.Host = c.host
			s = build(s, in, end.Add(-1))
			expect(t, "the slots just before the end", slotsOf(s.Pools[0]), c.wantDuring)
			if !slices.Equal(c.wantDuring.healthy, c.wantAfter.healthy) {
				expect(t, "the expiry", s.Expires, end)
			}
			expect(t, "the slots at the end", slotsOf(build(s, in, end).Pools[0]), c.wantAfter)
		})
	}
}

func TestAClockThatStepsBackEndsTheReadmission(t *testing.T) {
	in := input(t, noGrace, hostWith(down("mlx5_0")))
	in.Readmitted, in.KubeletStart = map[string][]slot.Range{"rdma/ib": {heldSlot("", 1)}}, atSecond(1000)
	expect(t, "the slots", slotsOf(build(nil, in, atSecond(900)).Pools[0]), bothUnhealthy)
}
