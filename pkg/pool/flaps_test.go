package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAPortThatFlapsTooOftenCountsAsDown(t *testing.T) {
	const oneFlap, noFlap = `"health": {"maxFlaps": 1}`, `"health": {"maxFlaps": 0}`
	portUp, portDown := hostWith(active("mlx5_0")), hostWith(down("mlx5_0"))
	counted := func(downs int) rdma.Host {
		return activeHost(1, func(d *rdma.Device) { d.Ports[0].Counted, d.Ports[0].Downs = true, downs })
	}
	runTimelines(t, []timeline{
		{name: "until it has been steady for ten minutes", keys: oneFlap, steps: []step{
			{second: 0, host: portUp, want: bothHealthy},
			{second: 1, host: portDown, want: bothHealthy},
			{second: 2, host: portUp, want: bothHealthy},
			{second: 590, host: portDown, want: bothUnhealthy},
			{second: 591, host: portUp, want: bothUnhealthy},
			{second: 700, host: portDown, want: bothUnhealthy},
			{second: 701, host: portUp, want: bothUnhealthy},
			{second: 1300, host: portUp, want: bothUnhealthy},
			{second: 1301, host: portUp, want: bothHealthy},
		}},
		{name: "also if only its counter shows the flaps", keys: oneFlap, steps: []step{
			{second: 0, host: counted(0), want: bothHealthy},
			{second: 100, host: counted(2), want: bothUnhealthy},
			{second: 699, host: counted(2), want: bothUnhealthy},
			{second: 700, host: counted(2), want: bothHealthy},
		}},
		{name: "also after a driver reload", keys: noFlap, steps: []step{
			{second: 0, host: portUp, want: bothHealthy},
			{second: 1, host: portDown, want: bothUnhealthy},
			{second: 2, host: hostWith(), want: bothUnhealthy},
			{second: 3, host: portUp, want: bothUnhealthy},
		}},
		{name: "flaps that are far apart do not add up", keys: oneFlap, steps: []step{
			{second: 0, host: portUp, want: bothHealthy},
			{second: 1, host: portDown, want: bothHealthy},
			{second: 2, host: portUp, want: bothHealthy},
			{second: 601, host: portDown, want: bothHealthy},
			{second: 602, host: portUp, want: bothHealthy},
		}},
		{name: "a read without an answer is no flap", keys: noFlap, steps: []step{
			{second: 0, host: portUp, want: bothHealthy},
			{second: 1, host: hostWith(unanswered("mlx5_0")), want: bothHealthy},
			{second: 2, host: portUp, want: bothHealthy},
		}},
		{name: "a port that goes away has not flapped", keys: noFlap, steps: []step{
			{second: 0, host: portUp, want: bothHealthy},
			{second: 1, host: hostWith(), want: bothUnhealthy},
			{second: 2, host: portDown, want: bothUnhealthy},
			{second: 3, host: portUp, want: bothHealthy},
		}},
	})
}

func TestFlapsAreCountedOnceFromTheStateAndTheCounter(t *testing.T) {
	// reading is a port with its state and its counter link_downed.
	reading := func(state rdma.State, downs int) rdma.Port {
		return rdma.Port{Number: 1, State: state, Downs: downs, Counted: true}
	}
	withoutCounter := rdma.Port{Number: 1, State: rdma.Active}
	for _, c := range []struct {
		name      string
		readings  []rdma.Port
		wantFlaps int
	}{
		{
			name:     "flaps before the first reading do not count",
			readings: []rdma.Port{reading(rdma.Active, 40), reading(rdma.Active, 40)},
		},
		{
			name:     "nor do those before the counter is read",
			readings: []rdma.Port{withoutCounter, reading(rdma.Active, 40)},
		},
		{
			name: "the counter shows flaps between two readings", wantFlaps: 3,
			readings: []rdma.Port{reading(rdma.Active, 40), reading(rdma.Active, 43)},
		},
		{
			name: "it shows them for a port that was down at first", wantFlaps: 2,
			readings: []rdma.Port{reading(rdma.Down, 40), reading(rdma.Down, 42)},
		},
		{
			name: "the counter is reset", wantFlaps: 1,
			readings: []rdma.Port{reading(rdma.Active, 40), reading(rdma.Active, 2), reading(rdma.Active, 3)},
		},
		{
			name: "the counter is full",
			readings: []rdma.Port{
				reading(rdma.Active, 250), reading(rdma.Active, 255), reading(rdma.Active, 255), reading(rdma.Active, 1),
			},
		},
		{
			name: "the counter follows the state late", wantFlaps: 1,
			readings: []rdma.Port{
				reading(rdma.Active, 0), reading(rdma.Down, 0), reading(rdma.Down, 1), reading(rdma.Active, 1),
			},
		},
		{
			name: "both show the first flap", wantFlaps: 3,
			readings: []rdma.Port{reading(rdma.Active, 0), reading(rdma.Down, 1), reading(rdma.Active, 3)},
		},
		{
			name: "the port leaves ACTIVE twice with its link up", wantFlaps: 4,
			readings: []rdma.Port{
				reading(rdma.Active, 0), reading(rdma.Init, 0), reading(rdma.Active, 0), reading(rdma.Init, 0),
				reading(rdma.Active, 0), reading(rdma.Active, 3),
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			var s *Snapshot
			for second, port := range c.readings {
				host := activeHost(1, func(d *rdma.Device) { d.Ports[0] = port })
				s = build(s, input(t, "", host), atSecond(float64(second)))
			}
			expect(t, "the flaps", s.Flaps(s.Host.Devices[0], 1), c.wantFlaps)
		})
	}
}

func TestWhatACounterGainsWhileItsPortIsGoneIsNoFlap(t *testing.T) {
	withDowns := func(downs int) rdma.Host {
		return activeHost(1, func(d *rdma.Device) { d.Ports[0].Downs, d.Ports[0].Counted = downs, true })
	}
	var s *Snapshot
	for second, host := range []rdma.Host{withDowns(0), withDowns(1), {}, withDowns(40)} {
		s = build(s, input(t, "", host), atSecond(float64(second)))
	}
	expect(t, "the flaps", s.Flaps(s.Host.Devices[0], 1), 1)
}

func TestASnapshotExpiresWhenAPortThatFlappedIsSteady(t *testing.T) {
	s := build(nil, input(t, noGrace, hostWith(active("mlx5_0"))), atSecond(0))
	expect(t, "it expires before any flap", !s.Expires.IsZero(), false)
	s = build(s, input(t, noGrace, hostWith(down("mlx5_0"))), atSecond(5))
	expect(t, "the expiry after a flap", s.Expires, atSecond(5).Add(flapWindow))
}
