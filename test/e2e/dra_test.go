//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// draPool is served through both APIs, unless the further keys say otherwise.
func draPool(slots int, more string) string {
	if !strings.Contains(more, "apis") {
		more += `, "apis": ["devicePlugin", "dra"]`
	}
	return fmt.Sprintf(`[{"resourceName": "ib", "rdmaHcaMax": %d, "selectors": {"vendors": ["15b3"]}, "allocationMode": "perDevice",
		"health": {"gracePeriodSeconds": 0}, "envPresets": ["nccl"]%s}]`, slots, more)
}

func classes(t *testing.T, configList string, args ...string) string {
	t.Helper()
	return run(t, `{"configList": `+configList+`}`, os.Getenv("SANDBOX")+"/k8s-rdma-shared-dra", append([]string{"classes", "-"}, args...)...)
}

const ourSlices = "resourceslices --field-selector spec.driver=k8s-rdma-shared-dp"

// awaitPublished takes the numbers of the adapters.
func awaitPublished(t *testing.T, adapters ...int) {
	t.Helper()
	var names []string
	for _, n := range adapters {
		names = append(names, fmt.Sprint("mlx5_", n))
	}
	awaitValue(t, ourSlices, ".items[*].spec.devices[*].attributes.rdmaDevice.string", strings.Join(names, " "))
}

func withClaim(template string) func(name string) string {
	return func(name string) string {
		return podManifest(name, "claims: [{name: c}]", "resourceClaims: [{name: c, resourceClaimTemplateName: "+template+"}]")
	}
}

const oneAdapter = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one},
  spec: {spec: {devices: {requests: [{name: nic, exactly: {deviceClassName: rdma-ib}}]}}}}`

// gpuOf returns the number of a pod's first GPU.
func gpuOf(t *testing.T, name string) (n int) {
	t.Helper()
	claim := kubectl(t, "get", "pod", name, "--output", "jsonpath={.status.resourceClaimStatuses[0].resourceClaimName}")
	_, err := fmt.Sscanf(kubectl(t, "get", "resourceclaim", claim, "--output", "jsonpath={.status.allocation.devices.results[0].device}"), "gpu-%d", &n)
	must(t, err)
	return n
}

func TestDRAPairsAdaptersWithGPUs(t *testing.T) {
	needs(t, 37, "shared devices")
	host := newHost(t, 0)
	host.Add(ownRoots(8)...)
	installChart(t, copyChart(t, host, shippedChart), "--set", "dra.enabled=true,metrics.enabled=true,metrics.podResources=true,reportToNode=true", "--set-json", "config.configList="+draPool(2, ""))
	startGPUDriver(t)
	for _, gpus := range []string{"1", "4", "8"} {
		run(t, classes(t, draPool(2, ""), "--gpus", gpus), "kubectl", "apply", "--filename", "-")
	}
	eightPods := func(t *testing.T, template string, check func(gpu int, p pod, hca string)) {
		t.Helper()
		for i := range 8 {
			run(t, withClaim(template)(fmt.Sprint("rank-", i)), "kubectl", "create", "--filename", "-")
		}
		for i := range 8 {
			p := pod{name: fmt.Sprint("rank-", i)}
			p.awaitOtherContainer(t)
			check(gpuOf(t, p.name), p, p.shell(t, "echo $NCCL_IB_HCA"))
		}
	}

	t.Run("eight pods each get the adapter on their GPU's root", func(t *testing.T) {
		awaitPublished(t, 0, 1, 2, 3, 4, 5, 6, 7)
		publishGPUs(t, func(gpu int) int { return gpu })
		eightPods(t, "rdma-ib-1gpu", func(gpu int, p pod, hca string) {
			expect(t, "NCCL_IB_HCA", hca, fmt.Sprintf("=mlx5_%d:1", gpu))
			p.expectFiles(t, host, fmt.Sprint("mlx5_", gpu))
		})
		awaitScraped(t, `claimed_devices{resource="rdma/ib"} 8`)
		awaitHolder(t, "rank-0", fmt.Sprint("mlx5_", gpuOf(t, "rank-0")))
		kubectl(t, "delete", "pods", "--all")
	})

	t.Run("one pod gets four aligned pairs", func(t *testing.T) {
		p := createPod(t, "four", withClaim("rdma-ib-4gpu")("four"))
		expect(t, "the first GPU", fmt.Sprint(gpuOf(t, "four")), "0")
		expect(t, "its variables", p.shell(t, "echo $NCCL_IB_HCA $RDMA_DEVICES_RDMA_IB"), "=mlx5_0:1,mlx5_1:1,mlx5_2:1,mlx5_3:1 mlx5_0,mlx5_1,mlx5_2,mlx5_3")
		p.expectFiles(t, host, "mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3")
		awaitScraped(t, `claimed_devices{resource="rdma/ib"} 4`)
		awaitHolder(t, "four", "mlx5_3")
		kubectl(t, "delete", "pods", "--all")
	})

	t.Run("a node that lacks an adapter keeps no job from a sound one", func(t *testing.T) {
		addSickNode(t)
		for _, template := range []string{"rdma-ib-4gpu", "rdma-ib-4gpu-numa", "rdma-ib-8gpu"} {
			began := time.Now()
			run(t, podManifest("job", "claims: [{name: c}]", "tolerations: [{operator: Exists}]\n  resourceClaims: [{name: c, resourceClaimTemplateName: "+template+"}]"), "kubectl", "create", "--filename", "-")
			awaitValue(t, "pod/job", ".spec.nodeName", "node")
			t.Log(template, "was placed after", time.Since(began).Round(100*time.Millisecond))
			if events := kubectl(t, "get", "events", "--field-selector", "reason=FailedScheduling"); strings.Contains(events, "timed out") {
				t.Error(events)
			}
			kubectl(t, "delete", "pod", "job")
			awaitValue(t, "resourceclaims", ".items", "[]")
		}
	})

	t.Run("each pod of a shared claim is told about its adapter", func(t *testing.T) {
		run(t, `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: shared},
  spec: {devices: {requests: [{name: nic, exactly: {deviceClassName: rdma-ib}}]}}}`, "kubectl", "create", "--filename", "-")
		for _, name := range []string{"earlier", "later"} {
			createPod(t, name, podManifest(name, "claims: [{name: c}]", "resourceClaims: [{name: c, resourceClaimName: shared}]"))
			awaitHolder(t, name, "mlx5_0")
		}
		host.SetState("mlx5_0", 1, fakehost.Down)
		for _, name := range []string{"earlier", "later"} {
			must(t, cluster.Succeeds("sh", "-c", "kubectl describe pod "+name+" | grep 'mlx5_0 port 1 is DOWN. This is a fault of the node'"))
		}
		awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAHealthy")].status`, "False")
		host.SetState("mlx5_0", 1, fakehost.Active)
		kubectl(t, "delete", "pods,resourceclaims", "--all")
	})

	t.Run("with four adapters they share in twos", func(t *testing.T) {
		for _, odd := range []string{"mlx5_1", "mlx5_3", "mlx5_5", "mlx5_7"} {
			host.Remove(odd)
		}
		awaitPublished(t, 0, 2, 4, 6)
		publishGPUs(t, func(gpu int) int { return gpu &^ 1 })
		eightPods(t, "rdma-ib-1gpu", func(gpu int, _ pod, hca string) { expect(t, "NCCL_IB_HCA", hca, fmt.Sprintf("=mlx5_%d:1", gpu&^1)) })
		kubectl(t, "delete", "pods", "--all")
	})

	t.Run("a GPU that shares no root gets an adapter on its NUMA node", func(t *testing.T) {
		publishGPUs(t, func(int) int { return 14 })
		p := createPod(t, "grace", withClaim("rdma-ib-1gpu-numa")("grace"))
		expect(t, "its adapter", p.shell(t, "echo $NCCL_IB_HCA"), fmt.Sprintf("=mlx5_%d:1", gpuOf(t, "grace")/4*4))
	})
}

