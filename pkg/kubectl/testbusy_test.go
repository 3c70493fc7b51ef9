package kubectl

import (
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
)

// addHolder adds a pod that has slots of a pool.
func (f *fabricFixture) addHolder(node, pool, slots string) *corev1.Pod {
	pod := f.addJob("on-" + node)
	request := corev1.ResourceList{corev1.ResourceName(pool): resource.MustParse(slots)}
	pod.Spec.NodeName, pod.Spec.Containers[0].Resources = node, corev1.ResourceRequirements{Limits: request, Requests: request}
	return pod
}

func TestNodesWhoseAdaptersAreHeldAreLeftOut(t *testing.T) {
	f := newFabricFixture(t, 7)
	for _, r := range f.reports {
		r.Pools = append(r.Pools,
			report.Pool{Resource: "example.com/same", Offered: true, Members: []report.Verdict{{Device: "mlx5_1"}}},
			report.Pool{Resource: "rdma/storage", Offered: true, Members: []report.Verdict{{Device: "mlx5_9"}}})
	}
	f.addHolder("n1", "rdma/ib", "3")
	f.addHolder("n2", "example.com/same", "1")
	f.addHolder("n3", "rdma/unknown", "1")
	f.addHolder("n4", "rdma/storage", "1")
	f.addHolder("n5", "nvidia.com/gpu", "1")
	f.addHolder("n6", "rdma/ib", "1").Status.Phase = corev1.PodSucceeded
	f.addHolder("n7", "rdma/ib", "4")
	f.test().expect(2, "untested - 4 nodes a pod holds its adapters: add --include-busy", "Nodes: n1, n2, n3, n7\n")
	f.expectPodsOn("n4", "n5", "n6")

	f.test("--include-busy").expect(2, "untested - n7 too few slots of rdma/ib are free", "a slow port may only be busy", "6 passed, 1 untested.")
}

func TestAClaimHoldsAdaptersToo(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.useDRA()
	for node, driver := range map[string]string{"n1": grant.DRADriver, "n2": "gpu.example.com"} {
		device := resourcev1.DeviceRequestAllocationResult{Driver: driver, Pool: node + "/rdma-ib"}
		f.Claims = append(f.Claims, &resourcev1.ResourceClaim{}, &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{
			Allocation:  &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{device}}},
			ReservedFor: []resourcev1.ResourceClaimConsumerReference{{UID: f.addHolder(node, "cpu", "1").UID}},
		}})
	}
	f.test().expect(2, "untested - n1 a pod holds its adapters", "2 passed")
}

func TestWithoutAReportAnyClaimMayHoldAdapters(t *testing.T) {
	f := newFabricFixture(t, 4)
	f.answer("plugin-n1", noAnswer)
	for _, node := range []string{"n1", "n2"} {
		f.addHolder(node, "cpu", "1").Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "some"}}
	}
	f.test().expect(2, "untested - n1 a pod holds its adapters", "3 passed")
}

func TestWithoutSightOfAllPodsTheTestNeedsIncludeBusy(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.Allows = func(resource, namespace string) bool { return resource != "pods" || namespace != "" }
	f.test().expect(2, "error: you lack the right to list pods in the whole cluster, so busy nodes cannot be left out")
	f.expectPodsOn()
	f.test("--include-busy").expect(0)
}

func TestTwoRunsDoNotShareANode(t *testing.T) {
	f := newFabricFixture(t, 5)
	addRun := func(node, name string) { f.addHolder(node, "rdma/ib", "1").Labels = map[string]string{runLabel: name} }
	addRun("n1", "z")
	// These two start at the same time as the test. Its own name lies between theirs.
	f.onPod = onlyOn("n2", func(*corev1.Pod) {
		addRun("n2", "a")
		addRun("n3", "z")
	})
	f.test("--include-busy").expect(2, "untested - n1, n2 another test runs on the node", "3 passed")
}

func TestANodeThatGetsAJobMeanwhileIsUntested(t *testing.T) {
	f := newFabricFixture(t, 3)
	addJob := sync.OnceFunc(func() { f.Change(func() { f.addHolder("n2", "rdma/ib", "1") }) })
	f.onStep = func(_, step string) (kubeapi.Output, bool) {
		if step == fabrictest.StepTransfer {
			addJob()
		}
		return kubeapi.Output{}, false
	}
	f.test().expect(2, "untested - n2 the pod ml/on-n2 has got its adapters during the test", "2 passed, 1 untested.")
}
