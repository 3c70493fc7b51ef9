package fleet

import "testing"

func TestTheValuesOfAWholeNodeAreCompared(t *testing.T) {
	rollOut := func(f *Fleet) {
		f.each(func(n testNode) { n.Label = "gpu" })
		f.each(func(n testNode) { n.ConfigHash, n.PluginVersion = "def", "v3" }, 1)
		f.each(testNode.asOldRelease, 2)
		f.each(oldFirmware, 5)
	}
	firmware := "n5 differs mlx5_0 has firmware 28.39; 7 adapters have firmware 28.43"
	runCases(t, map[string]fleetCase{
		"the config and the version": {
			change: rollOut,
			want: []string{
				firmware,
				"n1 differs the config def; 4 nodes have the config abc. An edit of a ConfigMap takes a minute or two to reach all nodes",
				"n1 differs the plugin v3; 3 nodes have the plugin v2",
				"n2 differs an older plugin that reports no version; 3 nodes have the plugin v2",
			},
		},
		"during a rollout": {change: func(f *Fleet) { rollOut(f); f.IsRollingOut = true }, want: []string{firmware}},
		"a rollout that renames a pool": {change: func(f *Fleet) {
			f.IsRollingOut = true
			f.each(func(n testNode) { n.ConfigHash, n.Pools[0].Resource = "def", "rdma/new" }, 1)
		}},
		"a pool that the node does not offer": {
			change: func(f *Fleet) { f.n(3).Pools[0].Offered = false },
			want:   []string{"n3 differs 0 adapters in rdma/ib; 4 nodes have 2"},
		},
		"the slots of nodes without a report": {
			nodes: 7,
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Label, n.Slots = "gpu", map[string]Slots{"rdma/ib": {All: 4, Healthy: 4}} })
				f.n(1).Slots["rdma/ib"] = Slots{All: 4}
				f.n(2).Slots = nil
				f.n(4).Pools[0].HealthySlots = 0
				f.each(func(n testNode) { n.silence(Gap{Cause: "it is silent"}) }, 1, 2, 3)
			},
			want: []string{"n1 differs no healthy slot in rdma/ib; 4 nodes have some", "3 nodes unknown it is silent. Nodes: n1, n2, n3"},
		},
		"slots that half of the nodes lack": {
			nodes: 4,
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Label, n.Slots = "gpu", map[string]Slots{"rdma/ib": {All: 4}} })
				f.each(func(n testNode) { n.silence(Gap{Cause: "it is silent"}) }, 1, 2)
			},
			want: []string{"2 nodes unknown it is silent. Nodes: n1, n2"},
		},
	})
}