func TestDRAFollowsTheNodeAndOutlastsRestarts(t *testing.T) {
	needs(t, 37, "shared devices")
	host := newHost(t, 1)
	chart := copyChart(t, host, shippedChart)
	installChart(t, chart, "--set", "dra.enabled=true,podAnnotations.round=a", "--set-json", "config.configList="+draPool(2, ""))
	run(t, oneAdapter, "kubectl", "apply", "--filename", "-")
	awaitPublished(t, 0)
	first, holder := createPod(t, "first", withClaim("one")("first")), createPod(t, "holder", withClaim("one")("holder"))

	t.Run("rdmaHcaMax holds", func(t *testing.T) {
		run(t, withClaim("one")("third"), "kubectl", "create", "--filename", "-")
		awaitValue(t, "pod/third", `.status.conditions[?(@.type=="PodScheduled")].reason`, "Unschedulable")
		kubectl(t, "delete", "pod", first.name)
		pod{name: "third"}.awaitOtherContainer(t)
		kubectl(t, "delete", "pod", "third")
	})

	t.Run("a dead link withdraws its adapter, shows in the pod, and stops no pod", func(t *testing.T) {
		const health = ".status.containerStatuses[0].allocatedResourcesStatus[0].resources[0]"
		host.SetState("mlx5_0", 1, fakehost.Down)
		awaitPublished(t)
		awaitValue(t, "pod/holder", health+".health", "Unhealthy")
		awaitValue(t, "pod/holder", health+".message", "mlx5_0 port 1 is DOWN: check the cable and the switch port")
		host.SetState("mlx5_0", 1, fakehost.Active)
		awaitValue(t, "pod/holder", health+".health", "Healthy")
		expectUntouched(t, holder)
	})

	t.Run("the policy holds the pod to its own slices", func(t *testing.T) {
		name := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[0].metadata.name}")
		for _, spec := range []string{"driver: k8s-rdma-shared-dp, nodeName: other", "driver: example.com, nodeName: node"} {
			expectDenied(t, asPlugin(t, name, http.MethodPost, "/apis/resource.k8s.io/v1/resourceslices",
				"{metadata: {name: s}, spec: {"+spec+", pool: {name: p, generation: 1, resourceSliceCount: 1}}}"))
		}
	})

	t.Run("pods start throughout an upgrade and a kubelet restart", func(t *testing.T) {
		stop := keepCreatingPods(t, withClaim("one"))
		helmUpgrade(t, chart, "--set", "podAnnotations.round=b", "--set-json", "config.configList="+draPool(90, ""))
		awaitRound(t, "b")
		before := kubectl(t, append(strings.Fields("get "+ourSlices), "--output", "name")...)
		restarted := time.Now()
		must(t, node.RestartKubelet())
		must(t, cluster.Succeeds("sh", "-c", "kubectl get "+ourSlices+" --output name | grep -v "+before))
		t.Log("from stopping kubelet until a new slice replaced the one that it deleted:", time.Since(restarted).Round(100*time.Millisecond))
		stop()
		expectUntouched(t, holder)
	})

	t.Run("the slices return after the Node is registered again", func(t *testing.T) {
		kubectl(t, "delete", "node/node")
		must(t, node.RestartKubelet())
		must(t, cluster.Succeeds("kubectl", "wait", "--for", "condition=Ready", "node/node"))
		awaitValue(t, ourSlices, ".items[*].metadata.ownerReferences[0].uid", kubectl(t, "get", "node/node", "--output", "jsonpath={.metadata.uid}"))
		createPod(t, "after", withClaim("one")("after"))
		kubectl(t, "delete", "pod", "after")
	})

	t.Run("a container restarts with today's files while the driver is down", func(t *testing.T) {
		host.Remove("mlx5_0")
		awaitPublished(t)
		host.Add(fakehost.GPUNode(1)...)
		awaitPublished(t, 0)
		helmUpgrade(t, chart, "--set", "nodeSelector.no=node")
		awaitValue(t, "pods --namespace kube-system", ".items", "[]")
		holder.restartContainer(t)
		holder.expectFiles(t, host, "mlx5_0")
		kubectl(t, "label", "node/node", "no=node")
		t.Cleanup(func() { kubectl(t, "label", "node/node", "no-") })
		kubectl(t, "delete", "pod", "holder")
		left, _ := filepath.Glob("/var/run/cdi/*claim*")
		expect(t, "the claims' files", fmt.Sprint(left), "[]")
	})
}

