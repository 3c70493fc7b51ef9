package fleet

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// summarizePool adds up one pool over all nodes.
func summarizePool(resource string, kinds []kind) Pool {
	sum := Pool{Resource: resource}
	for _, k := range kinds {
		counts := tally[int]{}
		for _, n := range k.withReports() {
			counts[n.workingAdapters(resource)]++
		}
		usual := 0
		if value, exists := counts.usual(); exists {
			usual = value
		}

		for _, n := range k.nodes {
			working := n.workingAdapters(resource)
			expected := 0
			if n.hasReport() {
				expected = max(usual, working+n.failedAdapters(resource))
			}
			sum.WorkingAdapters += working
			sum.ExpectedAdapters += expected

			shouldHavePool := expected > 0 || usual > 0 || !n.hasReport() && n.hasPool(resource)
			if shouldHavePool || n.serves(resource) {
				sum.Nodes++
			}
			if n.serves(resource) {
				sum.Serving++
			}
		}
	}
	return sum
}

func (n *node) workingAdapters(resource string) int { return len(only(n.members(resource), isWorking)) }

// failedAdapters counts the adapters that a pool lacks, or has without a working port. It leaves out those with no cable that have never worked.
func (n *node) failedAdapters(resource string) int {
	members := n.members(resource)
	failed := map[string]bool{}
	for _, d := range members {
		if isCabled(d) && !isWorking(d) {
			failed[d.Name] = true
		}
	}
	for _, problem := range n.pool(resource).DeviceProblems {
		stillWorks := slices.ContainsFunc(members, func(d report.Device) bool { return d.Name == problem.Device && isWorking(d) })
		if problem.Condition == report.Healthy && !stillWorks {
			failed[problem.Device] = true
		}
	}
	return len(failed)
}
