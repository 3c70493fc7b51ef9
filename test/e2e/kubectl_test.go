//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// kubectlRDMA runs the program as a plugin of kubectl, and checks its exit code and some parts of its output.
// It returns that output. The parts have one space between words.
func kubectlRDMA(t *testing.T, args string, code int, parts ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "kubectl", append([]string{"rdma"}, strings.Fields(args)...)...)
	command.Env = append(os.Environ(), "PATH="+os.Getenv("SANDBOX")+":"+os.Getenv("PATH"))
	output, err := command.CombinedOutput()
	if command.ProcessState == nil || command.ProcessState.ExitCode() != code {
		t.Errorf("kubectl rdma %s ends with %v, want the code %d, after:\n%s", args, err, code, output)
	}
	expectIn(t, strings.Join(strings.Fields(string(output)), " "), parts...)
	return string(output)
}

// awaitPluginRunning waits until the API server knows that the plugin runs.
func awaitPluginRunning(t *testing.T) {
	t.Helper()
	awaitValue(t, "pods --namespace kube-system", ".items[*].status.phase", "Running")
}

// grantRights binds a user to a role with these rules. An empty namespace stands for the whole cluster.
func grantRights(t *testing.T, user, namespace, rules string) {
	t.Helper()
	kind, metadata := "ClusterRole", "{name: "+user+"}"
	if namespace != "" {
		kind, metadata = "Role", "{name: "+user+", namespace: "+namespace+"}"
	}
	// An old kubectl takes a file for JSON if it starts with a brace.
	manifests := `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ` + kind + `, metadata: ` + metadata + `, rules: ` + rules + `}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ` + kind + `Binding, metadata: ` + metadata + `,
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ` + kind + `, name: ` + user + `}, subjects: [{kind: User, name: ` + user + `}]}`
	run(t, manifests, "kubectl", "create", "--filename", "-")
	t.Cleanup(func() { run(t, manifests, "kubectl", "delete", "--filename", "-") })
}

func TestKubectlRDMAWorksWithEachInstallation(t *testing.T) {
	for _, c := range []struct {
		name, resource, slots string
		install               func(*testing.T, *fakehost.Host)
	}{
		{name: "the chart with other names", resource: "rdma/ib", slots: "1k", install: func(t *testing.T, host *fakehost.Host) {
			t.Helper()
			installChart(t, copyChart(t, host, shippedChart), "--set", "nameOverride=fabric")
		}},
		{name: "the kustomize base", resource: "rdma/ib", slots: "1k", install: func(t *testing.T, host *fakehost.Host) {
			t.Helper()
			install(t, host, "base", "")
		}},
		{name: "Network Operator", resource: "rdma/rdma_shared_device_a", slots: "63", install: func(t *testing.T, host *fakehost.Host) {
			t.Helper()
			apply(t, pointAt(t, host, readFile(t, "testdata/operator.yaml")))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			host := newHost(t, 2)
			host.SetModel("Example", "GPU-2")
			c.install(t, host)
			awaitAllocatable(t, c.resource, c.slots)
			startPod(t, "job", c.resource+": 1")
			awaitPluginRunning(t)

			kubectlRDMA(t, "status", 0, c.resource+" 1 1", "Example GPU-2 1 2", "1 node: no problem")
			kubectlRDMA(t, "explain node", 0, "mlx5_1 28.43.1014 x16 at 32 GT/s 4092 0xffff full", "source the running plugin")
			kubectlRDMA(t, "check job", 0, "mlx5_1 from "+c.resource)

			host.SetPCIe("mlx5_1", "32.0 GT/s PCIe", 4)
			live := kubectlRDMA(t, "status", 1, "node PCIeLinkSlow mlx5_1 runs at PCIe x4 of x16", "Held by default/job")
			kubectlRDMA(t, "check job", 1, "FAIL the node reports PCIeLinkSlow")

			dir := t.TempDir()
			dump := filepath.Join(dir, "dump.tar.gz")
			kubectlRDMA(t, "dump "+dump, 0, "Nodes with a report: 1")
			expect(t, "the status from the dump", kubectlRDMA(t, "status --from "+dump, 1), live)
			replay := `cd "$1" && tar -xf dump.tar.gz && cd nodes/node && grep -h "registered with kubelet" ./*.log &&
				"$SANDBOX/k8s-rdma-shared-dp" explain --host-root snapshot.tar.gz config.json`
			expectIn(t, run(t, "", "sh", "-c", replay, "-", dir), "PCIe x4 of x16", "Example GPU-2", "0xffff full")
		})
	}
}

