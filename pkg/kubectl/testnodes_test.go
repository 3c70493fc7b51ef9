package kubectl

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

func (f *fabricFixture) expectRequest(node, pool string, want int64) {
	f.t.Helper()
	if got := f.created[node].Spec.Containers[0].Resources.Limits[corev1.ResourceName(pool)]; got.Value() != want {
		f.t.Errorf("the pod on %s requests %d of %s, want %d", node, got.Value(), pool, want)
	}
}

func TestAPodRequestsWhatGivesItEachAdapter(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.reports["plugin-n2"].Pools[0].AllocationMode = config.PerDevice
	f.reports["plugin-n3"].Pools[0].AllocationMode = config.PerDevice
	kubeapi.SetSlots(f.Nodes[2], "rdma/ib", 1, 2)
	kubeapi.SetSlots(f.Nodes[0], "example.com/storage", 9, 9)
	f.AddNode("cpu-only")
	f.test("--pool", "ib,example.com/storage=3").expect(0, "3 nodes: 3 passed.")
	f.expectPodsOn("n1", "n2", "n3")
	f.expectRequest("n1", "rdma/ib", 1)
	f.expectRequest("n1", "example.com/storage", 3)
	f.expectRequest("n2", "rdma/ib", 2)
	f.expectRequest("n2", "example.com/storage", 0)
	f.expectRequest("n3", "rdma/ib", 1)
}

func TestWithoutAReportOneAdapterDoesNotPassForAWholePool(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.Allows = func(resource, namespace string) bool { return resource != "pods/exec" || namespace == "default" }
	f.test().expect(0, "2 passed.") // one slot has given two adapters, so it gives all

	for i := range f.fabric.Nodes {
		f.fabric.Nodes[i].Ports = f.fabric.Nodes[i].Ports[:1]
	}
	f.test().expect(2, "mlx5_0 2 of 2", "untested - n1, n2 one adapter of rdma/ib was tested, and the pool may have more: write --pool rdma/ib=N",
		"you lack the right to create pods/exec in the namespace kube-system")
	f.run("test", "--pool", "ib=1").expect(0, "2 passed.")

	kubeapi.SetSlots(f.Nodes[0], "rdma/ib", 1, 1)
	f.test().expect(2, "untested - n2 one adapter", "1 passed, 1 untested.")
	f.run("test", "--pool", "dra").expect(2, "a pool that is only for DRA cannot be seen")
}

func TestAPoolWhoseReportHasNoMemberStillGetsARequestForASlot(t *testing.T) {
	f := newFabricFixture(t, 2)
	p := &f.reports["plugin-n1"].Pools[0]
	p.AllocationMode, p.Members = config.PerDevice, nil // the Node's status is behind
	f.test()
	f.expectRequest("n1", "rdma/ib", 1)
}

// useDRA makes rdma/ib a pool that is only for DRA.
func (f *fabricFixture) useDRA() {
	for _, node := range f.Nodes {
		kubeapi.SetSlots(node, "rdma/ib", 0, 0)
		p := &f.reports["plugin-"+node.Name].Pools[0]
		p.APIs, p.HealthySlots, p.ClaimableDevices = []config.API{config.DRA}, 0, new(1)
	}
}

func TestAPoolForDRAIsClaimedWhole(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.useDRA()
	f.test().expect(0)
	f.expectRequest("n1", "rdma/ib", 0)
	spec, request := f.created["n1"].Spec, f.Templates[0].Spec.Spec.Devices.Requests[0].Exactly
	expectEqual(t, *spec.ResourceClaims[0].ResourceClaimTemplateName, f.Templates[0].Name)
	expectEqual(t, spec.Containers[0].Resources.Claims[0].Name, spec.ResourceClaims[0].Name)
	if len(f.Templates) != 1 || request.DeviceClassName != "rdma-ib" || request.AllocationMode != resourcev1.DeviceAllocationModeAll {
		t.Errorf("the templates are %v", f.Templates)
	}
}

func TestNodesThatCannotTakePartAreUntested(t *testing.T) {
	f := newFabricFixture(t, 4)
	f.Nodes[0].Status.Conditions[0].Status = corev1.ConditionFalse
	kubeapi.SetSlots(f.Nodes[1], "rdma/ib", 0, 4)
	f.reports["plugin-n2"].Pools[0].Problem = "too few adapters work"
	f.test().expect(2, "untested - n1 the node is not Ready", "untested - n2 rdma/ib takes no pods: too few adapters work", "2 passed, 2 untested.")
	f.expectPodsOn("n3", "n4")
}

func TestASingleNodeIsNotLoaded(t *testing.T) {
	f := newFabricFixture(t, 1)
	f.test().expect(2, "untested - n1 no other node can be its partner").expectNo("Sending")
	f.expectPodsOn()
}

func TestAnAdapterThatThePodLacksDoesNotPassInSilence(t *testing.T) {
	f := newFabricFixture(t, 4)
	problem := func(node, device, message, condition string) {
		p := &f.reports["plugin-"+node].Pools[0]
		p.DeviceProblems = append(p.DeviceProblems, report.DeviceProblem{Device: device, Message: message, Condition: condition})
	}
	for _, i := range []int{0, 1} {
		f.fabric.Nodes[i].Ports = f.fabric.Nodes[i].Ports[1:]
	}
	f.reports["plugin-n1"].Devices[0].Ports[0] = report.Port{Number: 1, LinkType: "infiniband", State: "DOWN"}
	problem("n1", "mlx5_0", "mlx5_0 port 1 is DOWN", report.Healthy)
	f.reports["plugin-n2"].Devices[0].Ports[0].LinkType = "infiniband"
	problem("n3", "mlx5_7", "mlx5_7 is lost", report.Healthy)
	problem("n4", "mlx5_8", "mlx5_8 is the uplink", "")
	f.test().expect(1, "failed rail 0 n1 mlx5_0 mlx5_0 port 1 is DOWN", "untested rail 0 n2 mlx5_0 the pod did not get this adapter",
		"untested - n3 mlx5_7 is lost", "4 nodes: 1 passed, 1 failed, 2 untested.").expectNo("uplink")
}

