//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// These tests start with the last release, whose pods have the annotation round=old.

func installReleased(t *testing.T, host *fakehost.Host, args ...string) {
	t.Helper()
	installChart(t, copyChart(t, host, releasedChart), append(args, "--set", "image.tag=released,podAnnotations.round=old")...)
	awaitRound(t, "old")
}

// rollBack follows the manual.
func rollBack(t *testing.T) {
	t.Helper()
	run(t, "", "sh", "-ec", stepsOf(t, "upgrades", "Roll back the chart"))
	awaitRound(t, "old")
}

// awaitStandby waits until the manual's command shows why the new pod stands by.
func awaitStandby(t *testing.T, reason string) {
	t.Helper()
	awaitLog(t, "standing by", 1)
	must(t, cluster.Eventually(func() error {
		if described := run(t, "", "sh", "-ec", stepsOf(t, "upgrades", "When a rollout stops")); !strings.Contains(described, reason) {
			return fmt.Errorf("%q is not in:\n%s", reason, described)
		}
		return nil
	}))
}

// loseOldPod returns once only the new pod of a stopped rollout is left, and serves. Kubernetes deletes
// the old pod by itself if it sees it unready, which a quick restart of kubelet can hide.
func loseOldPod(t *testing.T) {
	t.Helper()
	old := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", `jsonpath={.items[?(@.metadata.annotations.round=="old")].metadata.name}`)
	if old != "" {
		kubectl(t, "delete", "pod", old, "--namespace", "kube-system", "--ignore-not-found")
	}
	awaitValue(t, "pods --namespace kube-system", ".items[*].metadata.annotations.round", "new")
	name := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[0].metadata.name}")
	must(t, cluster.Eventually(func() error {
		if !strings.Contains(cluster.PodLog("kube-system", name), "registered with kubelet") {
			return fmt.Errorf("%s has not registered", name)
		}
		return nil
	}))
	awaitValue(t, "pod/"+name+" --namespace kube-system", ".status.containerStatuses[0].ready", "false")
}

func TestUpgradeFromTheLastReleaseAndBackKeepsItsPodsAndValues(t *testing.T) {
	host := newHost(t, 2)
	installChart(t, copyChart(t, host, releasedChart),
		"--values", releasedValues, "--set", "image.tag=released,cdi=true,podAnnotations.round=old")
	awaitAllocatable(t, "rdma/ib", "1k")
	old := startPod(t, "old", "rdma/ib: 1")

	gaps := watchGaps(t)
	run(t, "", "helm", "upgrade", "--namespace", "kube-system", release, copyChart(t, host, shippedChart), "--set", "cdi=true,podAnnotations.round=new")
	awaitRound(t, "new")
	admitted := startPod(t, "new", "rdma/ib: 1")
	admitted.expectFiles(t, host, "mlx5_0", "mlx5_1")
	expectNoGap(t, gaps())
	expectUntouched(t, old)
	old.restartContainer(t)
	old.expectFiles(t, host, "mlx5_0", "mlx5_1")

	rollBack(t)
	admitted.restartContainer(t)
	admitted.expectFiles(t, host, "mlx5_0", "mlx5_1")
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

func TestAContainerRestartsAfterARollback(t *testing.T) {
	host := newHost(t, 3)
	const pools = `[{"resourceName": "ib", "rdmaHcaMax": 2, "allocationMode": "perDevice", "devices": ["ib*"], "envPresets": ["nccl"]%s}]`
	installReleased(t, host, "--set-json", "config.configList="+fmt.Sprintf(pools, ""))
	newPools := fmt.Sprintf(pools, `, "withholdUplink": true`)
	helmUpgrade(t, copyChart(t, host, shippedChart), "--set", "image.tag=dev,podAnnotations.round=new", "--set-json", "config.configList="+newPools)
	awaitRound(t, "new")
	host.Remove("mlx5_2")
	awaitAllocatable(t, "rdma/ib", "4")
	short := startPod(t, "short", "rdma/ib: 3") // the last release would have held it
	expect(t, "its variables", short.shell(t, "echo $RDMA_DEVICES_RDMA_IB $RDMA_REQUESTED_RDMA_IB"), "mlx5_0,mlx5_1 3")

	programs := os.Getenv("SANDBOX") + "/released/bin/linux-" + runtime.GOARCH
	_, err := checkConfig(t, stepsOf(t, "upgrades", "Roll back"), programs, `{"configList": `+newPools+"}")
	expectIn(t, fmt.Sprint(err), `warning: pool "ib": the key "withholdUplink" is unknown: it is ignored`)
	rollBack(t)
	expectIn(t, explain(t), "mlx5_2 (0000:1b:00.0) is lost") // so it has read our saved state
	short.restartContainer(t)
	short.expectFiles(t, host, "mlx5_0", "mlx5_1")
}

func TestAStalledUpgradeOutlivesARestartOfKubelet(t *testing.T) {
	host := newHost(t, 1)
	// The last release ignores this key, and this one takes it for a misspelt startCheck.
	const pools = `config.configList=[{"resourceName": "ib", "rdmaHcaMax": 30, "devices": ["ib0"], "startChek": false}]`
	installReleased(t, host, "--set", "reportToNode=true", "--set-json", pools)
	holder := startPod(t, "holder", "rdma/ib: 1")

	chart := copyChart(t, host, shippedChart)
	helmUpgrade(t, chart, "--set", "image.tag=dev,podAnnotations.round=new")
	awaitStandby(t, `the nearest known key is "startCheck"`)
	must(t, node.RestartKubelet())
	loseOldPod(t)
	awaitAllocatable(t, "rdma/ib", "30")
	startPod(t, "later", "rdma/ib: 1").expectFiles(t, host, "mlx5_0")
	expectUntouched(t, holder)
	awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAConfigOK")].reason`, "ConfigRefused")
	awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAHealthy")].status`, "True")

	helmUpgrade(t, chart, "--set-json", strings.Replace(pools, "startChek", "startCheck", 1))
	awaitRound(t, "new")
}

// addUplink gives the node an Ethernet adapter that is a real link too, with the default route.
func addUplink(t *testing.T, host *fakehost.Host) {
	t.Helper()
	host.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: fakehost.RoCE("mgmt0")})
	run(t, "", "sh", "-ec", "ip link add name mgmt0 up type veth peer name switch0; ip link set switch0 up; ip route add default dev mgmt0")
	t.Cleanup(func() { run(t, "", "ip", "link", "delete", "mgmt0") })
	host.Write(host.NetdevDir("mgmt0")+"/address", run(t, "", "cat", "/sys/class/net/mgmt0/address"))
}

