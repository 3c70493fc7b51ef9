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

func TestUpgradeFromTheLastReleaseKeepsItsPodsAndValues(t *testing.T) {
	host := newHost(t, 2)
	installChart(t, copyChart(t, host, releasedChart),
		"--values", releasedValues, "--set", "image.tag=released,cdi=true,podAnnotations.round=old")
	awaitAllocatable(t, "rdma/ib", "1k")
	old := startPod(t, "old", "rdma/ib: 1")

	gaps := watchGaps(t)
	run(t, "", "helm", "upgrade", "--namespace", "kube-system", release, copyChart(t, host, shippedChart), "--set", "cdi=true,podAnnotations.round=new")
	awaitRound(t, "new")
	startPod(t, "new", "rdma/ib: 1").expectFiles(t, host, "mlx5_0", "mlx5_1")
	expectNoGap(t, gaps())
	expectUntouched(t, old)
	old.restartContainer(t)
	old.expectFiles(t, host, "mlx5_0", "mlx5_1")
}

func TestUpgradeFromTheLastReleaseDeletesNoSliceEvenWhileLabelsAreLate(t *testing.T) {
	needs(t, 37, "shared devices")
	host := newHost(t, 2)
	pools := func(more string) string {
		return `{"configList": ` + draPool(9, more) + "}"
	}
	// Each instance has a ConfigMap of its own, so that only the new one needs labels.
	for name, more := range map[string]string{"old": "", "new": `, "nodeSelector": {"kubernetes.io/os": "linux"}`} {
		kubectl(t, "create", "configmap", name, "--namespace", "kube-system", "--from-literal", "config.json="+pools(more))
		t.Cleanup(func() { kubectl(t, "delete", "configmap", name, "--namespace", "kube-system") })
	}
	installChart(t, copyChart(t, host, releasedChart), "--set", "image.tag=released,dra.enabled=true,existingConfigMap=old")
	run(t, classes(t, draPool(9, ""))+"\n---\n"+oneAdapter, "kubectl", "apply", "--filename", "-")
	t.Cleanup(func() { kubectl(t, "delete", "--ignore-not-found", "deviceclass/rdma-ib") })
	awaitPublished(t, 0, 1)
	holder := createPod(t, "holder", withClaim("one")("holder"))
	slices := func() string {
		return kubectl(t, append(strings.Fields("get "+ourSlices), "--output", "jsonpath={.items[*].metadata.uid} {.items[*].spec.devices[*].name}")...)
	}
	gaps, before := watchGaps(t), slices()

	// The new instance reaches the API server through an address that leads nowhere yet.
	const late = cluster.SpareIP
	helmUpgrade(t, copyChart(t, host, shippedChart), "--set", "image.tag=dev,existingConfigMap=new,rbac.create=true,podAnnotations.round=new",
		"--set-json", `extraEnv=[{"name": "KUBERNETES_SERVICE_HOST", "value": "`+late+`"}]`)
	awaitLog(t, "waits for the node's labels", 1)
	awaitLog(t, "standing by", 1)
	createPod(t, "claim-meanwhile", withClaim("one")("claim-meanwhile"))
	startPod(t, "slot-meanwhile", "rdma/ib: 1")

	run(t, "", "ip", "address", "add", late+"/32", "dev", "lo")
	t.Cleanup(func() { run(t, "", "ip", "address", "delete", late+"/32", "dev", "lo") })
	awaitRound(t, "new")
	createPod(t, "claim-after", withClaim("one")("claim-after"))
	expectNoGap(t, gaps())
	expect(t, "the slices", slices(), before)
	expectUntouched(t, holder)
	holder.restartContainer(t)
}