func TestARailThatHasLostAllItsLinksIsNotSpare(t *testing.T) {
	f := newFabricFixture(t, 2)
	for i := range f.fabric.Nodes {
		port := &f.fabric.Nodes[i].Ports[0]
		port.State, port.Unusable = rdma.Down, "port 1 is DOWN"
	}
	f.test().expect(0, "no link on any node")
	f.reports["plugin-n2"].Version = 0
	f.test().expect(2, "untested rail 0 n1 mlx5_0, n2 mlx5_0 port 1 is DOWN")
	f.reports["plugin-n1"].Pools[0].DeviceProblems = []report.DeviceProblem{{Device: "mlx5_0", Message: "it is down", Condition: report.Healthy}}
	f.test().expect(1, "failed rail 0 n1 mlx5_0 port 1 is DOWN", "untested rail 0 n2 mlx5_0")
}

func TestOneNodeIsTestedWithTwoNearPartnersAndAFarOne(t *testing.T) {
	f := newFabricFixture(t, 9)
	f.Nodes[4].Spec.Unschedulable = true
	f.Nodes[3].Spec.Unschedulable = true
	f.reports["plugin-n6"].Problems = []report.Problem{deadLink}
	f.reports["plugin-n3"].Pools[0].Members = f.reports["plugin-n3"].Pools[0].Members[:1]
	f.fabric.Faults[portOf("n7", "mlx5_0")] = fabric.Dead
	f.test("--node", "n5").expect(0, "failed rail 0 n7 mlx5_0", "n5: passed. Only this node decides the exit code.")
	f.expectPodsOn("n1", "n2", "n5", "n7")

	f.fabric.Faults[portOf("n5", "mlx5_0")] = fabric.CannotReceive
	f.test("--node", "n5").expect(1, "failed rail 0 n5 mlx5_0 it receives no data", "n5: failed.")
}

func TestOneNodeThatCannotTakePartLoadsNoPartner(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.addJob("train")
	f.AddNode("cpu-only")
	f.test("--node", "n1").expect(2, "the pod ml/train holds its adapters", "n1: untested.")
	f.test("--node", "n2", "-l", "kubernetes.io/hostname!=n3").expect(2, "Too few nodes can be partners. For example, n1 cannot, since the pod ml/train")
	f.test("--node", "cpu-only").expect(2, `the node "cpu-only" has none of these pools`)
	f.expectPodsOn()
}

func TestAPodInWhichRDMACannotWorkIsUntested(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.onStep = func(node, _ string) (kubeapi.Output, bool) {
		return fabric.Print(fabrictest.Reply{Unusable: "locked memory is limited"}), node == "n2"
	}
	f.test().expect(2, "untested - n2 RDMA cannot work in its pod: locked memory is limited", "2 passed, 1 untested.")
}

func TestANodeThatMayHaveThePoolDoesNotVanish(t *testing.T) {
	f := newFabricFixture(t, 4)
	f.useDRA()
	f.answer("plugin-n1", noAnswer)
	f.answer("plugin-n2", kubeapi.Output{Stderr: "flag provided but not defined", ExitCode: 2})
	f.AddNode("cpu-only")
	f.test().expect(2, "untested - n1 its pools are unknown: the plugin's pod cannot be asked", "or have lost all of its adapters: n2.", "3 nodes: 2 passed, 1 untested.")
}

func TestANodeWhosePoolIsEmptyGetsANote(t *testing.T) {
	f := newFabricFixture(t, 4)
	for i, isOffered := range []bool{true, false} {
		kubeapi.SetSlots(f.Nodes[i], "rdma/ib", 0, 0)
		f.reports["plugin-"+f.Nodes[i].Name].Pools[0] = report.Pool{Resource: "rdma/ib", Offered: isOffered}
	}
	f.test().expect(0, "or have lost all of its adapters: n1.", "2 nodes: 2 passed.")
}

func TestAnAdapterThatStillHasTimeToReturnDoesNotPass(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.reports["plugin-n2"].Pools[0].DeviceProblems = []report.DeviceProblem{{Device: "mlx5_7", Message: "mlx5_7 is lost", Awaited: true}}
	f.test("--node", "n2").expect(2, "untested - n2 mlx5_7 is lost")
}

func TestAProblemThatThePluginKnowsIsNamedAlthoughDataMoves(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.reports["plugin-n2"].Pools[0].DeviceProblems = []report.DeviceProblem{{Device: "mlx5_1", Message: "mlx5_1 has 4 PCIe lanes", Condition: report.Healthy}}
	f.test().expect(0, "warning rail 1 n2 mlx5_1 data has moved, but the plugin reports a problem: on n2, mlx5_1 has 4 PCIe lanes")
}

func TestWithoutReportsWholePoolsAreMatchedInPCIOrder(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.Allows = func(resource, namespace string) bool { return resource != "pods/exec" || namespace == "default" }
	for i := range f.fabric.Nodes[0].Ports {
		f.fabric.Nodes[0].Ports[i].PCIAddress = fmt.Sprintf("0001:0%d:00.0", i)
	}
	f.test().expect(0, "3 passed.")
	f.run("test", "--pool", "ib=2").expect(2, "2 passed, 1 untested.") // two slots may have given two adapters of more
}
