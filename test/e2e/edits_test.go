//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

const eightRails = `config.configList=[{"resourceName": "ib", "rdmaHcaMax": 63, "selectors": {"vendors": ["15b3"]}, "exclude": {"ifNames": ["ib8"]},
	"health": {"minActiveDevices": "all", "minRateGbps": 400}}]`

func explain(t *testing.T) string {
	t.Helper()
	pluginIdentity(t)
	return strings.Join(strings.Fields(kubectl(t, "exec", "--namespace", "kube-system", "daemonset/"+release, "--", "k8s-rdma-shared-dp", "explain")), " ")
}

// restartPlugin returns once the new instance has registered.
func restartPlugin(t *testing.T) {
	t.Helper()
	kubectl(t, "delete", "pods", "--namespace", "kube-system", "--all")
	must(t, cluster.Eventually(func() error {
		name := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[*].metadata.name}")
		if !strings.Contains(cluster.PodLog("kube-system", name), "registered with kubelet") {
			return fmt.Errorf("%q has not registered", name)
		}
		return nil
	}))
}

func TestNoEditRestartOrUpgradeMakesTheNodeWrong(t *testing.T) {
	host := newHost(t, 9)
	chart := copyChart(t, host, shippedChart)
	installChart(t, chart, "--set-json", eightRails)
	awaitAllocatable(t, "rdma/ib", "63")
	const rails = "mlx5_0,mlx5_1,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_7"

	t.Run("a slow rail loses its slots and gets them back", func(t *testing.T) {
		host.SetRate("mlx5_3", 1, 100)
		awaitAllocatable(t, "rdma/ib", "0")
		expectIn(t, explain(t), "mlx5_3 port 1 is slow: it runs at 100 Gb/s")
		host.SetRate("mlx5_3", 1, 400)
		awaitAllocatable(t, "rdma/ib", "63")
	})

	t.Run("a live edit with a typo is refused, and explain agrees", func(t *testing.T) {
		helmUpgrade(t, chart, "--set-json", strings.Replace(eightRails, "exclude", "exlude", 1))
		awaitLog(t, "keeping the last good config", 1)
		expect(t, "a new pod's devices", startPod(t, "after-typo", "rdma/ib: 1").shell(t, "echo $RDMA_DEVICES_RDMA_IB"), rails)
		expectIn(t, explain(t), "the config file is refused", `the nearest known key is "exclude"`, "mlx5_8: exclude.ifNames matches ib8")
	})

	t.Run("an upgrade with a faulty config fails, and capacity never drops", func(t *testing.T) {
		run(t, "", "ctr", "--namespace", "k8s.io", "images", "tag", "--force", cluster.PluginImage, "localhost/k8s-rdma-shared-dp:next")
		awaitReady(t)
		from := len(readFile(t, kubeletLog))
		_, err := cluster.Run("", "helm", helmArgs(chart, "--wait", "--timeout", "20s", "--set", "image.tag=next",
			"--set-json", strings.Replace(eightRails, `"exclude"`, `"allocationMode": "perDevices", "exclude"`, 1))...)
		if err == nil {
			t.Error("helm says that the upgrade has worked")
		}
		awaitLog(t, "standing by", 1)
		expect(t, "a new pod's devices", startPod(t, "during-upgrade", "rdma/ib: 1").shell(t, "echo $RDMA_DEVICES_RDMA_IB"), rails)
		expect(t, "the ready pods", kubectl(t, "get", "daemonset", "--namespace", "kube-system", "--output", "jsonpath={.items[0].status.numberReady}"), "1")
		expect(t, "the new pod's readiness", kubectl(t, "get", "pods", "--namespace", "kube-system", "--output",
			`jsonpath={.items[*].status.containerStatuses[?(@.started==false)].ready}`), "false")
		for line := range strings.Lines(readFile(t, kubeletLog)[from:]) {
			if strings.Contains(line, "Processed device updates") || strings.Contains(line, "Mark all resources Unhealthy") {
				t.Error("kubelet has noticed the standby:", line)
			}
		}
		helmUpgrade(t, chart, "--set", "image.tag=next,podAnnotations.round=fixed", "--set-json", eightRails)
		awaitRound(t, "fixed")
	})

	t.Run("a lost adapter stays lost through a restart, until SIGHUP", func(t *testing.T) {
		host.Remove("mlx5_5")
		awaitLog(t, "is lost", 1)
		restartPlugin(t)
		awaitValue(t, "node/node", ".status.capacity.rdma/ib", "63")
		awaitAllocatable(t, "rdma/ib", "0")
		expectIn(t, explain(t), "rdma/ib: 0 of 63 slots healthy", "mlx5_5 (0000:24:00.0) is lost")
		expect(t, "allocatable, well after the restart", kubectl(t, "get", "node/node", "--output", "jsonpath={.status.allocatable.rdma/ib}"), "0")
		kubectl(t, "exec", "--namespace", "kube-system", "daemonset/"+release, "--", "kill", "-HUP", "1")
		awaitAllocatable(t, "rdma/ib", "63")
	})
}

func TestAFirstMemlockIsRolledOutWithNoLossOfCapacity(t *testing.T) {
	chart := copyChart(t, newHost(t, 1), shippedChart)
	const pools = `config.configList=[{"resourceName": "ib", "rdmaHcaMax": 30, "devices": ["ib0"]%s}]`
	const healthy = `.status.conditions[?(@.type=="RDMAHealthy")]`
	installChart(t, chart, "--set", "reportToNode=true,podAnnotations.round=old", "--set-json", fmt.Sprintf(pools, ""))
	awaitValue(t, "node/node", healthy+".status", "True")
	gaps, emptied := watchGaps(t), watchForEmptyLists(t, "rdma/ib")
	healthySince := kubectl(t, "get", "node/node", "--output", "jsonpath={"+healthy+".lastTransitionTime}")

	// OnDelete makes this a node that the rollout has not reached yet.
	helmUpgrade(t, chart, "--set", "updateStrategy.type=OnDelete,podAnnotations.round=new", "--set-json", fmt.Sprintf(pools, `, "memlock": "1Mi"`))
	awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAConfigOK")].reason`, "ConfigRefused")
	before := startPod(t, "before", "rdma/ib: 1")
	awaitRound(t, "old")

	helmUpgrade(t, chart, "--set", "updateStrategy.type=RollingUpdate")
	awaitRound(t, "new")
	expect(t, "a new pod's hook", startPod(t, "after", "rdma/ib: 1").shell(t, "/run/rdma/k8s-rdma-shared-dp version >/dev/null && echo $RDMA_HOOK_RDMA_IB $RDMA_CDI_HOOK"), "1048576 1")
	awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAConfigOK")].status`, "True")
	awaitValue(t, "node/node", healthy+".lastTransitionTime", healthySince)
	expectNoGap(t, gaps())
	emptied()
	expectUntouched(t, before)
}
