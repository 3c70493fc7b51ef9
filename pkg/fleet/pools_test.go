package fleet

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestAPoolIsAddedUpOverAllNodes(t *testing.T) {
	lost := report.DeviceProblem{Device: "mlx5_2", Condition: report.Healthy}
	for name, c := range map[string]struct {
		nodes  int
		change func(*Fleet)
		want   Pool
	}{
		"a sound fleet": {nodes: 3, change: func(*Fleet) {}, want: Pool{Nodes: 3, Serving: 3, WorkingAdapters: 6, ExpectedAdapters: 6}},
		"a port that others have cabled": {
			nodes: 3, change: func(f *Fleet) { f.n(1).port(0).State = "DOWN" },
			want: Pool{Nodes: 3, Serving: 3, WorkingAdapters: 5, ExpectedAdapters: 6},
		},
		"a spare port": {
			nodes: 3, change: func(f *Fleet) { f.each(func(n testNode) { n.port(0).State = "DOWN" }) },
			want: Pool{Nodes: 3, Serving: 3, WorkingAdapters: 3, ExpectedAdapters: 3},
		},
		"no subnet manager": {
			nodes: 1, change: func(f *Fleet) {
				f.n(1).port(0).State, f.n(1).port(1).State, f.n(1).Pools[0].HealthySlots = "INIT", "INIT", 0
			},
			want: Pool{Nodes: 1, ExpectedAdapters: 2},
		},
		"a lost adapter, a slow one and a spare one": {
			nodes: 1,
			change: func(f *Fleet) {
				f.n(1).Pools[0].DeviceProblems = []report.DeviceProblem{lost, {Device: "mlx5_0", Condition: report.Healthy}, {Device: "mlx5_3"}, {Device: "mlx5_4"}}
			},
			want: Pool{Nodes: 1, Serving: 1, WorkingAdapters: 2, ExpectedAdapters: 3},
		},
		"a port that half of the nodes lack": {
			nodes: 4, change: func(f *Fleet) { f.each(func(n testNode) { n.port(0).State = "DOWN" }, 1, 2) },
			want: Pool{Nodes: 4, Serving: 4, WorkingAdapters: 6, ExpectedAdapters: 8},
		},
		"all links are down, and the grace period runs": {
			nodes: 1, change: func(f *Fleet) { f.n(1).port(0).State, f.n(1).port(1).State = "DOWN", "DOWN" },
			want: Pool{Nodes: 1, Serving: 1, ExpectedAdapters: 2},
		},
		"a node whose pool has only a spare port": {
			nodes: 2, change: func(f *Fleet) { f.n(1).removeFirst(); f.n(1).port(0).State, f.n(1).Pools[0].HealthySlots = "DOWN", 0 },
			want: Pool{Nodes: 1, Serving: 1, WorkingAdapters: 2, ExpectedAdapters: 2},
		},
		"only for DRA": {
			nodes: 3,
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Pools[0].HealthySlots, n.Pools[0].ClaimableDevices = 0, new(0) })
				*f.n(1).Pools[0].ClaimableDevices = 1
			},
			want: Pool{Nodes: 3, Serving: 1, WorkingAdapters: 6, ExpectedAdapters: 6},
		},
		"nodes without a report": {
			nodes: 2,
			change: func(f *Fleet) {
				f.n(1).Slots = map[string]Slots{"rdma/ib": {All: 4, Healthy: 1}}
				f.n(2).Slots = map[string]Slots{"rdma/ib": {All: 4}}
				f.each(func(n testNode) { n.silence(Gap{}) })
			},
			want: Pool{Nodes: 2, Serving: 1, WithoutReport: 2},
		},
		"a silent node of a kind that has the pool": {
			nodes: 4,
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.Label = "gpu" })
				f.n(1).silence(Gap{})
			},
			want: Pool{Nodes: 4, Serving: 3, WithoutReport: 1, WorkingAdapters: 6, ExpectedAdapters: 6},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := soundFleet(c.nodes)
			c.change(f)
			c.want.Resource = "rdma/ib"
			expectEqual(t, Compare(*f).Pools, []Pool{c.want})
		})
	}
}