func TestTheNewDefaultConfigStopsItsRolloutAtANodeWithOnlyItsUplink(t *testing.T) {
	host := newHost(t, 0)
	addUplink(t, host)
	installReleased(t, host, "--set", "reportToNode=true")
	awaitAllocatable(t, "rdma/roce", "63")
	holder := startPod(t, "holder", "rdma/roce: 1")

	chart, emptied := copyChart(t, host, shippedChart), watchForEmptyLists(t, "rdma/roce")
	helmUpgrade(t, chart, "--set", "image.tag=dev,podAnnotations.round=new")
	awaitStandby(t, "rdma/roce still has the node's uplink")
	startPod(t, "during", "rdma/roce: 1").expectFiles(t, host, "mlx5_0")
	loseOldPod(t)
	awaitAllocatable(t, "rdma/roce", "63")
	startPod(t, "after", "rdma/roce: 1").expectFiles(t, host, "mlx5_0")

	// The changelog's one edit lets the rollout end.
	edited := t.TempDir() + "/values.json"
	config := replaceOnce(t, readFile(t, "../../configs/default.json"), `"withholdUplink": true,`, "")
	must(t, os.WriteFile(edited, []byte(`{"config": `+config+"}"), 0o644))
	helmUpgrade(t, chart, "--values", edited)
	awaitRound(t, "new")
	emptied()
	expectIn(t, explain(t), "It is the node's uplink")

	// With a rail, the default config gives new pods only that.
	host.Add(fakehost.Adapter{Name: "mlx5_1", PCI: "0000:02:00.0", Ports: fakehost.RoCE("rail0")})
	helmUpgrade(t, chart, "--set-json", "config="+readFile(t, "../../configs/default.json"))
	awaitLog(t, "mlx5_0 left: withheld, since it is the node's uplink", 1)
	startPod(t, "on-the-rail", "rdma/roce: 1").expectFiles(t, host, "mlx5_1")
	expectUntouched(t, holder)
	holder.restartContainer(t)
	holder.expectFiles(t, host, "mlx5_0")
	awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAHealthy")].status`, "True")
}
