package fleet

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestAKindIsALabelOrElseAModelOrElseThePools(t *testing.T) {
	f := soundFleet(9)
	f.each(func(n testNode) { n.Label = "gpu" }, 1, 2, 9)
	f.each(func(n testNode) { n.Model = "" }, 4, 5)
	f.n(5).Pools[0].Members = nil
	f.n(6).Slots = map[string]Slots{"rdma/other": {All: 1}, "rdma/removed": {}, "example.com/gpu": {All: 1}}
	f.n(6).silence(Gap{})
	f.n(7).silence(Gap{Cause: "it is silent"})
	f.n(8).silence(Gap{}) // it shows no sign of the plugin
	f.n(9).silence(Gap{}) // nor does this one, but the others with its label do

	status := Compare(*f)
	expectEqual(t, status.Kinds, []Kind{
		{Name: "gpu", Nodes: []string{"n1", "n2", "n9"}, Adapters: new(2)},
		{Name: "R1", Nodes: []string{"n3"}, Adapters: new(2)},
		{Name: "nodes with no pool", Nodes: []string{"n5"}, Adapters: new(2)},
		{Name: "nodes with no report", Nodes: []string{"n7"}},
		{Name: "nodes with rdma/ib", Nodes: []string{"n4"}, Adapters: new(2)},
		{Name: "nodes with rdma/other", Nodes: []string{"n6"}},
	})
	expectEqual(t, len(status.Pools), 2)
}

func TestANodeWithoutThePluginIsLeftOutUnlessMostOfItsKindHaveAPool(t *testing.T) {
	without := func(numbers ...int) func(*Fleet) {
		return func(f *Fleet) {
			f.each(func(n testNode) { n.Label = "gpu" })
			f.each(func(n testNode) { n.silence(Gap{}) }, numbers...)
		}
	}
	runCases(t, map[string]fleetCase{
		"one of three": {nodes: 3, change: without(1), want: []string{"n1 unknown no pod of the plugin was found on this node"}},
		"two of four":  {nodes: 4, change: without(1, 2)},
	})
}

func TestTheReportsOfTwoInstallationsAreJoined(t *testing.T) {
	first := report.Explanation{Version: 1, ConfigHash: "a", Pools: []report.Pool{{Resource: "rdma/a"}}, Warnings: []string{"one"}}
	second := report.Explanation{Version: 1, ConfigHash: "b", Pools: []report.Pool{{Resource: "rdma/b"}}, Warnings: []string{"two"}}
	joined := Join([]report.Explanation{first, second})
	expectEqual(t, joined.ConfigHash, "a+b")
	expectEqual(t, joined.Pools, []report.Pool{{Resource: "rdma/a"}, {Resource: "rdma/b"}})
	expectEqual(t, joined.Warnings, []string{"one", "two"})
}

func TestANodeThatStillListsAPoolIsUnknown(t *testing.T) {
	runCases(t, map[string]fleetCase{"with no slots": {
		change: func(f *Fleet) {
			f.n(1).Slots = map[string]Slots{"rdma/ib": {}}
			f.n(1).silence(Gap{})
		},
		want: []string{"n1 unknown no pod of the plugin was found on this node"},
	}})
}

func TestANodeThatCannotTellItsModelJoinsTheOneKindThatLooksLikeIt(t *testing.T) {
	otherBoard := func(n testNode) { n.Devices[0].BoardID, n.Devices[1].BoardID = "MT_2", "MT_2" }
	otherPlaces := func(n testNode) { n.Devices[1].PCIAddress = "0000:f0:00.0" }
	silent := func(n testNode) {
		n.Slots = map[string]Slots{"rdma/ib": {All: 4}}
		n.silence(Gap{})
	}
	const byPools = "nodes with rdma/ib"
	for name, c := range map[string]struct {
		// n1 is the node in question. n2 is of the model R2, unless its change is nil. n3 is of the model R1.
		n1, n2 func(testNode)
		want   string
	}{
		"an old release":                     {n1: testNode.asOldRelease, want: "R1"},
		"an old release, with one card less": {n1: func(n testNode) { n.asOldRelease(); n.removeFirst() }, n2: otherBoard, want: "R1"},
		"by the places of its cards":         {n1: func(n testNode) { n.asOldRelease(); otherPlaces(n) }, n2: otherPlaces, want: "R2"},
		"two models look like it":            {n1: testNode.asOldRelease, n2: func(testNode) {}, want: byPools},
		"other cards":                        {n1: func(n testNode) { n.asOldRelease(); otherBoard(n) }, want: byPools},
		"no report":                          {n1: silent, want: "R1"},
		"no report, and two models":          {n1: silent, n2: otherBoard, want: byPools},
		"a machine that tells no model":      {n1: func(n testNode) { n.Model = "" }, want: byPools},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundFleet(3)
			if c.n2 != nil {
				f.n(2).Model = "R2"
				c.n2(f.n(2))
			}
			c.n1(f.n(1))
			kinds := Compare(*f).Kinds
			i := slices.IndexFunc(kinds, func(k Kind) bool { return k.Nodes[0] == "n1" })
			expectEqual(t, kinds[i].Name, c.want)
		})
	}
}
