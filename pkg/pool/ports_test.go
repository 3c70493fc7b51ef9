package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestAFaultOfTheHardwareExplainsASlowPortOnlyIfItsRepairWouldMeetTheRule(t *testing.T) {
	narrow := activeHost(1, onPCIe(4))
	newNode(t, `"health": {"minRateGbps": 400}`).settle(narrow).expect("with a rate that it can have", ofNode(Slow, NarrowPCIe))
	newNode(t, `"health": {"minRateGbps": 800}`).settle(narrow).
		expect("with a rate that it cannot have", blames{Node: []Cause{NarrowPCIe}, Config: []Cause{Slow}})
}

func TestOfSeveralPortsThatAreDownTheProblemNamesTheOneThatHasWorked(t *testing.T) {
	n := newNode(t, "").settle(hostWith(down("mlx5_0", withSecondPort(rdma.InfiniBand, rdma.Active))))
	n.settle(hostWith(down("mlx5_0", withSecondPort(rdma.InfiniBand, rdma.Down)))).expect("after the loss", ofNode(Down))
	expect(t, "the fact", n.pool().DeviceProblems[0].Fact, "mlx5_0 port 2 is DOWN")
}
