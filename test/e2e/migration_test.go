//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// startOriginal runs the stand-in for Mellanox's plugin, in a pod of that plugin's shape.
func startOriginal(t *testing.T, host *fakehost.Host) {
	t.Helper()
	apply(t, pointAt(t, host, readFile(t, "testdata/original.yaml")))
	awaitAllocatable(t, "rdma/ib", "63")
}

// keepCreatingPods waits until the plugin is ready. Then it creates one pod
// after another, and when stopped expects them all to run.
func keepCreatingPods(t *testing.T, manifest func(name string) string) (stop func()) {
	t.Helper()
	awaitReady(t)
	done, names := make(chan struct{}), make(chan []string)
	go func() {
		var created []string
		for pause := 700 * time.Millisecond; ; pause += 100 * time.Millisecond { // a slow machine must not fill up
			name := fmt.Sprint("during-", len(created))
			if _, err := cluster.Run(manifest(name), "kubectl", "create", "--filename", "-"); err != nil {
				t.Error(err)
			}
			created = append(created, name)
			select {
			case <-done:
				names <- created
				return
			case <-t.Context().Done():
				return
			case <-time.After(pause):
			}
		}
	}()
	return func() {
		t.Helper()
		close(done)
		created := <-names
		for _, name := range created {
			pod{name: name}.awaitOtherContainer(t)
		}
		t.Logf("all %d pods that were created meanwhile have started", len(created))
		kubectl(t, append([]string{"delete", "pods"}, created...)...)
	}
}

// follow runs the shell block after a heading of the page on migration, with more variables.
func follow(t *testing.T, heading string, variables ...string) {
	t.Helper()
	run(t, "", "env", append(variables, "NODES=node", "sh", "-ec", stepsOf(t, "migration", heading))...)
}

func stepsOf(t *testing.T, page, heading string) string {
	t.Helper()
	steps, err := cluster.Steps("../../docs/"+page+".md", heading)
	must(t, err)
	return steps
}

// checkConfig runs steps that check a config.json, with the programs of a folder.
func checkConfig(t *testing.T, steps, programs, config string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/config.json", []byte(config), 0o644))
	return cluster.Run("", "env", "--chdir", dir, "PATH="+programs+":"+os.Getenv("PATH"), "sh", "-ec", steps)
}

func withSlot(name string) string { return podManifest(name, "limits: {rdma/ib: 1}", "") }

func TestNoPodFailsWhileTheImageIsChanged(t *testing.T) {
	startOriginal(t, newHost(t, 2))
	old := startPod(t, "old", "rdma/ib: 1")
	stop := keepCreatingPods(t, withSlot)
	follow(t, "Change the image", "IMAGE="+cluster.PluginImage)
	awaitAllocatable(t, "rdma/ib", "1k")
	stop()
	expectUntouched(t, old)
	old.restartContainer(t)

	ours := startPod(t, "ours", "rdma/ib: 1")
	follow(t, "Change the image", "IMAGE=localhost/original:test")
	awaitAllocatable(t, "rdma/ib", "63")
	ours.restartContainer(t)
}

func TestOriginalServesAgainAfterOurChartIsRemoved(t *testing.T) {
	host := newHost(t, 2)
	startOriginal(t, host)
	helmUpgrade(t, copyChart(t, host, shippedChart))
	awaitAllocatable(t, "rdma/ib", "1k")
	stop := keepCreatingPods(t, withSlot)
	follow(t, "From our chart")
	awaitAllocatable(t, "rdma/ib", "63")
	stop()
}

func TestTheManualsCheckOfTheOriginalsConfig(t *testing.T) {
	steps := stepsOf(t, "migration", "Check the config")
	const config = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 9, "selectors": {"vendors": ["15b3"], "isRdma": true}}]}`
	output, err := checkConfig(t, steps, os.Getenv("SANDBOX"), config)
	must(t, err)
	expectIn(t, output, "is valid, and offers rdma/ib")
	_, err = checkConfig(t, steps, os.Getenv("SANDBOX"), strings.Replace(config, "isRdma", "ifName", 1))
	expectIn(t, fmt.Sprint(err), `the nearest known key is "ifNames"`)
}

func TestOriginalServesAgainAfterOurKustomizationIsRemoved(t *testing.T) {
	host := newHost(t, 2)
	install(t, host, "base", "")
	awaitAllocatable(t, "rdma/ib", "1k")
	ours := startPod(t, "ours", "rdma/ib: 1")
	original := t.TempDir() + "/original.yaml"
	must(t, os.WriteFile(original, []byte(pointAt(t, host, readFile(t, "testdata/original.yaml"))), 0o644))
	stop := keepCreatingPods(t, withSlot)
	follow(t, "From kustomize", "ORIGINAL="+original)
	awaitAllocatable(t, "rdma/ib", "63")
	stop()
	ours.restartContainer(t)
}
