//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualUninstallsTheChartAndRemovesTheConditions(t *testing.T) {
	helmUpgrade(t, copyChart(t, newHost(t, 1), shippedChart), "--set", "reportToNode=true")
	awaitValue(t, "node/node", `.status.conditions[?(@.type=="RDMAHealthy")].status`, "True")
	run(t, "", "sh", "-ec", stepsOf(t, "upgrades", "Uninstall the chart"))
	awaitPluginGone(t)

	needs(t, 24, "kubectl patch --subresource")
	run(t, "", "env", "NODE=node", "sh", "-ec", stepsOf(t, "upgrades", "What remains"))
	conditions := kubectl(t, "get", "node/node", "--output", "jsonpath={.status.conditions[*].type}")
	if expectIn(t, conditions, "Ready"); strings.Contains(conditions, "RDMA") {
		t.Error("the Node still has", conditions)
	}
}

func TestTheManualUninstallsAKustomization(t *testing.T) {
	host, project := newHost(t, 1), t.TempDir()
	must(t, os.MkdirAll(project+"/deployment/mine", 0o755))
	manifests := pointAt(t, host, kustomize(t, "../../deployment/overlays/default-config"))
	must(t, os.WriteFile(project+"/deployment/mine/all.yaml", []byte(manifests), 0o644))
	must(t, os.WriteFile(project+"/deployment/mine/kustomization.yaml", []byte("resources: [all.yaml]"), 0o644))
	kubectl(t, "apply", "--kustomize", project+"/deployment/mine")
	awaitAllocatable(t, "rdma/ib", "1k")
	run(t, "", "env", "--chdir", project, "sh", "-ec", stepsOf(t, "upgrades", "Uninstall with kustomize"))
	awaitPluginGone(t)
}
