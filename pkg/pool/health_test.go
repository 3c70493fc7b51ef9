package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestSlotsFollowTheHealthRule(t *testing.T) {
	runTimelines(t, []timeline{
		{name: "with health false, the state of ports is ignored", keys: `"health": false`, steps: []step{
			{second: 0, host: hostWith(down("mlx5_0"), down("mlx5_1")), want: bothHealthy},
			{second: 99, host: hostWith(down("mlx5_0"), down("mlx5_1")), want: bothHealthy},
		}},
		{name: "with no health key, only DOWN counts, after a grace period", steps: []step{
			{second: 0, host: hostWith(inInit("mlx5_0"), down("mlx5_1")), want: bothHealthy},
			{second: 99, host: hostWith(inInit("mlx5_0"), down("mlx5_1")), want: bothHealthy},
			{second: 100, host: hostWith(down("mlx5_0"), down("mlx5_1")), want: bothHealthy},
			{second: 110, host: hostWith(down("mlx5_0"), down("mlx5_1")), want: bothUnhealthy},
			{second: 111, host: hostWith(down("mlx5_0"), inInit("mlx5_1")), want: bothHealthy},
		}},
		{name: "an adapter that does not answer is down after a grace period", steps: []step{
			{second: 0, host: hostWith(unanswered("mlx5_0")), want: bothHealthy},
			{second: 10, host: hostWith(unanswered("mlx5_0")), want: bothUnhealthy},
		}},
		{name: "one good port is enough", keys: noGrace, steps: []step{
			{host: hostWith(down("mlx5_0", withSecondPort(rdma.InfiniBand, rdma.Active))), want: bothHealthy},
		}},
		{name: "a slow port counts at once", keys: `"health": {"minRateGbps": 400}`, steps: []step{
			{second: 0, host: hostWith(active("mlx5_0")), want: bothHealthy},
			{second: 1, host: hostWith(active("mlx5_0", withRate(100))), want: bothUnhealthy},
			{second: 2, host: hostWith(down("mlx5_0")), want: bothUnhealthy},
			{second: 3, host: hostWith(active("mlx5_0")), want: bothHealthy},
		}},
		{name: "an unknown rate is not slow", keys: `"health": {"minRateGbps": 400}`, steps: []step{
			{host: hostWith(active("mlx5_0", withRate(0))), want: bothHealthy},
		}},
	})
}

func TestAnAdapterOfAPerDevicePoolTakesOnlyItsOwnSlots(t *testing.T) {
	runTimelines(t, []timeline{
		{name: "with no health key", keys: perDevice, steps: []step{
			{
				second: 0, host: hostWith(inInit("mlx5_0"), down("mlx5_1")),
				want: slots{healthy: []string{"k0-0", "k0-1", "k1-0", "k1-1"}},
			},
			{
				second: 10, host: hostWith(inInit("mlx5_0"), down("mlx5_1")),
				want: slots{healthy: []string{"k0-0", "k0-1"}, unhealthy: []string{"k1-0", "k1-1"}},
			},
		}},
		{name: "one is lost, and one is down", keys: perDevice + noGrace, steps: []step{
			{
				second: 0, host: activeHost(3),
				want: slots{healthy: []string{"k0-0", "k0-1", "k1-0", "k1-1", "k2-0", "k2-1"}},
			},
			{
				second: 1, host: hostWith(down("mlx5_1"), active("mlx5_2")),
				want: slots{healthy: []string{"k2-0", "k2-1"}, unhealthy: []string{"k0-0", "k0-1", "k1-0", "k1-1"}},
			},
		}},
	})
}

