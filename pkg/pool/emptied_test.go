package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAnEditThatEmptiesAPoolIsNoFaultOfTheNode(t *testing.T) {
	withPlainNIC := activeHost(2)
	withPlainNIC.PlainNICs = []rdma.NIC{{Names: []string{"eno1"}}}
	for _, c := range []struct {
		name, edit string
		host       rdma.Host
		wantSlots  slots
		// wantAfterSIGHUP are the causes once the operator has accepted the edit.
		wantAfterSIGHUP []Cause
	}{
		{name: "a typo in the selectors", edit: `"selectors": {"vendors": "15b4"}`, host: activeHost(2)},
		{name: "no slots", edit: `"rdmaHcaMax": 0`, host: activeHost(2)},
		{
			name: "a rate that no port has", edit: `"health": {"minRateGbps": 800}`, host: activeHost(2),
			wantSlots: bothUnhealthy, wantAfterSIGHUP: []Cause{Slow, Slow},
		},
		{
			name: "more adapters than the node has", edit: `"health": {"minActiveDevices": 3}`, host: activeHost(2),
			wantSlots: bothUnhealthy, wantAfterSIGHUP: []Cause{Unmet},
		},
		{
			name: "a port that has never had a cable", edit: needsTwo, host: hostWith(active("mlx5_0"), down("mlx5_1")),
			wantSlots: bothUnhealthy, wantAfterSIGHUP: []Cause{Down},
		},
		{
			name: "an interface without RDMA", edit: `"selectors": {"ifNames": "eno1"}`, host: withPlainNIC,
			wantAfterSIGHUP: []Cause{NoDriver},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			edited := input(t, c.edit, c.host)
			first := settleWith(settle(input(t, "", c.host)).Memory, edited)
			second := settleWith(first.Memory, edited)
			for scan, s := range map[string]*Snapshot{"first": first, "second": second} {
				expect(t, "the causes at the "+scan+" scan", causesOf(s.Pools[0]), append(c.wantAfterSIGHUP, Emptied))
				expect(t, "the slots at the "+scan+" scan", slotsOf(s.Pools[0]), c.wantSlots)
				expectNoFaultOfTheNode(t, s.Pools[0])
			}

			accepted := settleWith(second.Memory.Accepting(c.host, atSecond(0)), edited).Pools[0]
			expect(t, "the causes after SIGHUP", causesOf(accepted), c.wantAfterSIGHUP)
			expectNoFaultOfTheNode(t, accepted)
			expect(t, "the slots after SIGHUP", slotsOf(accepted), c.wantSlots)

			undone := settleWith(second.Memory, input(t, "", c.host)).Pools[0]
			expect(t, "the causes once the edit is undone", causesOf(undone), nil)
		})
	}
}

func TestAnEditDoesNotHideAFaultOfTheNode(t *testing.T) {
	oneDown := hostWith(active("mlx5_0"), down("mlx5_1"))
	bothDown := hostWith(down("mlx5_0"), down("mlx5_1"))
	// In each case the host had two active adapters at first.
	for _, c := range []struct {
		name, edit string
		host       rdma.Host
		want       []Cause
	}{
		{name: "a port that has worked is down", host: oneDown, edit: needsTwo, want: []Cause{Down, Emptied}},
		{name: "an adapter is lost", host: activeHost(1), edit: needsTwo, want: []Cause{Lost, Emptied}},
		{name: "the pool was unhealthy already", host: bothDown, edit: `"rdmaHcaMax": 3`, want: []Cause{Down, Down}},
		{
			name: "the pool keeps its slots", host: activeHost(1), edit: `"selectors": {"kinds": "pf"}`,
			want: []Cause{Lost},
		},
	} {
		s := settle(input(t, "", activeHost(2)))
		s = settleWith(s.Memory, input(t, "", c.host))
		s = settleWith(s.Memory, input(t, c.edit, c.host))
		expect(t, c.name, causesOf(s.Pools[0]), c.want)
	}
}

func TestAnEmptiedPoolTellsWhyUnlessAnotherProblemDoes(t *testing.T) {
	const emptied = "an edit has left rdma/ib with no healthy slot"
	for edit, want := range map[string]string{
		needsTwo:          emptied,
		`"rdmaHcaMax": 0`: emptied + " (rdmaHcaMax is 0: set it to the number of pods that may share the pool)",
		`"selectors": {"boardIDs": "x"}`: emptied + ` (no device is in the pool: mlx5_0: boardIDs wants "x", but it has board; ` +
			`mlx5_1: boardIDs wants "x", but it has board)`,
	} {
		p := newNode(t, needsActive).settle(hostWith(active("mlx5_0"), inInit("mlx5_1"))).edit(edit).pool()
		expect(t, "the fact", p.OtherProblems[0].Fact, want)
		expectText(t, "the warnings", warningsOf(p), emptied)
	}
}

func TestAnEmptiedPoolWithMembersNamesNoNearMatch(t *testing.T) {
	p := newNode(t, "").settle(activeHost(1)).edit(`"rdmaHcaMax": 0`).pool()
	expect(t, "the fact", p.OtherProblems[0].Fact,
		"an edit has left rdma/ib with no healthy slot (rdmaHcaMax is 0: set it to the number of pods that may share the pool)")
}
