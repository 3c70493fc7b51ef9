//go:build e2e

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

const daemonSet = "daemonset/rdma-shared-dp-ds"

// install applies a shipped kustomization with one change: /sys is the simulated
// one. An empty config is the default one, and variables are added.
func install(t *testing.T, host *fakehost.Host, folder, config string, variables ...string) {
	t.Helper()
	manifests := pointAt(t, host, kustomize(t, "../../deployment/"+folder))
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		manifests = replaceOnce(t, manifests, "- name: HOST_ROOT", fmt.Sprintf("- {name: %s, value: %s}\n        - name: HOST_ROOT", name, value))
	}
	apply(t, manifests+"\n---\n"+configMap(t, cmp.Or(config, readFile(t, "../../configs/default.json"))))
	awaitLog(t, "registered with kubelet", 1)
}

// kustomize adds the component that old versions need.
func kustomize(t *testing.T, folder string) string {
	t.Helper()
	if node.AtLeast(30) {
		return kubectl(t, "kustomize", folder)
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir+"/old", os.DirFS("../../deployment/components/before-1.30")))
	must(t, os.WriteFile(dir+"/all.yaml", []byte(kubectl(t, "kustomize", folder)), 0o644))
	must(t, os.WriteFile(dir+"/kustomization.yaml", []byte("{resources: [all.yaml], components: [old]}"), 0o644))
	return kubectl(t, "kustomize", dir)
}

func pointAt(t *testing.T, host *fakehost.Host, manifests string) string {
	t.Helper()
	if !strings.Contains(manifests, "path: /sys") {
		t.Fatal("the manifests do not mount /sys")
	}
	return strings.ReplaceAll(manifests, "path: /sys", "path: "+host.Path("/sys"))
}

func replaceOnce(t *testing.T, text, old, replacement string) string {
	t.Helper()
	if n := strings.Count(text, old); n != 1 {
		t.Fatalf("the manifests have %q %d times, want once", old, n)
	}
	return strings.Replace(text, old, replacement, 1)
}

func configMap(t *testing.T, config string) string {
	t.Helper()
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: rdma-devices, namespace: kube-system}\ndata: {config.json: " + quoted(t, config) + "}"
}

func quoted(t *testing.T, text string) string {
	t.Helper()
	data, err := json.Marshal(text)
	must(t, err)
	return string(data)
}

// apply creates the plugin's objects, and removes them and all pods when the test ends.
func apply(t *testing.T, manifests string) {
	t.Helper()
	run(t, manifests, "kubectl", "apply", "--filename", "-")
	t.Cleanup(func() {
		deletePods(t)
		run(t, manifests, "kubectl", "delete", "--filename", "-")
		awaitPluginGone(t)
	})
}

func deletePods(t *testing.T) {
	t.Helper()
	if t.Failed() {
		keepLog(t, "plugin", pluginLog())
		keepLog(t, "events", kubectl(t, "get", "pods,events", "--all-namespaces"))
	}
	kubectl(t, "delete", "pods", "--all")
}

// awaitPluginGone keeps one test's capacity and log from satisfying the next.
func awaitPluginGone(t *testing.T) {
	t.Helper()
	awaitValue(t, "pods --namespace kube-system", ".items", "[]")
	must(t, cluster.Eventually(func() error {
		allocatable := kubectl(t, "get", "node/node", "--output", `go-template={{range $k, $v := .status.allocatable}}{{if ne $v "0"}}{{$k}} {{end}}{{end}}`)
		if strings.Contains(allocatable, "rdma/") {
			return fmt.Errorf("the node still offers %s", allocatable)
		}
		return nil
	}))
	logs, _ := filepath.Glob("/var/log/pods/kube-system_*")
	for _, dir := range logs {
		must(t, os.RemoveAll(dir))
	}
}

func editConfig(t *testing.T, config string) {
	t.Helper()
	kubectl(t, "patch", "--namespace", "kube-system", "configmap/rdma-devices", "--patch", `{"data": {"config.json": `+quoted(t, config)+`}}`)
}

// awaitReady comes before a rollout that must overlap. A pod serves some seconds before
// it is ready, and Kubernetes stops an old pod that is not ready at once.
func awaitReady(t *testing.T) {
	t.Helper()
	must(t, cluster.Succeeds("kubectl", "wait", "pods", "--namespace", "kube-system", "--all", "--for", "condition=Ready"))
}

// pluginIdentity changes when the plugin's pod or container is replaced.
func pluginIdentity(t *testing.T) string {
	t.Helper()
	const path = ".items[*].status.containerStatuses[0]"
	awaitValue(t, "pods --namespace kube-system", path+".ready", "true")
	return kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={"+path+".containerID}")
}
