package pool

import (
	"testing"
)

func TestDRAOffersEachUsableAdapterOrTheWholePoolOnce(t *testing.T) {
	twoOfThree := hostWith(active("mlx5_0"), active("mlx5_1"), down("mlx5_2"))
	for _, c := range []struct {
		name, keys string
		want       int
	}{
		{name: "allDevices", want: 1},
		{name: "perDevice", keys: perDevice, want: 2},
		{name: "an unhealthy pool", keys: perDevice + needsAll, want: 0},
	} {
		in := input(t, forDRA+c.keys, twoOfThree)
		in.APIs = draBinary
		p := settle(in).Pools[0]
		expect(t, c.name, p.Claimable(), c.want)
		expect(t, c.name+": the slots for kubelet", slotsOf(p), noSlots)
	}
}

func TestSelectionChangesOnlyWithSelectorsAndExclude(t *testing.T) {
	before := settledPool(t, "", hostWith()).Selection()
	for edit, wantChanged := range map[string]bool{
		`"rdmaHcaMax": 3`:              false,
		`"selectors": {"kinds": "pf"}`: true,
		`"exclude": {"kinds": "vf"}`:   true,
	} {
		expect(t, edit, settledPool(t, edit, hostWith()).Selection() != before, wantChanged)
	}
}
