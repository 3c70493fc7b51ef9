//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestPodWithAnRDMAInitContainerOutlivesDeadLinksAndAKubeletRestart(t *testing.T) {
	host := newHost(t, 1)
	install(t, host, "base", `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 9, "devices": ["ib0"]}]}`)
	awaitAllocatable(t, "rdma/ib", "9")
	p := createPod(t, "job", strings.Replace(withSlot("job"), "  containers:",
		"  initContainers: [{name: init, image: "+cluster.BusyboxImage+", command: [echo], resources: {limits: {rdma/ib: 1}}}]\n  containers:", 1))

	host.SetState("mlx5_0", 1, fakehost.Down)
	awaitAllocatable(t, "rdma/ib", "0")
	must(t, node.RestartKubelet())
	awaitAllocatable(t, "rdma/ib", "1")
	startPod(t, "later", "") // kubelet admits the pods that it had before any new one
	expectUntouched(t, p)
	run(t, withSlot("new"), "kubectl", "create", "--filename", "-")
	awaitValue(t, "pod/new", `.status.conditions[?(@.type=="PodScheduled")].reason`, "Unschedulable")
}

func TestContainerWhoseAdapterWasSwappedDoesNotStart(t *testing.T) {
	for _, folder := range []string{"base", "overlays/cdi"} {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			host := newHost(t, 2)
			install(t, host, folder, `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 9, "selectors": {"pciAddresses": ["13:00.0"]}}]}`)
			awaitAllocatable(t, "rdma/ib", "9")
			p := startPod(t, "job", "rdma/ib: 1")

			adapters := fakehost.GPUNode(2)
			adapters[0].PCI, adapters[1].PCI = adapters[1].PCI, adapters[0].PCI
			host.Remove("mlx5_0")
			host.Remove("mlx5_1")
			awaitAllocatable(t, "rdma/ib", "0")
			host.NumberFilesFrom(0)
			host.Add(adapters...)
			awaitAllocatable(t, "rdma/ib", "9")

			p.killContainer(t)
			expectIn(t, p.awaitWaiting(t, "CreateContainerConfigError"), "the name mlx5_0 has gone from its adapter (0000:13:00.0) to another (0000:14:00.0)", "delete the pod")
			startPod(t, "new", "rdma/ib: 1").expectFiles(t, host, "mlx5_1")
		})
	}
}
