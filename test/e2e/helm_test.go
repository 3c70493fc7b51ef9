//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

const (
	release        = "k8s-rdma-shared-dp"
	releasedValues = "../contract/testdata/3488db8/values.yaml"
)

var releasedChart = os.Getenv("SANDBOX") + "/released/deployment/helm/" + release

// copyChart returns a chart with one change: /sys is the simulated one.
func copyChart(t *testing.T, host *fakehost.Host, source string) string {
	t.Helper()
	chart := t.TempDir()
	must(t, os.CopyFS(chart, os.DirFS(source)))
	path := filepath.Join(chart, "templates/daemonset.yaml")
	must(t, os.WriteFile(path, []byte(pointAt(t, host, readFile(t, path))), 0o644))
	return chart
}

func helmArgs(chart string, args ...string) []string {
	return append([]string{"upgrade", "--install", "--reset-then-reuse-values", "--namespace", "kube-system", release, chart}, args...)
}

func helmUpgrade(t *testing.T, chart string, args ...string) {
	t.Helper()
	run(t, "", "helm", helmArgs(chart, args...)...)
}

// installChart removes the release and all pods when the test ends.
func installChart(t *testing.T, chart string, args ...string) {
	t.Helper()
	helmUpgrade(t, chart, args...)
	t.Cleanup(func() {
		deletePods(t)
		run(t, "", "helm", "uninstall", "--namespace", "kube-system", release)
		awaitPluginGone(t)
	})
}

// awaitRound waits until the one plugin pod is that of the given upgrade, and ready.
func awaitRound(t *testing.T, round string) {
	t.Helper()
	awaitValue(t, "pods --namespace kube-system", ".items[*].metadata.annotations.round", round)
	pluginIdentity(t)
}

func awaitScraped(t *testing.T, series string) {
	t.Helper()
	must(t, cluster.Succeeds("sh", "-c", "busybox wget -qO- http://"+cluster.NodeIP+":9845/metrics | grep -F -x 'rdma_device_plugin_"+series+"'"))
}

func awaitHolder(t *testing.T, pod, device string) {
	t.Helper()
	awaitScraped(t, fmt.Sprintf(`container_device_info{container="main",device=%q,namespace="default",pod=%q,resource="rdma/ib"} 1`, device, pod))
}

func TestChartUpgradesWithoutLosingPods(t *testing.T) {
	chart := copyChart(t, newHost(t, 2), shippedChart)
	var pools []string
	for _, name := range []string{"ib", "b", "c", "d", "e", "f"} {
		pools = append(pools, fmt.Sprintf(`{"resourceName": %q, "rdmaHcaMax": 1000, "devices": ["ib0", "ib1"]}`, name))
	}
	installChart(t, chart, "--set", "metrics.enabled=true,metrics.podResources=true,cdi=true,podAnnotations.round=r0", "--set-json", "config.configList=["+strings.Join(pools, ",")+"]")
	awaitRound(t, "r0")
	awaitAllocatable(t, "rdma/ib", "1k")
	holder := startPod(t, "holder", "rdma/ib: 1")

	var all []time.Duration
	for i := 1; i <= 5; i++ {
		round, watch := fmt.Sprint("r", i), watchGaps(t)
		helmUpgrade(t, chart, "--set", "podAnnotations.round="+round)
		awaitRound(t, round)
		// The new instance registers once more when the old one is gone.
		name := kubectl(t, "get", "pods", "--namespace", "kube-system", "--output", "jsonpath={.items[0].metadata.name}")
		must(t, cluster.Eventually(func() error {
			if n := strings.Count(cluster.PodLog("kube-system", name), "registered with kubelet"); n < 2*len(pools) {
				return fmt.Errorf("the new instance has registered %d times", n)
			}
			return nil
		}))
		startPod(t, "after-"+round, "rdma/ib: 1")
		gaps := watch()
		expectNoGap(t, gaps)
		all = slices.AppendSeq(all, maps.Values(gaps))
		expectUntouched(t, holder)
	}
	slices.Sort(all)
	t.Logf("in five upgrades with six pools, a pool's gap was %v at the median, and from %v to %v", all[len(all)/2], all[0], all[len(all)-1])

	t.Run("a scrape names the pod that holds an adapter", func(t *testing.T) {
		awaitHolder(t, "holder", "mlx5_1")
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

func TestTheManualsUpgradeEndsWithANodeDown(t *testing.T) {
	chart := copyChart(t, newHost(t, 1), shippedChart)
	run(t, "---\n{apiVersion: v1, kind: Node, metadata: {name: down, labels: {kubernetes.io/os: linux}}}", "kubectl", "create", "--filename", "-")
	installChart(t, chart, "--set-string", "image.tag=dev,podAnnotations.round=a")
	t.Cleanup(func() {
		kubectl(t, "delete", "node/down")
		kubectl(t, "delete", "pods", "--namespace", "kube-system", "--field-selector", "spec.nodeName=down", "--force")
	})
	const live = "pods --namespace kube-system --field-selector spec.nodeName=node"
	awaitValue(t, live, ".items[*].status.containerStatuses[0].ready", "true")
	awaitValue(t, "daemonset/"+release+" --namespace kube-system", ".status.desiredNumberScheduled", "2")
	upgrade := func(values, timeout string) error {
		steps := strings.NewReplacer("deployment/helm/"+release, chart, "--set-string image.tag=2", values, "30m", timeout).Replace(stepsOf(t, "upgrades", "Upgrade"))
		_, err := cluster.Run("", "sh", "-ec", steps)
		return err
	}
	must(t, upgrade("--set podAnnotations.round=b", "3m"))
	awaitValue(t, live, ".items[*].metadata.annotations.round", "b")
	expectIn(t, fmt.Sprint(upgrade("--set image.tag=absent", "10s")), "timed out")
	awaitAllocatable(t, "rdma/ib", "1k")
}
