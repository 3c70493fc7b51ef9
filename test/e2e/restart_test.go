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

func TestAfterADriverReloadAContainerRestartsOnlyWithItsOwnAdapter(t *testing.T) {
	for _, c := range []struct {
		folder string
		// refusals are by pool. A container of any other pool restarts.
		refusals map[string]string
	}{
		{folder: "base", refusals: map[string]string{"plain": "uverbs0 now belongs to another adapter (mlx5_0, 0000:14:00.0)", "nccl": "another adapter"}},
		{folder: "overlays/cdi", refusals: map[string]string{"nccl": "0000:13:00.0 is now called mlx5_1, but the container's NCCL_IB_HCA does not have the new name"}},
	} {
		t.Run(filepath.Base(c.folder), func(t *testing.T) {
			host := newHost(t, 2)
			const first = `"rdmaHcaMax": 9, "selectors": {"pciAddresses": ["13:00.0"]}`
			install(t, host, c.folder, `{"configList": [{"resourceName": "plain", `+first+`}, {"resourceName": "nccl", "envPresets": ["nccl"], `+first+`}]}`)
			awaitAllocatable(t, "rdma/plain", "9")
			awaitAllocatable(t, "rdma/nccl", "9")
			pods := []pod{startPod(t, "plain", "rdma/plain: 1"), startPod(t, "nccl", "rdma/nccl: 1")}

			adapters := fakehost.GPUNode(2)
			adapters[0].PCI, adapters[1].PCI = adapters[1].PCI, adapters[0].PCI
			host.Remove("mlx5_0")
			host.Remove("mlx5_1")
			awaitAllocatable(t, "rdma/plain", "0")
			host.NumberFilesFrom(0)
			host.Add(adapters...)
			awaitAllocatable(t, "rdma/plain", "9")

			for _, p := range pods {
				p.killContainer(t)
				if refusal := c.refusals[p.name]; refusal != "" {
					expectIn(t, p.awaitWaiting(t, "CreateContainerConfigError"), refusal, "delete the pod")
				} else {
					p.awaitOtherContainer(t)
					p.expectFiles(t, host, "mlx5_1")
				}
			}
			startPod(t, "new", "rdma/plain: 1").expectFiles(t, host, "mlx5_1")
		})
	}
}

func TestWithoutTheStartCheckAContainerRestartsWhileThePluginIsAway(t *testing.T) {
	host := newHost(t, 1)
	install(t, host, "base", `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 9, "devices": ["ib0"], "startCheck": false}]}`)
	awaitAllocatable(t, "rdma/ib", "9")
	p := startPod(t, "job", "rdma/ib: 1")
	kubectl(t, "patch", "--namespace", "kube-system", daemonSet, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}`)
	awaitPluginGone(t)
	p.restartContainer(t)
	p.expectFiles(t, host, "mlx5_0")
}
