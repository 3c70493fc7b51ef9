//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// A pod is a running workload.
type pod struct {
	name string
	// container is the ID of its container, as first seen.
	container string
}

// podManifest takes the container's resources, and one more line of the spec. The container ends on a signal.
func podManifest(name, resources, more string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  %s
  containers:
    - name: main
      image: %s
      command: [sh, -c, 'trap exit TERM; sleep 2147483647 & wait']
      resources: {%s}
`, name, more, cluster.BusyboxImage, resources)
}

// startPod runs a pod with limits such as "rdma/ib: 1".
func startPod(t *testing.T, name, limits string) pod {
	t.Helper()
	return createPod(t, name, podManifest(name, "limits: {"+limits+"}", ""))
}

func createPod(t *testing.T, name, manifest string) pod {
	t.Helper()
	run(t, manifest, "kubectl", "create", "--filename", "-")
	p := pod{name: name}
	p.container = p.awaitOtherContainer(t)
	return p
}

// awaitOtherContainer waits until a container other than the known one runs.
func (p pod) awaitOtherContainer(t *testing.T) (id string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		status := kubectl(t, "get", "pod", p.name, "--output",
			"jsonpath={.status.phase} {.status.containerStatuses[?(@.state.running)].containerID} {.status.message}")
		phase, rest, _ := strings.Cut(status, " ")
		if phase == "Failed" {
			t.Fatalf("pod %s: %s", p.name, status)
		}
		if id = rest; phase != "Running" || id == "" || id == p.container {
			return fmt.Errorf("pod %s: %s", p.name, status)
		}
		return nil
	}))
	return id
}

func (p pod) shell(t *testing.T, script string) (output string) {
	t.Helper()
	must(t, cluster.Eventually(func() (err error) { // a kubelet that has just started does not know the pod yet
		output, err = cluster.Run("", "kubectl", "exec", p.name, "--", "sh", "-c", script)
		return err
	}))
	return output
}

func (p pod) killContainer(t *testing.T) {
	t.Helper()
	run(t, "", "ctr", "--namespace", "k8s.io", "tasks", "kill", strings.TrimPrefix(p.container, "containerd://"))
}

func (p pod) restartContainer(t *testing.T) {
	t.Helper()
	p.killContainer(t)
	p.awaitOtherContainer(t)
}

// awaitWaiting returns the message with which the container waits for that reason.
func (p pod) awaitWaiting(t *testing.T, reason string) (message string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		state := kubectl(t, "get", "pod", p.name, "--output", "jsonpath={.status.containerStatuses[0].state.waiting['reason','message']}")
		var ok bool
		if message, ok = strings.CutPrefix(state, reason); !ok {
			return fmt.Errorf("pod %s waits with %q", p.name, state)
		}
		return nil
	}))
	return message
}

// expectUntouched fails if the pod has failed, or its container was replaced.
func expectUntouched(t *testing.T, pods ...pod) {
	t.Helper()
	for _, p := range pods {
		expect(t, "the container of "+p.name, pod{name: p.name}.awaitOtherContainer(t), p.container)
	}
}

// expectFiles checks that the pod has the default files of these devices.
func (p pod) expectFiles(t *testing.T, host *fakehost.Host, devices ...string) {
	t.Helper()
	var want []string
	for _, device := range devices {
		want = append(want, "rdma_cm")
		want = append(want, slices.DeleteFunc(host.DeviceFiles(device), func(f string) bool { return !strings.HasPrefix(f, "uverbs") })...)
	}
	p.expectOnly(t, want)
}

// expectOnly checks that the pod has, and may open, these files and no others. It makes a file for
// each minor number, so that the answer is the device cgroup's: ENXIO if allowed, and EPERM if not.
func (p pod) expectOnly(t *testing.T, want []string) {
	t.Helper()
	slices.Sort(want)
	names := strings.Join(slices.Compact(want), " ")
	expect(t, "files in "+p.name, p.shell(t, "echo $(ls /dev/infiniband 2>/dev/null)"), names)

	numbers := run(t, "", "sh", "-c", "cd /dev/infiniband && stat -c '%n 0x%t 0x%T' *")
	opened := p.shell(t, `echo $(echo '`+numbers+`' | while read -r name major minor; do
		rm -f /dev/try; mknod /dev/try c $((major)) $((minor))
		cat /dev/try 2>&1 | grep -q 'No such device' && echo $name; done | sort)`)
	expect(t, "files that "+p.name+" may open", opened, names)
}
