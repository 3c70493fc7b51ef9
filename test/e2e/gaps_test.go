//go:build e2e

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

const kubeletLog = "/var/log/kubelet.log"

var ourResource = regexp.MustCompile(`"rdma/\w+"`)

// watchGaps waits until the plugin is ready. It returns a function that reads, from
// kubelet's own log, how long kubelet has been without each of our resources since then.
func watchGaps(t *testing.T) func() map[string]time.Duration {
	t.Helper()
	awaitReady(t)
	from := len(readFile(t, kubeletLog))
	return func() map[string]time.Duration {
		t.Helper()
		gaps, lostAt := map[string]time.Duration{}, map[string]time.Time{}
		for line := range strings.Lines(readFile(t, kubeletLog)[from:]) {
			resource := ourResource.FindString(line)
			if resource == "" {
				continue
			}
			at, err := time.Parse("0102 15:04:05.000000", line[1:21])
			switch since, lost := lostAt[resource]; {
			case err != nil:
			case strings.Contains(line, "Mark all resources Unhealthy") && !lost:
				lostAt[resource] = at
			case !strings.Contains(line, "Processed device updates") && !strings.Contains(line, "State pushed for device plugin"): // the second in 1.23
			case lost:
				gaps[resource] += at.Sub(since)
				delete(lostAt, resource)
			default:
				gaps[resource] += 0
			}
		}
		if len(lostAt) > 0 || len(gaps) == 0 {
			t.Errorf("kubelet's log shows no recovery: lost %v, listed %v", lostAt, gaps)
		}
		return gaps
	}
}

// expectNoGap holds from Kubernetes 1.37. Older kubelets make a gap by themselves.
func expectNoGap(t *testing.T, gaps map[string]time.Duration) {
	t.Helper()
	for resource, gap := range gaps {
		if gap > 0 && node.AtLeast(37) {
			t.Errorf("kubelet was without %s for %v", resource, gap)
		}
	}
}

// watchForEmptyLists returns a function that fails if kubelet has since had a list of a resource with no Healthy slot.
func watchForEmptyLists(t *testing.T, resource string) (check func()) {
	t.Helper()
	from := len(readFile(t, kubeletLog))
	return func() {
		t.Helper()
		lists := 0
		for line := range strings.Lines(readFile(t, kubeletLog)[from:]) {
			if !strings.Contains(line, `"`+resource+`"`) || !strings.Contains(line, "healthyCount=") {
				continue
			}
			if lists++; strings.Contains(line, "healthyCount=0") {
				t.Error("kubelet has had no Healthy slot:", line)
			}
		}
		if lists == 0 && node.AtLeast(34) { // 1.23 logs no counts
			t.Error("kubelet's log shows no list of", resource)
		}
	}
}
