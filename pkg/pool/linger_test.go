package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func TestWithdrawnIDsLingerForASecond(t *testing.T) {
	host := activeHost(1)
	runTimelines(t, []timeline{
		{name: "each from the time at which it was withdrawn", keys: `"rdmaHcaMax": 3`, steps: []step{
			{second: 0, host: host, want: slots{healthy: []string{"0", "1", "2"}}},
			{
				second: 1, host: host, edit: `"rdmaHcaMax": 2`,
				want: slots{healthy: []string{"0", "1"}, unhealthy: []string{"2"}},
			},
			{
				second: 1.5, host: host, edit: `"rdmaHcaMax": 1`,
				want: slots{healthy: []string{"0"}, unhealthy: []string{"1", "2"}},
			},
			{second: 2, host: host, want: slots{healthy: []string{"0"}, unhealthy: []string{"1"}}},
			{
				second: 2.1, host: host, edit: perDevice,
				want: slots{healthy: []string{"k0-0", "k0-1"}, unhealthy: []string{"0", "1"}},
			},
			{second: 3.1, host: host, want: slots{healthy: []string{"k0-0", "k0-1"}}},
		}},
		{name: "an ID that comes back is listed once", steps: []step{
			{second: 0, host: host, want: bothHealthy},
			{second: 1, host: host, edit: `"rdmaHcaMax": 0`, want: bothUnhealthy},
			{second: 1.5, host: host, edit: `"rdmaHcaMax": 2`, want: bothHealthy},
		}},
	})
}

func TestLingeringIDsComeLastAndEndTheSnapshot(t *testing.T) {
	s := build(nil, input(t, "", activeHost(1)), atSecond(0))
	s = build(s, input(t, perDevice, activeHost(1)), atSecond(5))
	expect(t, "the IDs", idsOf(s.Pools[0].Slots...), []string{"k0-0", "k0-1", "0", "1"})
	expect(t, "the expiry", s.Expires, atSecond(6))
}

func TestHeldIDsStayListedOnlyWithHints(t *testing.T) {
	live := slot.Range{Prefix: "k0-", End: 1}
	ofLostDevice := slot.Range{Prefix: "k2-", First: 1, End: 2, NUMANode: 1}
	withoutHint := slot.Range{First: 7, End: 8, NUMANode: slot.NoNUMANode}
	for _, c := range []struct {
		name, keys string
		wantSlots  slots
		wantHints  map[string]int
	}{
		{
			name: "with hints", keys: perDevice + numaHints,
			wantSlots: slots{healthy: []string{"k0-0", "k0-1"}, unhealthy: []string{"k2-1", "7"}},
			wantHints: map[string]int{"k0-0": 0, "k0-1": 0, "k2-1": 1, "7": 0},
		},
		{name: "without hints", keys: perDevice, wantSlots: slots{healthy: []string{"k0-0", "k0-1"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, c.keys, activeHost(1))
			in.Held = map[string][]slot.Range{"rdma/ib": {live, ofLostDevice, ofLostDevice, withoutHint}}
			p := settle(in).Pools[0]
			expect(t, "the slots", slotsOf(p), c.wantSlots)
			expect(t, "the hints", hintsOf(p), c.wantHints)
		})
	}
}

func TestLingeringIDsNeverMixSlotsWithAndWithoutHints(t *testing.T) {
	hinted := slot.Range{First: 7, End: 8, NUMANode: 1}
	plain := slot.Range{First: 8, End: 9, NUMANode: slot.NoNUMANode}
	for _, c := range []struct {
		name string
		held []slot.Range
		want map[string]int
	}{
		{name: "the first has a hint", held: []slot.Range{hinted, plain}, want: map[string]int{"7": 1, "8": 1}},
		{name: "the first has none", held: []slot.Range{plain, hinted}},
	} {
		in := input(t, numaHints, hostWith())
		in.Held = map[string][]slot.Range{"rdma/ib": c.held}
		expect(t, c.name, hintsOf(settle(in).Pools[0]), c.want)
	}
}
