//go:build e2e

// Package reboot tests the deb under real systemd, in a guest that run.sh
// boots twice. Since that guest has cgroup v2, the e2e sandbox is tried there too.
package reboot

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell changes the whole machine, so it refuses to run anywhere but in the guest.
func shell(t *testing.T, script string) string {
	t.Helper()
	if os.Getenv("SANDBOX") == "" {
		t.Fatal("missing: the guest: run this through make e2e-reboot")
	}
	output, err := cluster.Run("", "sh", "-ec", script)
	must(t, err)
	return output
}

// job is a pod that prints the ID of this boot and its devices.
func job(limits string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: job}
spec:
  nodeName: node
  hostNetwork: true
  containers:
    - name: main
      image: %s
      command: [sh, -c, 'echo $(cat /proc/sys/kernel/random/boot_id) $RDMA_DEVICES_RDMA_ROCE $(ls /dev/infiniband); exec sleep 9999']
      resources: {limits: {%s}}
`, cluster.BusyboxImage, limits)
}

func awaitPod(t *testing.T, devices string) {
	t.Helper()
	want := shell(t, "cat /proc/sys/kernel/random/boot_id") + devices
	must(t, cluster.Eventually(func() error {
		if output := cluster.PodLog("default", "job*"); !strings.Contains(output, want) {
			return fmt.Errorf("the pod has printed %q, want %q", output, want)
		}
		return nil
	}))
}

const (
	granted    = " rxe0 rdma_cm uverbs0"
	clusterDir = "/etc/cluster"
)

func TestFirstBootInstallsTheDebAndStartsAPod(t *testing.T) {
	t.Log(shell(t, "dpkg --install /in/*.deb; systemctl enable --now k8s-rdma-shared-dp; k8s-rdma-shared-dp version; stat -fc %T /sys/fs/cgroup"))
	must(t, cluster.WriteNodeConfig(clusterDir))
	must(t, cluster.StartAPIServer(clusterDir))
	shell(t, "systemctl enable --now k3s-agent; ctr --namespace k8s.io images import --local /in/busybox-test.image")
	must(t, cluster.Succeeds("kubectl", "wait", "node/node", "--for", "jsonpath={.status.allocatable.rdma/roce}=63"))
	_, err := cluster.Run(job("rdma/roce: 1"), "kubectl", "create", "--validate=false", "--filename", "-")
	must(t, err)
	awaitPod(t, granted)

	// This adapter does not come back.
	shell(t, "ip link set eth1 up; rdma link add rxe1 type rxe netdev eth1")
	must(t, cluster.Succeeds("sh", "-c", `grep -r '"awaited":2' /var/lib/kubelet/device-plugins/.k8s-rdma-shared-dp`))
	shell(t, `sed -i 's/"rdmaHcaMax": 63/"exlude": {}, "rdmaHcaMax": 7/' /etc/k8s-rdma-shared-dp/config.json`)
	awaitRefusal(t)
}

func awaitRefusal(t *testing.T) {
	t.Helper()
	must(t, cluster.Succeeds("sh", "-c", "journalctl --boot --unit k8s-rdma-shared-dp | grep 'keeping the last good config.*exlude'"))
}

// The API server starts on the node itself, as on a k3s server. A static pod
// would not do: kubelet can admit it before it has looked at any plugin's socket.
func TestSecondBootBringsThePodBack(t *testing.T) {
	must(t, cluster.StartAPIServer(clusterDir))
	awaitPod(t, granted)
	must(t, cluster.Succeeds("kubectl", "wait", "pod/job", "--for", "jsonpath={.status.containerStatuses[0].restartCount}=1"))
	awaitRefusal(t)
	shell(t, "journalctl --boot --unit k8s-rdma-shared-dp | grep 'pool offers slots.*rdma/roce healthy=63'")
	shell(t, "journalctl --boot --unit k8s-rdma-shared-dp | grep 'rdma/roce lacks 1 of the adapters that it had before the reboot'")
	timeOf := func(unit, property string) int {
		microseconds, err := strconv.Atoi(shell(t, "systemctl show --value --property "+property+"TimestampMonotonic "+unit))
		must(t, err)
		return microseconds
	}
	started, listening := timeOf("k8s-rdma-shared-dp", "ExecMainStart"), timeOf("k8s-rdma-shared-dp", "ActiveEnter")
	kubelet := timeOf("k3s-agent", "ExecMainStart")
	if t.Logf("the plugin started at %d µs and listened at %d, and kubelet started at %d", started, listening, kubelet); listening == 0 || kubelet < listening {
		t.Error("kubelet did not wait for the plugin")
	}
	if log := shell(t, "journalctl --boot --unit k3s-agent"); strings.Contains(log, "UnexpectedAdmissionError") {
		t.Error("kubelet has refused the pod:", log)
	}

	uninstall, err := cluster.Steps("/in/upgrades.md", "Uninstall the host service")
	must(t, err)
	shell(t, "systemctl reload k8s-rdma-shared-dp; systemctl stop k3s-agent containerd; "+uninstall+"! systemctl is-active k8s-rdma-shared-dp")
}

// A container's root cgroup holds its processes, as on GitHub's runners.
func TestSecondBootRunsTheSandboxInAContainer(t *testing.T) {
	t.Log(shell(t, `mkdir /work; cp /in/busybox-test.image /work/
		systemd-run --quiet --pipe --wait --property Delegate=yes --setenv PATH=$PATH unshare --cgroup --mount sh -ec '
			umount /sys/fs/cgroup; mount -t cgroup2 cgroup2 /sys/fs/cgroup
			bash /in/sandbox.sh /work reboot.test -test.v -test.run TestInsideTheSandbox'`))
}

func TestInsideTheSandbox(t *testing.T) {
	if controllers := shell(t, "cat /sys/fs/cgroup/cgroup.subtree_control"); !strings.Contains(controllers, "memory") {
		t.Fatalf("the sandbox has the controllers %q", controllers)
	}
	node, err := cluster.StartNode()
	must(t, err)
	node.KubeletConfig = cluster.Standalone
	must(t, node.StartKubelet())
	must(t, os.WriteFile(cluster.StaticPods+"/job.yaml", []byte(job("")), 0o644))
	awaitPod(t, "")
}
