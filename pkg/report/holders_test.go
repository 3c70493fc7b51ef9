package report

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

func TestTheReportNamesTheDeviceOfAProblemAndItsHolderHearsOfIt(t *testing.T) {
	state := testNode{devices: devices(active(0)), hadDevices: devices(active(0), active(1))}.state()
	problems := state.Explain().Problems
	expectEqual(t, len(problems), 1)
	lost := problems[0]
	expectEqual(t, lost, Problem{Reason: "AdapterLost", Condition: Healthy, Device: "mlx5_1", Fact: lost.Fact, Fix: lost.Fix})
	expectStarts(t, []string{lost.Fact, lost.Fix}, []string{"mlx5_1 (", "see dmesg"})

	health := state.Health()
	health.ByHolder["uid"] = []pool.Problem{{Cause: pool.InterfaceLost, Fact: "it has lost an interface"}}
	record := grant.Record{Resource: "rdma/ib", Adapters: []grant.Adapter{{Key: active(1).Key, Name: "mlx5_1"}}}
	lost.Condition = ""
	expectEqual(t, state.WithGrant(Holder{PodUID: "uid"}, "uid", record, health), Holder{
		Resource: "rdma/ib",
		PodUID:   "uid",
		Devices:  []string{"mlx5_1"},
		Problems: []Problem{lost, {Reason: "InterfaceLost", Fact: "it has lost an interface"}},
	})
}
