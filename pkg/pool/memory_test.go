package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestSIGHUPAcceptsTheHostAsItIs(t *testing.T) {
	hadTwo := settle(input(t, needsAll, activeHost(2))).Memory
	for _, c := range []struct {
		name   string
		memory Memory
		host   rdma.Host
		cause  Cause
	}{
		{name: "a lost adapter", memory: hadTwo, host: activeHost(1), cause: Lost},
		{
			name: "an adapter that is missing since a reboot", memory: hadTwo.AfterReboot(), host: activeHost(1),
			cause: Missing,
		},
		{name: "a dead card", host: withCard(activeHost(1)), cause: Dead},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, needsAll, c.host)
			before := settleWith(c.memory, in)
			after := settleWith(before.Memory.Accepting(c.host, atSecond(0)), in)
			after = settleWith(after.Memory, in)
			expect(t, "the causes after SIGHUP", causesOf(after.Pools[0]), nil)
			expect(t, "the slots after SIGHUP", slotsOf(after.Pools[0]), bothHealthy)
			expect(t, "the causes without SIGHUP", causesOf(settleWith(before.Memory, in).Pools[0]), []Cause{c.cause})
		})
	}
}

func TestSIGHUPEndsAnExclusionOnlyIfTheDeviceHasAnotherName(t *testing.T) {
	const exclude = `"exclude": {"ifNames": "storage"}`
	memory := settle(input(t, exclude, activeHost(1, withInterface("storage")))).Memory
	renamed := activeHost(1, withInterface("ib0"))
	for _, c := range []struct {
		name        string
		atSIGHUP    rdma.Host
		wantMembers []string
	}{
		{name: "it has another name", atSIGHUP: renamed, wantMembers: []string{"mlx5_0"}},
		{name: "it has no name", atSIGHUP: activeHost(1)},
		{name: "it is not fully known", atSIGHUP: activeHost(1, withInterface("ib0"), unidentified)},
	} {
		p := settleWith(memory.Accepting(c.atSIGHUP, atSecond(0)), input(t, exclude, renamed)).Pools[0]
		expect(t, c.name, namesOf(p.Members), c.wantMembers)
	}
}

func TestAPoolWasServedIfItsNameAndSelectorsAreTheSame(t *testing.T) {
	memory := settle(input(t, "", activeHost(1))).Memory
	for edit, want := range map[string]bool{
		`"rdmaHcaMax": 3`:              true,
		`"resourceName": "other"`:      false,
		`"selectors": {"kinds": "pf"}`: false,
		`"exclude": {"kinds": "vf"}`:   false,
	} {
		expect(t, edit, memory.Served(configOf(t, entry(edit)).Pools[0]), want)
	}

	withoutExclude := memory.Pools["rdma/ib"]
	withoutExclude.Exclude = ""
	memory.Pools["rdma/ib"] = withoutExclude
	excluding := configOf(t, entry(`"exclude": {"kinds": "vf"}`)).Pools[0]
	expect(t, "with saved state that lacks the hash of exclude", memory.Served(excluding), true)
}

func TestVFsAndSFsAreNotMissedAfterAReboot(t *testing.T) {
	const keys = `"selectors": {"kinds": ["pf", "vf", "sf"]}`
	before := hostWith(active("mlx5_0"), active("mlx5_1", ofKind(rdma.VF)), active("mlx5_2", ofKind(rdma.SF)))
	memory := settle(input(t, keys, before)).Memory.AfterReboot()
	expect(t, "the causes", causesOf(settleWith(memory, input(t, keys, activeHost(1))).Pools[0]), nil)
}

func TestAnEditAndItsUndoForgetNoLostAdapter(t *testing.T) {
	for _, mistake := range []string{`"selectors": {"vendors": "15b4"}`, `"resourceName": "other", "selectors": {"vendors": "15b4"}`} {
		n := newNode(t, needsAll).settle(activeHost(3)).settle(activeHost(2))
		n.edit(mistake).restart().scan(activeHost(2)).edit(needsAll).expect("after the undo", ofNode(Lost))
		expect(t, "the slots", slotsOf(n.pool()), bothUnhealthy)
		n.edit(mistake).reboot().scan(activeHost(2)).edit(needsAll).expect("after a reboot in between", ofNode(Missing))

		accepted := *n
		accepted.edit(mistake).sighup().edit(needsAll).expect("after SIGHUP in between", nobody)
		n.edit(mistake).settle(activeHost(3)).edit(needsAll).expect("after a repair in between", nobody)
		expect(t, "what is kept for the next undo", len(n.in.Memory.Failed), 0)
	}
	newNode(t, "").settle(activeHost(3)).settle(activeHost(2)).edit(`"resourceName": "new"`).expect("under a new name", ofNode(Lost))
}
