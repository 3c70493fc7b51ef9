//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

// This is why the examples start through exec, and check in no init container.
func TestKubeletRestartFailsOnlyThePodWhoseInitContainerRequestedRDMA(t *testing.T) {
	needs(t, 34, "kubelet checks slots again when it starts")
	host := newHost(t, 1)
	install(t, host, "base", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	withInit := func(name, resources string) pod {
		return createPod(t, name, strings.Replace(withSlot(name), "  containers:",
			"  initContainers: [{name: init, image: "+cluster.BusyboxImage+", command: [echo], resources: {"+resources+"}}]\n  containers:", 1))
	}
	withInit("requests", "limits: {rdma/ib: 1}")
	copies := withInit("copies", "")

	host.Remove("mlx5_0")
	awaitAllocatable(t, "rdma/ib", "0")
	must(t, node.RestartKubelet())
	awaitValue(t, "pod/requests", ".status.reason", "UnexpectedAdmissionError")
	expectUntouched(t, copies)
}
