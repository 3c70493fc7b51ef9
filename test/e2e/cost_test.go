//go:build e2e && measure

package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestIdlePodCost prints the CPU of the whole pod: the plugin, and its runtime
// shim with every runc and probe that the shim has waited for.
func TestIdlePodCost(t *testing.T) {
	const (
		period         = 4 * time.Minute // two of the longest probe period
		ticksPerSecond = 100
	)
	installChart(t, copyChart(t, newHost(t, 8), shippedChart), "--set", "reportToNode=true")
	pluginIdentity(t)
	stat := func(pid string) []string {
		data, err := os.ReadFile("/proc/" + pid + "/stat")
		must(t, err)
		return strings.Fields(string(data))
	}
	plugin := strings.Fields(run(t, "", "busybox", "pidof", "k8s-rdma-shared-dp"))
	ticks := func(pid string) (sum int) {
		for _, field := range stat(pid)[13:17] { // utime, stime, cutime and cstime
			n, err := strconv.Atoi(field)
			must(t, err)
			sum += n
		}
		return sum
	}
	pid := plugin[len(plugin)-1]
	shim := stat(pid)[3]
	time.Sleep(10 * time.Second)
	own, probes := ticks(pid), ticks(shim)
	time.Sleep(period)
	millicores := func(ticks int) float64 { return 1000 * float64(ticks) / ticksPerSecond / period.Seconds() }
	own, probes = ticks(pid)-own, ticks(shim)-probes
	t.Logf("the idle pod uses %.2f millicores: %.2f for the plugin, and %.2f for its probes and shim", millicores(own+probes), millicores(own), millicores(probes))
}

// TestTimeOfAThousandTestPods prints how long "kubectl rdma test" takes to create its pods and to delete them again.
func TestTimeOfAThousandTestPods(t *testing.T) {
	const nodes = 1000
	addIdleNodes(t, nodes)
	began := time.Now()
	kubectlRDMA(t, "test --pool idle --start-timeout 1s", 2, "Sending traffic between 1000 nodes")
	whole := time.Since(began)
	expectNoTestPod(t)
	t.Logf("%d pods were created, looked at and deleted in %.1f s", nodes, whole.Seconds())
}
