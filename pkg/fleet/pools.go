package fleet

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// summarizePool adds up one pool over all nodes. The note names the nodes that lower the sums and have no finding, or is empty.
func summarizePool(resource string, kinds []kind, findings []Finding) (sum Pool, note string) {
	hasFinding := nodesWithFindings(findings)
	inOtherState := adaptersOf(only(findings, func(f Finding) bool { return f.Reason == stateReason }))
	sum = Pool{Resource: resource}
	var unexplained []string
	for _, k := range kinds {
		usual := k.usualWorkingAdapters(resource)
		for _, n := range k.nodes {
			own := n.poolSum(resource, usual, inOtherState[n.Name])
			sum.Nodes += own.Nodes
			sum.Serving += own.Serving
			sum.WithoutReport += own.WithoutReport
			sum.WorkingAdapters += own.WorkingAdapters
			sum.ExpectedAdapters += own.ExpectedAdapters

			isShort := own.Serving < own.Nodes || own.WorkingAdapters < own.ExpectedAdapters
			if isShort && !hasFinding[n.Name] {
				unexplained = append(unexplained, n.Name)
			}
		}
	}
	if len(unexplained) > 0 {
		note = resource + " lacks working adapters or slots on " + someOf(unexplained) + `: see "kubectl rdma explain".`
	}
	return sum, note
}

// usualWorkingAdapters returns 0 if no number is usual.
func (k kind) usualWorkingAdapters(resource string) int {
	counts := tally[int]{}
	for _, n := range k.withReports() {
		counts[len(only(n.members(resource), isWorking))]++
	}
	if usual, exists := counts.usual(); exists {
		return usual
	}
	return 0
}

// poolSum returns one node's part of the sums. inOtherState names the node's adapters whose state differs from its kind's.
func (n *node) poolSum(resource string, usualAdapters int, inOtherState []string) Pool {
	var sum Pool
	if n.hasReport() {
		sum.WorkingAdapters = len(only(n.members(resource), isWorking))
		sum.ExpectedAdapters = max(usualAdapters, sum.WorkingAdapters+n.failedAdapters(resource, inOtherState))
	}
	if n.serves(resource) {
		sum.Serving = 1
	}
	switch {
	case !n.hasReport() && (usualAdapters > 0 || n.hasPool(resource)):
		sum.Nodes, sum.WithoutReport = 1, 1
	case sum.ExpectedAdapters > 0 || n.serves(resource):
		sum.Nodes = 1
	}
	return sum
}

// failedAdapters counts the adapters that a pool lacks, or has without a working port. It leaves out spare ports.
func (n *node) failedAdapters(resource string, inOtherState []string) int {
	members := n.members(resource)
	isInGracePeriod := n.serves(resource) && !slices.ContainsFunc(members, isWorking)
	failed := map[string]bool{}
	for _, d := range members {
		shouldWork := isCabled(d) || isInGracePeriod || slices.Contains(inOtherState, d.Name)
		if shouldWork && !isWorking(d) {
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
