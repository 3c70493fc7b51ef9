package fabrictest

// This file has the findings about ports that have passed.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// farBelow is the part of its links' rate below which a rail's median gets a warning. Headers alone cost less than a tenth.
const farBelow = 0.7

func (j judge) warnings(others []Finding) []Finding {
	passed := j.notIn(others)
	return slices.Concat(j.lowMedian(), j.lapsesOf(passed), j.oftenSlow(passed), j.risenCounters(passed), j.knownProblems(passed))
}

// lowMedian looks for a fault that most ports share. No port is slow beside such a median.
func (j judge) lowMedian() []Finding {
	if j.medianGbps == 0 {
		return nil
	}
	var farHigher string
	switch best := fastest(j.inOrder); {
	case j.medianGbps < farBelow*j.linkGbps():
		farHigher = "the link rate of " + showRate(j.linkGbps())
	case j.medianGbps < slowBelow*best.Gbps:
		farHigher = fmt.Sprintf("the %s from %s to %s", showRate(best.Gbps), best.From.Node, best.To.Node)
	default:
		return nil
	}
	return []Finding{j.finding(Warning, fmt.Sprintf(
		"the rail's median of %s is far below %s: check PCIe, the MTU, the traffic class and the load on the nodes", showRate(j.medianGbps), farHigher))}
}

// lapsesOf names each pair of ports that has had a failed transfer, although both have passed.
func (j judge) lapsesOf(passed []*End) []Finding {
	var findings []Finding
	for _, p := range j.paths() {
		failed := only(j.onPath[p], hasFailed)
		if len(failed) > 0 && slices.Contains(passed, p.from) && slices.Contains(passed, p.to) {
			findings = append(findings, j.finding(Warning, "a transfer has failed, and later ones have worked: "+failed[0].Failure, p.from, p.to))
		}
	}
	return findings
}

// oftenSlow names each port that was slow more often than congestion explains, before it was good.
func (j judge) oftenSlow(passed []*End) []Finding {
	const often = 3
	var findings []Finding
	for _, end := range passed {
		bad := slices.Concat(j.against(side{End: end, direction: sending}), j.against(side{End: end, direction: receiving}))
		if slow := only(bad, (*Transfer).hasMovedData); len(slow) >= often && len(partnersIn(slow, end)) >= leastPartners {
			findings = append(findings, j.finding(Warning, "it has passed, but has also moved "+j.describe(slow), end))
		}
	}
	return findings
}

func (j judge) risenCounters(passed []*End) []Finding {
	var ends []*End
	var rises []string
	for _, end := range passed {
		errors := j.errors[end.Subject()]
		if slices.ContainsFunc(slices.Concat(j.transfersOf(end), j.across[end]), j.isBad) {
			errors = errors.ofLink()
		}
		if len(errors) > 0 {
			ends, rises = append(ends, end), append(rises, fmt.Sprintf("%s has %s", end.Subject(), errors))
		}
	}
	if len(ends) == 0 {
		return nil
	}
	return []Finding{j.finding(Warning, "data has moved, but error counters rose: "+wording.Join(rises, "; ", shown), ends...)}
}

func (j judge) knownProblems(passed []*End) []Finding {
	ends := only(passed, func(end *End) bool { return end.Problem != "" })
	if len(ends) == 0 {
		return nil
	}
	var problems []string
	for _, end := range ends {
		problems = append(problems, fmt.Sprintf("on %s, %s", end.Node, end.Problem))
	}
	return []Finding{j.finding(Warning, "data has moved, but the plugin reports a problem: "+wording.Join(problems, "; ", shown), ends...)}
}
