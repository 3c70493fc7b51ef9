package fleet

import "testing"

func TestANoteTellsWhatAResultWithNoFindingLeavesOpen(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Fleet)
		want   []string
	}{
		"nothing": {change: func(*Fleet) {}},
		"a rail with no subnet manager on any node": {
			change: func(f *Fleet) { f.each(func(n testNode) { n.port(1).State = "INIT" }) },
			want:   []string{`rdma/ib lacks working adapters or slots on n1, n2, n3, n4, n5 (and 1 more): see "kubectl rdma explain".`},
		},
		"a pool with no slots on one node": {
			change: func(f *Fleet) { f.n(2).Pools[0].HealthySlots = 0 },
			want:   []string{`rdma/ib lacks working adapters or slots on n2: see "kubectl rdma explain".`},
		},
		"a finding needs no note": {change: func(f *Fleet) { f.n(2).port(1).State = "INIT" }},
		"no majority for a value": {
			change: func(f *Fleet) { f.each(oldFirmware, 1, 2, 3) },
			want:   []string{"In the kind R1, these values are not compared, because none has a majority: firmware 28.39, firmware 28.43."},
		},
		"no majority for the number of adapters": {
			change: func(f *Fleet) { f.each(testNode.removeFirst, 1, 2, 3) },
			want:   []string{"In the kind R1, no number of adapters has a majority, so that number is not compared."},
		},
		"a kind with no cable at all": {
			change: func(f *Fleet) {
				f.each(func(n testNode) {
					n.Model, n.port(0).State, n.port(1).State, n.Pools[0].HealthySlots = "R2", "DOWN", "DOWN", 0
				}, 1, 2, 3)
			},
			want: []string{"No adapter of a pool has a link on n1, n2, n3. No other node of the same kind has a link either."},
		},
		"a small kind, and one with no pool": {
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Model = "R2" }, 1, 2)
				f.n(2).removeFirst()
				f.n(3).Model, f.n(3).Pools = "CPU", nil
			},
			want: []string{"A comparison needs reports from 3 nodes of one kind, so these kinds are not compared: R2."},
		},
		"the sources": {
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Running = false }, 2, 3, 4)
				f.n(1).silence(Gap{})
				f.n(3).asOldRelease()
				f.n(5).Running = false
				f.n(4).Gap = Gap{Cause: "it is stuck"}
			},
			want: []string{"Reports that come from files, and not from a running plugin: 2.", "Nodes that show no sign of the plugin, and are left out: 1."},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundFleet(6)
			c.change(f)
			expectEqual(t, Compare(*f).Notes, append([]string{}, c.want...))
		})
	}
}
