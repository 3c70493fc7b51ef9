//go:build e2e

package e2e

// "kubectl rdma test" needs two nodes and an RDMA kernel, so test/fabric runs its transfers. This file has what only an API server decides.

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// addIdleNodes adds Nodes that are Ready and offer rdma/idle, but have no kubelet. The cluster notices that after most of a minute.
func addIdleNodes(t *testing.T, count int) {
	t.Helper()
	var manifests strings.Builder
	for i := range count {
		fmt.Fprintf(&manifests, `---
{apiVersion: v1, kind: Node, metadata: {name: idle-%d, labels: {idle: "yes"}},
 status: {capacity: {pods: 9, rdma/idle: 9}, conditions: [{type: Ready, status: "True", lastHeartbeatTime: %q}]}}
`, i, time.Now().Format(time.RFC3339))
	}
	run(t, manifests.String(), "kubectl", "create", "--filename", "-")
	t.Cleanup(func() { kubectl(t, "delete", "--raw", "/api/v1/nodes?labelSelector=idle") })
}

func expectNoTestPod(t *testing.T) {
	t.Helper()
	expect(t, "the pods and Jobs", kubectl(t, "get", "pods,jobs", "--all-namespaces", "--selector", "k8s-rdma-shared-dp/test", "--output", "name"), "")
}

func TestKubectlRDMATestTellsWhyTheClusterRefusesItsPods(t *testing.T) {
	kubectl(t, "create", "namespace", "acceptance")
	t.Cleanup(func() { kubectl(t, "delete", "namespace", "acceptance", "--wait=false") })
	kubectl(t, "label", "namespace", "acceptance", "pod-security.kubernetes.io/enforce=restricted")
	awaitValue(t, "serviceaccount default --namespace acceptance", ".metadata.name", "default")
	// These are the rights that the manual names.
	grantRights(t, "tester", "", `[{apiGroups: ["", apps], resources: [nodes, pods, daemonsets], verbs: [list]}]`)
	grantRights(t, "tester", "acceptance", `[{apiGroups: [""], resources: [pods], verbs: [create, delete]},
		{apiGroups: [""], resources: [pods/exec, configmaps], verbs: [create]}, {apiGroups: [batch], resources: [jobs], verbs: [create, patch, delete]}]`)
	const test = "test --pool idle --as tester --start-timeout 1s --namespace "

	for _, c := range []struct{ name, args, want string }{
		{name: "nothing", args: "acceptance", want: "untested - idle-0, idle-1 its pod has not started within 1s"},
		{name: "a right", args: "default", want: "error: you lack the right to create jobs in the namespace default"},
		{name: "Pod Security", args: "acceptance --ipc-lock", want: "error: the Pod Security level of the namespace acceptance does not allow"},
		{name: "a quota", args: "acceptance", want: "error: a quota of the namespace acceptance does not allow the test's pods"},
	} {
		t.Run("refused by "+c.name, func(t *testing.T) {
			if c.name == "a quota" {
				kubectl(t, "create", "quota", "small", "--namespace", "acceptance", "--hard", "pods=1")
				awaitValue(t, "quota small --namespace acceptance", ".status.used.pods", "0")
			}
			addIdleNodes(t, 2)
			kubectlRDMA(t, test+c.args, 2, c.want)
			expectNoTestPod(t)
		})
	}
}
