//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

func perDeviceConfig(more string) string {
	return `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 4, "selectors": {"vendors": ["15b3"]},
		"allocationMode": "perDevice", ` + more + `}]}`
}

func TestFourPodsGetTheFourSameSwitchPairs(t *testing.T) {
	host := newHost(t, 8)
	install(t, host, "base", perDeviceConfig(`"envPresets": ["nccl"]`))
	awaitAllocatable(t, "rdma/ib", "32")
	for i := range 4 {
		a, b := fmt.Sprint("mlx5_", 2*i), fmt.Sprint("mlx5_", 2*i+1)
		p := startPod(t, fmt.Sprint("rank-", i), "rdma/ib: 2")
		expect(t, "NCCL_IB_HCA", p.shell(t, "echo $NCCL_IB_HCA"), "="+a+":1,"+b+":1")
		p.expectFiles(t, host, a, b)
	}
}

func TestKubeletSurvivesTheLossOfAHeldAdapterWithHints(t *testing.T) {
	node.KubeletConfig = "topologyManagerPolicy: best-effort\n"
	must(t, node.RestartKubelet())
	t.Cleanup(func() {
		node.KubeletConfig = ""
		must(t, node.RestartKubelet())
	})
	host := newHost(t, 8)
	install(t, host, "base", perDeviceConfig(`"numaHints": true`))
	awaitAllocatable(t, "rdma/ib", "32")
	expect(t, "slots by NUMA node", fmt.Sprint(slotsByNode(t)), "map[0:16 1:16]")

	holder := startPod(t, "holder", "rdma/ib: 1")
	host.Remove(holder.shell(t, "echo $RDMA_DEVICES_RDMA_IB"))
	awaitAllocatable(t, "rdma/ib", "28")

	const registered = "registered with kubelet"
	before := strings.Count(pluginLog(), registered)
	must(t, node.RestartKubelet())
	awaitLog(t, registered, before+1)
	startPod(t, "after-kubelet", "rdma/ib: 1")

	// After SIGHUP no instance remembers the adapter. The one held slot alone stays listed.
	kubectl(t, "exec", "--namespace", "kube-system", daemonSet, "--", "kill", "-HUP", "1")
	awaitValue(t, "node/node", ".status.capacity.rdma/ib", "29")
	restartPlugin(t)
	awaitValue(t, "node/node", ".status.capacity.rdma/ib", "29")
	before = strings.Count(pluginLog(), registered)
	must(t, node.RestartKubelet())
	awaitLog(t, registered, before+1)
	startPod(t, "after-both", "rdma/ib: 1")

	expectUntouched(t, holder)
	if strings.Contains(readFile(t, kubeletLog), "nil pointer dereference") {
		t.Error("kubelet has panicked")
	}
}

// slotsByNode asks kubelet's pod-resources API.
func slotsByNode(t *testing.T) map[int64]int {
	t.Helper()
	conn, err := kubelet.GRPC("/var/lib/kubelet/pod-resources/kubelet.sock")
	must(t, err)
	defer conn.Close()
	var response *podresources.AllocatableResourcesResponse
	must(t, cluster.Eventually(func() (err error) {
		response, err = podresources.NewPodResourcesListerClient(conn).GetAllocatableResources(t.Context(), &podresources.AllocatableResourcesRequest{})
		return err
	}))
	counts := map[int64]int{}
	for _, d := range slices.DeleteFunc(response.GetDevices(), func(d *podresources.ContainerDevices) bool { return d.GetResourceName() != "rdma/ib" }) {
		for _, n := range d.GetTopology().GetNodes() {
			counts[n.GetID()] += len(d.GetDeviceIds())
		}
	}
	return counts
}
