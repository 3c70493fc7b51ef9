//go:build e2e

package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// It uses the node's real /sys, with the cgroup tree below it. "make e2e-old" also runs it on a
// runtime that has no recursive read-only mounts.
func TestThePodCanWriteOnlyToItsOwnFolders(t *testing.T) {
	t.Log(run(t, "", "containerd", "--version"))
	for dir, kind := range map[string]string{"/dev/shm": "tmpfs", "/dev/mqueue": "mqueue", "/dev/hugepages": "tmpfs"} { // as systemd mounts them
		must(t, os.MkdirAll(dir, 0o755))
		run(t, "", "mount", "-t", kind, kind, dir)
		t.Cleanup(func() { run(t, "", "umount", "--lazy", dir) })
	}
	const sockets = "/host/var/lib/kubelet/device-plugins /host/var/lib/kubelet/plugins_registry"
	t.Run("chart", func(t *testing.T) {
		newHost(t, 0)
		installChart(t, shippedChart, "--set", "metrics.enabled=true")
		expect(t, "its writable mounts", writableMounts(t), "/host/run/k8s-rdma-shared-dp/kube-system_k8s-rdma-shared-dp "+sockets)
	})
	t.Run("kustomize", func(t *testing.T) {
		newHost(t, 0)
		apply(t, kustomize(t, "../../deployment/overlays/default-config"))
		expect(t, "its writable mounts", writableMounts(t), "/host/run/k8s-rdma-shared-dp "+sockets)
	})
}

// writableMounts leaves out a mount that a later one covers.
func writableMounts(t *testing.T) string {
	t.Helper()
	pluginIdentity(t)
	name := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[0].metadata.name}")
	writable := map[string]bool{}
	for line := range strings.Lines(kubectl(t, "exec", "--namespace", "kube-system", name, "--", "cat", "/proc/self/mounts")) {
		if fields := strings.Fields(line); strings.HasPrefix(fields[1], "/host") {
			writable[fields[1]] = !strings.HasPrefix(fields[3], "ro")
		}
	}
	maps.DeleteFunc(writable, func(_ string, is bool) bool { return !is })
	return strings.Join(slices.Sorted(maps.Keys(writable)), " ")
}
