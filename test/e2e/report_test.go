//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

const condition = `.status.conditions[?(@.type=="RDMAHealthy")]`

func TestLostAdapterShowsInKubectlAndPrometheus(t *testing.T) {
	needs(t, 34, "admission policies")
	kubectl(t, "delete", "events", "--field-selector", "reason=AdapterLost") // those of earlier tests
	host := newHost(t, 2)
	installChart(t, copyChart(t, host, shippedChart), "--set", "reportToNode=true,cdi=true,metrics.enabled=true,metrics.podResources=true")
	startPrometheus(t)
	awaitValue(t, "node/node", condition+".status", "True")
	awaitAllocatable(t, "rdma/ib", "1k")
	startPod(t, "trainer", "rdma/ib: 1")
	awaitSeries(t, `rdma_device_plugin_slots_in_use{resource="rdma/ib"} == 1`, "node:node")

	host.Remove("mlx5_1")
	awaitValue(t, "node/node", condition+".reason", "AdapterLost")
	awaitValue(t, "events --field-selector reason=AdapterLost,involvedObject.kind=Node", ".items[*].involvedObject.name", "node")
	description := strings.Join(strings.Fields(kubectl(t, "describe", "node", "node")), " ")
	expectIn(t, description, "RDMAHealthy False", "AdapterLost mlx5_1 (0000:14:00.0) is lost", "Warning AdapterLost")
	awaitSeries(t, `ALERTS{alertstate="firing"}`, "alertname:RDMAAdapterLost", "device:mlx5_1", "node:node")
	since := awaitSeries(t, "ALERTS_FOR_STATE")

	restartPlugin(t)
	name := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[0].metadata.name}")
	awaitSeries(t, fmt.Sprintf(`rdma_device_plugin_device_problem{pod=%q}`, name), "cause:lost")
	expect(t, "the alert and its start", awaitSeries(t, "ALERTS_FOR_STATE"), since)
	awaitValue(t, "node/node", condition+".reason", "AdapterLost")
	awaitValue(t, "events --field-selector reason=AdapterLost,involvedObject.kind=Node", ".items[*].involvedObject.name", "node")
	awaitSeries(t, `rdma_device_plugin_container_device_info and on (node, device) rdma_device_plugin_device_problem{missed="true"}`, "pod:trainer")

	t.Run("every query of the dashboard runs", func(t *testing.T) {
		var dashboard struct {
			Panels []struct {
				Title   string
				Targets []struct{ Expr string }
			}
		}
		must(t, json.Unmarshal([]byte(readFile(t, shippedChart+"/dashboard.json")), &dashboard))
		for _, panel := range dashboard.Panels {
			series, err := query(strings.ReplaceAll(panel.Targets[0].Expr, "$node", ".*"))
			// The simulated host has no rdma cgroup.
			if err != nil || len(series) == 0 && !strings.Contains(panel.Targets[0].Expr, "pod_open_handles") {
				t.Errorf("%s: %v, %v", panel.Title, series, err)
			}
		}
	})

	t.Run("metrics are on one address", func(t *testing.T) {
		expect(t, "the listener", strings.Fields(run(t, "", "ss", "-Hltn", "sport = 9845"))[3], cluster.NodeIP+":9845")
	})

	t.Run("the policy holds the pod to its own Node and condition", func(t *testing.T) {
		run(t, "{apiVersion: v1, kind: Node, metadata: {name: other}, spec: {unschedulable: true, taints: [{key: none, effect: NoExecute}]}}", "kubectl", "create", "--filename", "-")
		defer kubectl(t, "delete", "node", "other")
		patch := func(node, body string) error {
			return asPlugin(t, name, http.MethodPatch, "/api/v1/nodes/"+node+"/status", body)
		}
		const own = `{"status": {"conditions": [{"type": "RDMAHealthy", "status": "True"}]}}`
		must(t, patch("node", own))
		expectDenied(t, patch("other", own))
		expectDenied(t, patch("node", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`))
		expectDenied(t, patch("node", `{"status": {"capacity": {"rdma/x": "1"}}}`))
		expectDenied(t, patch("node", `{"metadata": {"labels": {"a": "b"}}}`))
		event := func(about, reason, source string) error {
			return asPlugin(t, name, http.MethodPost, "/api/v1/namespaces/default/events", fmt.Sprintf(
				"{metadata: {name: e}, involvedObject: {%s}, reason: %s, source: {host: %s}, reportingInstance: %[3]s}", about, reason, source))
		}
		const pod = "kind: Pod, namespace: default, name: trainer"
		must(t, event(pod, "LinkDownResolved", "node"))
		expectDenied(t, event(pod, "Evicted", "node"))
		expectDenied(t, event(pod, "LinkDown", "other"))
		expectDenied(t, event("kind: Node, name: other", "LinkDown", "node"))
		expectDenied(t, event("kind: Secret, namespace: default, name: s", "LinkDown", "node"))
	})
}

// asPlugin sends a dry run of a patch, or of a new object in YAML, with the token of a plugin's pod.
func asPlugin(t *testing.T, pod, method, path, body string) error {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	must(t, err)
	config.BearerToken = kubectl(t, "exec", "--namespace", "kube-system", pod, "--", "cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")
	client, err := rest.UnversionedRESTClientFor(metadata.ConfigFor(config))
	must(t, err)
	kind := map[string]string{http.MethodPatch: "application/strategic-merge-patch+json", http.MethodPost: "application/yaml"}[method]
	return client.Verb(method).AbsPath(path).Param("dryRun", "All").SetHeader("Content-Type", kind).Body([]byte(body)).Do(t.Context()).Error()
}

func expectDenied(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "the plugin may") {
		t.Errorf("got %v, want a refusal by the policy", err)
	}
}

func TestThePodsOwnerSeesASlowAdapterAndATypoDrainsNoNode(t *testing.T) {
	needs(t, 34, "admission policies")
	host := newHost(t, 4)
	chart := copyChart(t, host, shippedChart)
	installChart(t, chart, "--set", "reportToNode=true,metrics.podResources=true", "--set-json", eightRails)
	awaitAllocatable(t, "rdma/ib", "63")
	startPod(t, "slowed", "rdma/ib: 1")
	kubectl(t, "create", "rolebinding", "owner", "--clusterrole", "edit", "--user", "owner")
	t.Cleanup(func() { kubectl(t, "delete", "rolebinding", "owner") })
	awaitSeen := func(text string) {
		t.Helper()
		must(t, cluster.Succeeds("sh", "-c", "kubectl --as owner describe pod slowed | grep -F '"+text+"'"))
	}
	if _, err := cluster.Run("", "kubectl", "--as", "owner", "get", "nodes"); err == nil {
		t.Error("the owner may read nodes")
	}

	host.SetPCIe("mlx5_3", "32.0 GT/s PCIe", 4)
	host.MakeFile("event")
	awaitSeen("mlx5_3 runs at PCIe x4 of x16, and carries 126 of 400 Gb/s. This is a fault of the node.")
	expectIn(t, kubectl(t, "get", "node/node", "--output", "jsonpath={"+condition+"}"), `"False"`, "rdma/ib now has no healthy slot")
	expectIn(t, explain(t), "Node node", "0 of 63 slots healthy, 1 in use")
	host.SetPCIe("mlx5_3", "32.0 GT/s PCIe", 16)
	host.Delete("/dev/infiniband/event")
	awaitSeen("no longer reports a problem")

	const configOK = `.status.conditions[?(@.type=="RDMAConfigOK")]`
	for reason, edit := range map[string][2]string{"ConfigRefused": {"exclude", "exlude"}, "PoolHasNoSlots": {"15b3", "15b4"}} {
		helmUpgrade(t, chart, "--set-json", strings.Replace(eightRails, edit[0], edit[1], 1))
		awaitValue(t, "node/node", configOK+".reason", reason)
		expect(t, "RDMAHealthy", kubectl(t, "get", "node/node", "--output", "jsonpath={"+condition+".status}"), "True")
		helmUpgrade(t, chart, "--set-json", eightRails)
		awaitValue(t, "node/node", configOK+".status", "True")
	}

	helmUpgrade(t, chart, "--set", "nodeSelector.no=node")
	awaitValue(t, "node/node", condition+".status", "Unknown")
}
