//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/internal/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/simhost"
)

const release = "k8s-rdma-shared-dp"

// copyChart returns the shipped chart with one change: /sys is the simulated one.
func copyChart(t *testing.T, host *simhost.Host) string {
	t.Helper()
	chart := t.TempDir()
	must(t, os.CopyFS(chart, os.DirFS(shippedChart)))
	path := filepath.Join(chart, "templates/daemonset.yaml")
	must(t, os.WriteFile(path, []byte(pointAt(t, host, readFile(t, path))), 0o644))
	return chart
}

func helmUpgrade(t *testing.T, chart string, args ...string) {
	t.Helper()
	run(t, "", "helm", append([]string{"upgrade", "--install", "--reuse-values", "--namespace", "kube-system", release, chart}, args...)...)
}

// awaitRound waits until the one plugin pod is that of the given upgrade, and ready.
func awaitRound(t *testing.T, round string) {
	t.Helper()
	awaitValue(t, "pods --namespace kube-system", ".items[*].metadata.annotations.round", round)
	pluginIdentity(t)
}

func TestChartUpgradesWithoutLosingPods(t *testing.T) {
	chart := copyChart(t, newHost(t, 2))
	helmUpgrade(t, chart, "--set", "metrics.enabled=true,cdi=true,podAnnotations.round=r0")
	t.Cleanup(func() {
		deletePods(t)
		run(t, "", "helm", "uninstall", "--namespace", "kube-system", release)
		awaitPluginGone(t)
	})
	awaitRound(t, "r0")
	awaitAllocatable(t, "rdma/ib", "1k")
	holder := startPod(t, "holder", "rdma/ib: 1")

	for i := 1; i <= 5; i++ {
		round, from := fmt.Sprint("r", i), len(readFile(t, kubeletLog))
		helmUpgrade(t, chart, "--set", "podAnnotations.round="+round)
		awaitRound(t, round)
		startPod(t, "after-"+round, "rdma/ib: 1")
		t.Logf("upgrade %d: kubelet was without rdma/ib for %v", i, gaps(t, readFile(t, kubeletLog)[from:]))
		expectUntouched(t, holder)
	}

	t.Run("a scrape names the pod that holds an adapter", func(t *testing.T) {
		must(t, cluster.Succeeds("sh", "-c", `busybox wget -qO- http://127.0.0.1:9845/metrics | grep -F `+
			`'rdma_device_plugin_container_device_info{container="main",device="mlx5_1",namespace="default",pod="holder",resource="rdma/ib"} 1'`))
	})

	t.Run("a config change rolls no pod", func(t *testing.T) {
		identity := pluginIdentity(t)
		helmUpgrade(t, chart, "--set-json", `config.configList=[{"resourceName": "ib", "rdmaHcaMax": 2000, "devices": ["ib0", "ib1"]}]`)
		awaitAllocatable(t, "rdma/ib", "2k")
		expect(t, "the plugin's container", pluginIdentity(t), identity)
	})

	t.Run("the old instance takes over when the new one is killed", func(t *testing.T) {
		old := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[0].metadata.name}")
		// The long minReadySeconds holds the upgrade at the point where both run. The
		// new container starts only once, so that it cannot be the one to recover.
		kubectl(t, "patch", "--namespace", "kube-system", "daemonset/"+release, "--patch", `{"spec": {"minReadySeconds": 3600, "template": {"spec": {"containers": [
			{"name": "plugin", "command": ["sh", "-c", "mkdir /run/probe/started && exec k8s-rdma-shared-dp"]}]}}}}`)
		const registered = `"registered with kubelet" resource=rdma/ib`
		registrations := func(pod string) int { return strings.Count(cluster.PodLog("kube-system", pod), registered) }
		var successor, container string
		must(t, cluster.Eventually(func() error {
			successor, container, _ = strings.Cut(kubectl(t, "get", "pods", "--namespace", "kube-system", "--field-selector", "metadata.name!="+old,
				"--output", "jsonpath={.items[*].metadata.name}{.items[*].status.containerStatuses[0].containerID}"), "containerd://")
			if container == "" || registrations(successor) == 0 {
				return errors.New("no new instance has registered")
			}
			return nil
		}))
		before := registrations(old)
		run(t, "", "ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", container)
		must(t, cluster.Eventually(func() error {
			if registrations(old) == before {
				return errors.New("the old instance has not registered again")
			}
			return nil
		}))
		startPod(t, "after-kill", "rdma/ib: 1")
		expectUntouched(t, holder)
	})
}

const kubeletLog = "/var/log/kubelet.log"

// gaps reads, from kubelet's own log, each time from losing rdma/ib to having it again.
func gaps(t *testing.T, log string) []time.Duration {
	t.Helper()
	var gaps []time.Duration
	var lost time.Time
	recoveries := 0
	for line := range strings.Lines(log) {
		if !strings.Contains(line, `"rdma/ib"`) {
			continue
		}
		at, err := time.Parse("0102 15:04:05.000000", line[1:21])
		back := strings.Contains(line, "Processed device updates") || strings.Contains(line, "State pushed for device plugin") // the second in 1.23
		if back {
			recoveries++
		}
		switch {
		case err != nil:
		case strings.Contains(line, "Mark all resources Unhealthy") && lost.IsZero():
			lost = at
		case !lost.IsZero() && back:
			gaps, lost = append(gaps, at.Sub(lost).Round(100*time.Microsecond)), time.Time{}
		}
	}
	if !lost.IsZero() || recoveries == 0 {
		t.Errorf("kubelet's log shows no recovery:\n%s", log)
	}
	return gaps
}
