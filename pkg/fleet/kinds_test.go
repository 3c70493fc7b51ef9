package fleet

import (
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
		{Name: "nodes that tell nothing", Nodes: []string{"n7"}},
		{Name: "nodes with no pool", Nodes: []string{"n5"}, Adapters: new(2)},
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
		"one of three": {nodes: 3, change: without(1), want: []string{"n1 unknown no pod of the plugin was found"}},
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