func TestAGracePeriodKeepsHealthAndNeverRestoresIt(t *testing.T) {
	runTimelines(t, []timeline{
		{name: "it applies at start, and recovery counts at once", keys: needsActive, steps: []step{
			{second: 0, host: hostWith(inInit("mlx5_0")), want: bothHealthy},
			{second: 9.9, host: hostWith(inInit("mlx5_0")), want: bothHealthy},
			{second: 10, host: hostWith(inInit("mlx5_0")), want: bothUnhealthy},
			{second: 10.1, host: hostWith(active("mlx5_0")), want: bothHealthy},
		}},
		{name: "each flap gets a whole one", keys: needsActive, steps: []step{
			{second: 0, host: hostWith(active("mlx5_0")), want: bothHealthy},
			{second: 1, host: hostWith(down("mlx5_0")), want: bothHealthy},
			{second: 9, host: hostWith(active("mlx5_0")), want: bothHealthy},
			{second: 10, host: hostWith(down("mlx5_0")), want: bothHealthy},
			{second: 19, host: hostWith(inInit("mlx5_0")), want: bothHealthy},
			{second: 20, host: hostWith(inInit("mlx5_0")), want: bothUnhealthy},
		}},
		{name: "a device that is lost, comes back or joins an unhealthy pool gets none", keys: needsTwo, steps: []step{
			{second: 0, host: activeHost(2), want: bothHealthy},
			{second: 1, host: activeHost(1), want: bothUnhealthy},
			{second: 2, host: hostWith(active("mlx5_0"), down("mlx5_1")), want: bothUnhealthy},
			{second: 3, host: hostWith(active("mlx5_0"), down("mlx5_1"), down("mlx5_2")), want: bothUnhealthy},
			{second: 4, host: hostWith(active("mlx5_0"), down("mlx5_1"), active("mlx5_2")), want: bothHealthy},
		}},
		{name: "a device that joins a healthy pool gets one", keys: needsAll, steps: []step{
			{second: 0, host: activeHost(1), want: bothHealthy},
			{second: 1, host: hostWith(active("mlx5_0"), down("mlx5_1")), want: bothHealthy},
			{second: 11, host: hostWith(active("mlx5_0"), down("mlx5_1")), want: bothUnhealthy},
		}},
		{name: "an edit does not restart it", keys: needsActive, steps: []step{
			{second: 0, host: hostWith(down("mlx5_0")), want: bothHealthy},
			{second: 10, host: hostWith(down("mlx5_0")), want: bothUnhealthy},
			{
				second: 11, host: hostWith(down("mlx5_0")), edit: `"health": {"gracePeriodSeconds": 60}`,
				want: bothUnhealthy,
			},
		}},
		{name: "a clock that steps back costs one more at most", steps: []step{
			{second: 50_000, host: hostWith(down("mlx5_0")), want: bothHealthy},
			{second: 100, host: hostWith(down("mlx5_0")), want: bothHealthy},
			{second: 110, host: hostWith(down("mlx5_0")), want: bothUnhealthy},
		}},
	})
}

func TestMinRateGoesByWhatAnAdapterReallyCarries(t *testing.T) {
	link := func(l rdma.PCIeLink) change { return func(d *rdma.Device) { d.PCIe = []rdma.PCIeLink{l} } }
	bond := func(first, second rdma.Membership) change {
		first.Name, second.Name = "bond0", "bond0"
		return withNetdevs(rdma.Netdev{Name: "p0", Port: 1, Bond: first}, rdma.Netdev{Name: "p1", Port: 1, Bond: second})
	}
	narrow := link(rdma.PCIeLink{Speed: 32, MaxSpeed: 32, Width: 4, MaxWidth: 16})
	for _, c := range []struct {
		name       string
		adapter    change
		minRate    string
		wantCauses []Cause
		// wantFix is that of the slow port. If it is empty, the port is fast enough and the slots are Healthy.
		wantFix string
	}{
		{name: "a narrow link", adapter: narrow, minRate: "0", wantCauses: []Cause{NarrowPCIe}},
		{
			name: "a narrow link that is too slow", adapter: narrow, minRate: "200",
			wantCauses: []Cause{Slow, NarrowPCIe}, wantFix: "reseat the card",
		},
		{
			name: "an older slot that is fast enough", minRate: "400",
			adapter: link(rdma.PCIeLink{Speed: 32, MaxSpeed: 64, Width: 16, MaxWidth: 16}),
		},
		{
			name: "a card at its maximum", minRate: "400",
			adapter: link(rdma.PCIeLink{Speed: 16, MaxSpeed: 16, Width: 16, MaxWidth: 16}),
		},
		{name: "a VM", adapter: link(rdma.PCIeLink{MaxSpeed: 32, MaxWidth: 16}), minRate: "400"},
		{
			name: "a sound bond", minRate: "800",
			adapter: bond(rdma.Membership{Shares: true}, rdma.Membership{Shares: true}),
		},
		{
			name: "half a bond", minRate: "800",
			adapter:    bond(rdma.Membership{Shares: true}, rdma.Membership{Shares: true, Down: true}),
			wantCauses: []Cause{Slow, BondDegraded}, wantFix: "check the cable and the switch port",
		},
		{
			name: "a bond with a spare link", adapter: bond(rdma.Membership{}, rdma.Membership{}), minRate: "800",
			wantCauses: []Cause{Slow}, wantFix: "check the cable and the switch port, or correct minRateGbps",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			keys := `"health": {"minActiveDevices": "all", "minRateGbps": ` + c.minRate + "}"
			p := settledPool(t, keys, activeHost(1, c.adapter))
			expect(t, "the causes", causesOf(p), c.wantCauses)
			expect(t, "the fix", p.Members[0].Problem.Fix, c.wantFix)
			wantSlots := bothHealthy
			if c.wantFix != "" {
				wantSlots = bothUnhealthy
			}
			expect(t, "the slots", slotsOf(p), wantSlots)
		})
	}
}
