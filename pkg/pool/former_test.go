package pool

import (
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAPoolRemembersALostAdapterUntilAnEditRulesItOut(t *testing.T) {
	const twoVendors = `"selectors": {"vendors": ["8086", "15b3"]}, `
	before := hostWith(active("mlx5_0", withInterface("ib0")), active("mlx5_1", withInterface("ib1")))
	for _, c := range []struct {
		name, edit string
		// joins is a device that only the edit selects.
		joins          []rdma.Device
		wantRemembered bool
	}{
		{name: "no edit", edit: twoVendors, wantRemembered: true},
		{name: "the values in another order", edit: `"selectors": {"vendors": ["15b3", "8086"]}`, wantRemembered: true},
		{name: "exclude names something else", edit: twoVendors + `"exclude": {"ifNames": "x"}`, wantRemembered: true},
		{name: "new selectors that may match it", edit: `"selectors": {"ifNames": "ib*"}`, wantRemembered: true},
		{name: "exclude has its name", edit: twoVendors + `"exclude": {"rdmaDevices": "mlx5_1"}`},
		{name: "exclude has its interface", edit: twoVendors + `"exclude": {"ifNames": "ib1"}`},
		{name: "new selectors that do not match it", edit: `"selectors": {"ifNames": "ib0"}`},
		{
			name: "new selectors that add a member", edit: `"selectors": {"kinds": "pf"}`,
			joins: []rdma.Device{active("mlx5_2", ofVendor("14e4"))},
		},
		{
			name: "new selectors that replace the member", edit: `"selectors": {"vendors": "14e4"}`,
			joins: []rdma.Device{active("mlx5_2", ofVendor("14e4"))},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			now := hostWith(append([]rdma.Device{before.Devices[0]}, c.joins...)...)
			s := build(nil, input(t, needsAll+twoVendors, before), atSecond(0))
			expect(t, "the slots at first", slotsOf(s.Pools[0]), bothHealthy)
			s = build(s, input(t, needsAll+twoVendors, now), atSecond(1))
			expect(t, "the slots after the loss", slotsOf(s.Pools[0]), bothUnhealthy)

			p := build(s, input(t, needsAll+c.edit, now), atSecond(2)).Pools[0]
			wantSlots, wantCauses := bothHealthy, []Cause{}
			if c.wantRemembered {
				wantSlots, wantCauses = bothUnhealthy, []Cause{Lost}
			}
			expect(t, "the slots after the edit", slotsOf(p), wantSlots)
			expect(t, "the causes after the edit", causesOf(p), wantCauses)
		})
	}
}

func TestAnEditOfExcludeKeepsWhatThePoolKnowsOfItsOtherDevices(t *testing.T) {
	runTimelines(t, []timeline{
		{name: "of a member that has no interface", keys: needsAll, steps: []step{
			{second: 0, host: activeHost(2), want: bothHealthy},
			{second: 1, host: activeHost(1), want: bothUnhealthy},
			{second: 2, host: activeHost(1), edit: needsAll + `"exclude": {"ifNames": "x"}`, want: bothUnhealthy},
			{second: 3, host: activeHost(1), edit: needsAll + `"exclude": {"rdmaDevices": "mlx5_1"}`, want: bothHealthy},
		}},
	})
}

func TestAfterAnEditOfTheSelectorsSIGHUPForgetsALostAdapter(t *testing.T) {
	lost := settleWith(settle(input(t, "", activeHost(2))).Memory, input(t, "", activeHost(1)))
	for selectors, wantCauses := range map[string][]Cause{`{"kinds": "pf"}`: {Lost}, `{"rdmaDevices": "mlx5_0"}`: nil} {
		in := input(t, `"selectors": `+selectors, lost.Host)
		edited := settleWith(lost.Memory, in)
		accepted := settleWith(edited.Memory.Accepting(in.Host, atSecond(0)), in)
		expect(t, selectors+": the causes", causesOf(edited.Pools[0]), wantCauses)
		expect(t, selectors+": the slots", slotsOf(edited.Pools[0]), bothHealthy)
		expect(t, selectors+": the causes after SIGHUP", causesOf(accepted.Pools[0]), nil)
		expect(t, selectors+": the slots after SIGHUP", slotsOf(accepted.Pools[0]), bothHealthy)
	}
}

func TestAnExcludedMemberIsNoProblem(t *testing.T) {
	host := hostWith(active("mlx5_0"), active("mlx5_1", onNUMANode(1)))
	memory := settle(input(t, "", host)).Memory
	p := settleWith(memory, input(t, `"exclude": {"numaNodes": 1}`, host)).Pools[0]
	expect(t, "the members", namesOf(p.Members), []string{"mlx5_0"})
	expect(t, "the causes", causesOf(p), nil)
}

func TestOnlyASoftwareDeviceCanGetANewKeyWithoutBeingLost(t *testing.T) {
	const keys = needsAll + `"selectors": {"kinds": ["pf", "software"]}`
	software := ofKind(rdma.Software)
	runTimelines(t, []timeline{
		{name: "its interface is renamed", keys: keys, steps: []step{
			{second: 0, host: hostWith(active("mlx5_0", software, withKey("rxe-eth0"))), want: bothHealthy},
			{second: 1, host: hostWith(active("mlx5_0", software, withKey("rxe-ens1"))), want: bothHealthy},
		}},
		{name: "a PF takes the name of another", keys: keys, steps: []step{
			{second: 0, host: hostWith(active("mlx5_0")), want: bothHealthy},
			{second: 1, host: hostWith(active("mlx5_0", withKey("new"))), want: bothUnhealthy},
		}},
	})
}

func TestTwoAdaptersThatBecomeALAGHaveLostNothing(t *testing.T) {
	apart := activeHost(2)
	lag := activeHost(1, asLAG(false), named("mlx5_bond_0"))
	for _, keys := range []string{needsAll, `"selectors": {"rdmaDevices": ["mlx5_0", "mlx5_1"]}`} {
		n := newNode(t, keys).settle(apart).settle(lag).expect("once it has formed", nobody)
		n.reboot().scan(lag).wait(time.Hour).expect("after a boot in which it formed early", nobody)
	}
	n := newNode(t, needsAll).settle(apart).reboot().scan(lag).wait(time.Hour).expect("when it forms during a reboot", nobody)
	expect(t, "the slots", slotsOf(n.pool()), bothHealthy)
	n.reboot().scan(apart).scan(lag).wait(time.Hour).expect("after a boot in which it formed late", nobody)
	n.settle(apart).expect("once it is taken apart", nobody)
}
