//go:build e2e

// Package e2e tests the image and the manifests on a real kubelet, with
// simulated adapters. The tests share one cluster, and run in turn.
package e2e

import (
	"fmt"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

var node *cluster.Node

func TestMain(m *testing.M) {
	var err error
	if node, err = cluster.StartNode(); err == nil {
		err = node.StartControlPlane()
	}
	if err != nil {
		log.Fatal(err)
	}
	version, _ := cluster.Run("", "kubelet", "--version")
	fmt.Println("Testing on", version)
	m.Run()
}

// newHost gives the node n adapters. Their sysfs is in a folder of its own, and
// their device files are in the sandbox's /dev, where the runtime looks.
func newHost(t *testing.T, n int) *fakehost.Host {
	t.Helper()
	root := t.TempDir()
	must(t, os.Symlink("/dev", filepath.Join(root, "dev")))
	host := fakehost.New(root)
	host.CharDevices = true
	for _, dir := range []string{"class", "devices", "bus", "fs/cgroup"} {
		host.Mkdir("/sys/" + dir)
	}
	host.Add(fakehost.GPUNode(n)...)
	ageKubelet(t)
	t.Cleanup(func() {
		host.Delete("/dev/infiniband")
		must(t, os.RemoveAll("/var/run/cdi"))
		must(t, os.RemoveAll("/run/k8s-rdma-shared-dp"))
		must(t, os.RemoveAll("/var/lib/kubelet/device-plugins/.k8s-rdma-shared-dp"))
	})
	return host
}

// ageKubelet ends the time after kubelet's start in which held slots stay Healthy. Its
// checkpoint still lists the pods of earlier tests.
func ageKubelet(t *testing.T) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		return os.Chtimes("/var/lib/kubelet/device-plugins/kubelet.sock", time.Time{}, time.Now().Add(-time.Hour))
	}))
}

// needs skips a test on the old versions that "make e2e-all" adds.
func needs(t *testing.T, minor int, what string) {
	t.Helper()
	if !node.AtLeast(minor) {
		t.Skipf("this needs Kubernetes 1.%d: %s", minor, what)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	output, err := cluster.Run(input, program, args...)
	must(t, err)
	return output
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, "", "kubectl", args...)
}

// awaitValue waits until a JSONPath of an object has a value.
func awaitValue(t *testing.T, object, path, want string) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		got, err := cluster.Run("", "kubectl", append(strings.Fields("get "+object), "--output", "jsonpath={"+path+"}")...)
		if err == nil && got != want {
			err = fmt.Errorf("%s of %s is %q, want %q", path, object, got, want)
		}
		return err
	}))
}

func awaitAllocatable(t *testing.T, resource, want string) {
	t.Helper()
	awaitValue(t, "node/node", ".status.allocatable."+resource, want)
}

func pluginLog() string { return cluster.PodLog("kube-system", "*rdma-shared-dp*") }

// keepLog puts a text beside the cluster's logs. In the test's output it would hide the failure.
func keepLog(t *testing.T, name, text string) {
	t.Helper()
	must(t, os.WriteFile(fmt.Sprintf("/var/log/%s.%s.log", url.PathEscape(t.Name()), name), []byte(text), 0o644))
}

// awaitLog waits until the plugin's pods have logged the text at least n times.
func awaitLog(t *testing.T, text string, n int) {
	t.Helper()
	must(t, cluster.Eventually(func() error {
		if got := strings.Count(pluginLog(), text); got < n {
			return fmt.Errorf("the plugin has logged %q %d times, want %d", text, got, n)
		}
		return nil
	}))
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