// It follows the manual's steps for moving a node, and for going back.
func TestAnUnchangedPodWorksThroughEitherAPI(t *testing.T) {
	needs(t, 37, "extended resources through DRA")
	host := newHost(t, 1)
	chart := copyChart(t, host, shippedChart)
	installChart(t, chart, "--set", "dra.enabled=true", "--set-json", "config.configList="+draPool(5, ""))
	for _, step := range []struct{ apis, allocatable, claims string }{{"", "5", "0"}, {`, "apis": ["dra"]`, "0", "1"}, {"", "5", "0"}} {
		kubectl(t, "drain", "node", "--ignore-daemonsets", "--force")
		helmUpgrade(t, chart, "--set-json", "config.configList="+draPool(5, step.apis))
		awaitAllocatable(t, "rdma/ib", step.allocatable)
		awaitPublished(t, 0)
		kubectl(t, "uncordon", "node")
		p := startPod(t, "unchanged", "rdma/ib: 1")
		p.expectFiles(t, host, "mlx5_0")
		expect(t, "its list and its claims", p.shell(t, "echo $NCCL_IB_HCA $(env | grep -c RDMA_DEVICES_CLAIM_)"), "=mlx5_0:1 "+step.claims)
	}
}

func TestClusterWithoutSharingGetsNoSliceAndKeepsItsDevicePlugin(t *testing.T) {
	needs(t, 34, "the DRA API")
	host := newHost(t, 1)
	install(t, host, "overlays/dra", `{"configList": `+draPool(1000, "")+"}")
	awaitAllocatable(t, "rdma/ib", "1k")
	pluginIdentity(t)
	startPod(t, "job", "rdma/ib: 1").expectFiles(t, host, "mlx5_0")
	if node.AtLeast(37) {
		awaitPublished(t, 0)
		return
	}
	awaitLog(t, "publishing no ResourceSlice: shared devices need Kubernetes 1.36", 1)
	awaitValue(t, ourSlices, ".items", "[]")
}