func TestKubectlRDMAGivesTheCauseForAPodWithTheRightsOfTheManual(t *testing.T) {
	host := newHost(t, 2)
	install(t, host, "base", `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 1, "devices": ["ib*"], "health": {"gracePeriodSeconds": 0}}]}`)
	grantRights(t, "tenant", "default", `[{apiGroups: [""], resources: [pods], verbs: [get]},
		{apiGroups: [""], resources: [events], verbs: [list]}, {apiGroups: [""], resources: [pods/exec], verbs: [create]}]`)
	grantRights(t, "viewer", "", `[{apiGroups: ["", apps], resources: [nodes, pods, daemonsets], verbs: [list]}]`)
	awaitAllocatable(t, "rdma/ib", "1")
	withSysfs := podManifest("job", "limits: {rdma/ib: 1}", "volumes: [{name: sys, hostPath: {path: "+host.Path("/sys")+"}}]")
	job := createPod(t, "job", withSysfs+"      volumeMounts: [{name: sys, mountPath: /sys, readOnly: true}]\n")
	awaitPluginRunning(t)
	kubectlRDMA(t, "check job --as tenant", 0, "ok in main: mlx5_0 port 1 is ACTIVE")

	t.Run("without exec, status shows what the Nodes tell", func(t *testing.T) {
		kubectlRDMA(t, "status --as viewer", 2, "rdma/ib 1 1 unknown", "you lack the right to create pods/exec in the namespace kube-system")
		grantRights(t, "viewer", "kube-system", `[{apiGroups: [""], resources: [pods/exec], verbs: [create]},
			{apiGroups: [""], resources: [pods/log, configmaps], verbs: [get]}]`)
		must(t, cluster.Succeeds("kubectl", "auth", "can-i", "create", "pods", "--subresource", "exec", "--namespace", "kube-system", "--as", "viewer"))
		kubectlRDMA(t, "status --as viewer", 0, "rdma/ib 1 1 2 of 2")
		kubectlRDMA(t, "dump --as viewer "+filepath.Join(t.TempDir(), "dump.tar.gz"), 0)
	})
	t.Run("Pending", func(t *testing.T) {
		run(t, "---\n{apiVersion: v1, kind: Node, metadata: {name: control}, spec: {taints: [{key: control, effect: NoSchedule}]}}", "kubectl", "create", "--filename", "-")
		t.Cleanup(func() { kubectl(t, "delete", "node", "control") })
		for name, resource := range map[string]string{"second": "rdma/ib", "typo": "rdma/ibb"} {
			run(t, podManifest(name, "limits: {"+resource+": 1}", ""), "kubectl", "create", "--filename", "-")
			awaitValue(t, "pod/"+name, `.status.conditions[?(@.type=="PodScheduled")].reason`, "Unschedulable")
		}
		kubectlRDMA(t, "check second", 1, "FAIL rdma/ib is in use")
		kubectlRDMA(t, "check typo", 1, "FAIL no node offers rdma/ibb: did you mean rdma/ib?")
		kubectlRDMA(t, "check second --as tenant", 1, "FAIL no node that the pod may run on has 1 of rdma/ib free and healthy")
	})
	t.Run("a dead link", func(t *testing.T) {
		host.SetState("mlx5_0", 1, fakehost.Down)
		kubectlRDMA(t, "check job", 1, "FAIL the node reports LinkDown: mlx5_0 port 1 is DOWN")
		kubectlRDMA(t, "check job --as tenant", 1, "FAIL in main: no link on mlx5_0 port 1")
		host.SetState("mlx5_0", 1, fakehost.Active)
	})
	t.Run("held by the guard", func(t *testing.T) {
		host.Remove("mlx5_1")
		awaitLog(t, "is lost", 1)
		job.killContainer(t)
		job.awaitWaiting(t, "CreateContainerConfigError")
		const cause = "FAIL the container main cannot start: CreateContainerConfigError: rdma/ib: /dev/infiniband/uverbs1 is gone: delete the pod"
		kubectlRDMA(t, "check job --as tenant", 1, cause)
		kubectlRDMA(t, "check job", 1, cause, "FAIL the node reports AdapterLost")
	})
}

func TestKubectlRDMAShowsWhatTheLastReleaseCanTell(t *testing.T) {
	host := newHost(t, 2)
	installReleased(t, host)
	kubectlRDMA(t, "status", 0, "rdma/ib 1 1 2 of 2")
	host.SetPCIe("mlx5_1", "32.0 GT/s PCIe", 4)
	kubectlRDMA(t, "status", 1, "node PCIeLinkSlow mlx5_1")
	kubectlRDMA(t, "explain node", 1, "mlx5_1 1 ib ACTIVE 400G")
}

func TestKubectlRDMAStartsNoSecondPluginInThePodOfTheOriginal(t *testing.T) {
	startOriginal(t, newHost(t, 1))
	awaitPluginRunning(t)
	kubectlRDMA(t, "status", 2, "rdma/ib 1 1 unknown", "it runs Mellanox's plugin")
}
