//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestPodsShareThePoolOfTheShippedManifests(t *testing.T) {
	host := newHost(t, 2)
	host.Add(fakehost.Adapter{Name: "mlx5_2", PCI: "0000:c0:00.0", Ports: fakehost.RoCE("ens1")})
	install(t, host, "base", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	awaitAllocatable(t, "rdma/roce", "63")

	for _, name := range []string{"first", "second"} {
		startPod(t, name, "rdma/ib: 1").expectFiles(t, host, "mlx5_0", "mlx5_1")
	}
	startPod(t, "bystander", "").expectFiles(t, host)

	kubectl(t, "create", "--filename", "../../deployment/examples/pod.yaml")
	awaitValue(t, "pod/rdma-example", ".status.phase", "Succeeded")
	expectIn(t, kubectl(t, "logs", "rdma-example"), "mlx5_0,mlx5_1", "uverbs1")

	expectIn(t, readFile(t, "/run/k8s-rdma-shared-dp/kube-system_rdma-shared-dp-ds/state.json"), "mlx5_2")
}

// A simulated adapter does not open, so the job stops at the check.
func TestInfiniBandExampleGetsExecFromThePlugin(t *testing.T) {
	needs(t, 24, "indexed Jobs")
	install(t, newHost(t, 1), "overlays/hook", `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 1000, "devices": ["ib0"], "memlock": "1Mi"}]}`)
	awaitAllocatable(t, "rdma/ib", "1k")
	example := readFile(t, "../../deployment/examples/infiniband.yaml")
	for from, to := range map[string]string{"example.com/your-job:1": cluster.BusyboxImage, "nvidia.com/gpu: 8, memory: 512Gi,": "", "[torchrun,": "[echo,"} {
		example = replaceOnce(t, example, from, to)
	}
	run(t, example, "kubectl", "create", "--filename", "-")
	defer run(t, example, "kubectl", "delete", "--filename", "-")
	must(t, cluster.Succeeds("sh", "-c", "kubectl logs --tail -1 --selector job-name=infiniband-job | grep 'mlx5_0 was granted, but does not open'"))
}

func TestPoolComesBackAfterEachKubeletRestart(t *testing.T) {
	for _, route := range []string{"watcher", "legacy"} {
		t.Run(route, func(t *testing.T) {
			install(t, newHost(t, 2), "base", "", "REGISTRATION="+route)
			awaitAllocatable(t, "rdma/ib", "1k")
			pods := []pod{startPod(t, "before", "rdma/ib: 1")}
			registered := `"registered with kubelet" resource=rdma/ib route=` + route
			for i := range 5 {
				before := strings.Count(pluginLog(), registered)
				must(t, node.RestartKubelet())
				awaitLog(t, registered, before+1)
				pods = append(pods, startPod(t, fmt.Sprint("after-", i), "rdma/ib: 1"))
				expectUntouched(t, pods...)
			}
			expect(t, "the last pod's devices", pods[5].shell(t, "echo $RDMA_DEVICES_RDMA_IB"), "mlx5_0,mlx5_1")
			expect(t, "starts of the plugin", fmt.Sprint(strings.Count(pluginLog(), "msg=starting")), "1")
		})
	}
}

func TestImageServesUnderNetworkOperatorsPodSpec(t *testing.T) {
	host := newHost(t, 2)
	apply(t, pointAt(t, host, readFile(t, "testdata/operator.yaml")))
	awaitAllocatable(t, "rdma/rdma_shared_device_a", "63")

	p := startPod(t, "job", "rdma/rdma_shared_device_a: 1")
	expect(t, "files", p.shell(t, "echo $(ls /dev/infiniband)"), "rdma_cm uverbs1")
	expectIn(t, pluginLog(), "waited for the driver")
}

func TestLinksGoUpOnlyWithTheOverlay(t *testing.T) {
	for folder, want := range map[string]string{"base": "needs NET_ADMIN", "overlays/link-up": "set a link up"} {
		t.Run(strings.TrimPrefix(folder, "overlays/"), func(t *testing.T) {
			host := newHost(t, 1)
			run(t, "", "ip", "link", "add", "ib0", "type", "veth", "peer", "name", "ib0peer")
			t.Cleanup(func() { run(t, "", "ip", "link", "delete", "ib0") })
			for file, from := range map[string]string{"ifindex": "ifindex", "iflink": "ifindex", "address": "address"} {
				host.Write(host.NetdevDir("ib0")+"/"+file, run(t, "", "cat", "/sys/class/net/ib0/"+from))
			}
			install(t, host, folder, "")
			awaitLog(t, want, 1)
			up, _ := cluster.Run("", "ip", "link", "show", "ib0", "up")
			expect(t, "whether the link is up", fmt.Sprint(up != ""), fmt.Sprint(folder != "base"))
			expect(t, "lines about it", fmt.Sprint(strings.Count(pluginLog(), want)), "1")
		})
	}
}
