package fabrictest

// This file says what the evidence of one rail means, and words.go says it in sentences.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A judge makes the findings of one rail.
type judge struct {
	*evidence
	test   *Test
	rails  []*evidence
	errors map[Subject]Counters
}

func (j judge) findings() []Finding {
	if j.isSpare() {
		return nil
	}
	findings := slices.Concat(j.unusablePorts(), j.wrongRails(), j.portsAtFault(), j.cutOffGroups(), j.badPaths(), j.badCrossings())
	findings = append(findings, j.unsteadyPorts(findings)...)
	findings = append(findings, j.lonePorts(findings)...)
	findings = append(findings, j.untestedPorts(findings)...)
	return slices.Concat(findings, j.lackingNodes(), j.warnings(findings))
}

func (j judge) finding(verdict Verdict, message string, ends ...*End) Finding {
	f := Finding{Verdict: verdict, Rail: new(j.number), Subjects: []Subject{}, Message: message}
	for _, end := range ends {
		f.Subjects = append(f.Subjects, end.Subject())
	}
	return f
}

// notIn returns the ports of the ring that none of the findings names.
func (j judge) notIn(findings []Finding) []*End {
	isNamed := map[Subject]bool{}
	for _, f := range findings {
		for _, s := range f.Subjects {
			isNamed[s] = true
		}
	}
	return only(j.ring, func(end *End) bool { return !isNamed[end.Subject()] })
}

// unusablePorts fails a port without a link, if it is known that the port should have one.
func (j judge) unusablePorts() []Finding {
	active := len(only(j.ends, func(end *End) bool { return end.State == rdma.Active }))
	var findings []Finding
	for _, end := range j.ends {
		if end.Unusable == "" || j.test.isLost(end) {
			continue
		}
		verdict := Untested
		shouldHaveLink := end.History == HasFault || active >= len(j.ends)-active
		if end.State != rdma.Active && shouldHaveLink {
			verdict = Failed
		}
		findings = append(findings, j.finding(verdict, end.Unusable, end))
	}
	return findings
}

func (j judge) isOnWrongRail(g *group) bool { return j.isCutOff(g) && j.railReachedBy(g) != nil }

func (j judge) wrongRails() []Finding {
	var findings []Finding
	for _, g := range only(j.groups, j.isOnWrongRail) {
		message := fmt.Sprintf("it reaches rail %d, and not its own: check whether its cable is in the wrong switch", j.railReachedBy(g).number)
		for _, end := range g.ends {
			findings = append(findings, j.finding(Failed, message, end))
		}
	}
	return findings
}

func (j judge) portsAtFault() []Finding {
	var findings []Finding
	for _, end := range j.ring {
		sides := only([]side{{End: end, direction: sending}, {End: end, direction: receiving}}, j.isAtFault)
		if len(sides) == 0 || j.isOnWrongRail(j.groupOf[end]) {
			continue
		}
		verdict := Slow
		var bad []*Transfer
		for _, s := range sides {
			bad = append(bad, j.against(s)...)
			if j.bestGbps(s) == 0 {
				verdict = Failed
			}
		}
		findings = append(findings, j.finding(verdict, j.withErrors(j.describeFault(sides, bad), end), end))
	}
	return findings
}

// cutOffGroups names each group whose ports work with each other, and not with the main
// group. If no group has most of the ports, the largest can be the one that is cut off, and is named too.
func (j judge) cutOffGroups() []Finding {
	var findings []Finding
	groups := j.joined()
	for i, g := range groups {
		isMain := i == 0 && (len(groups) == 1 || j.hasClearMainGroup())
		if isMain || j.isOnWrongRail(g) {
			continue
		}
		other := groups[0]
		if i == 0 {
			other = groups[1]
		}
		transfers := only(j.between(g, other), j.hasProvenEnds)
		if bad := only(transfers, j.isBad); len(bad) > 0 {
			findings = append(findings, j.finding(Path, j.describeCutOff(other, bad), g.ends...))
		} else {
			message := "they work with each other, but were not tested with the rail's other ports: " + whyUntested(transfers)
			findings = append(findings, j.finding(Untested, message, g.ends...))
		}
	}
	return findings
}

// badPaths names each path within a group that stays bad, although neither of its ends is at fault or fails now and then.
func (j judge) badPaths() []Finding {
	var findings []Finding
	for _, p := range j.paths() {
		if j.groupOf[p.from] == j.groupOf[p.to] && j.isUnexplained(p) && !j.failsNowAndThen(p.from) && !j.failsNowAndThen(p.to) {
			findings = append(findings, j.finding(Path, j.withErrors(j.describePath(p), p.from, p.to), p.from, p.to))
		}
	}
	return findings
}

// unsteadyPorts does not blame them, since one dead link among many between the switches looks the same.
func (j judge) unsteadyPorts(others []Finding) []Finding {
	var findings []Finding
	for _, end := range only(j.notIn(others), j.failsNowAndThen) {
		findings = append(findings, j.finding(Path, j.withErrors(j.describeLapses(end), end), end))
	}
	return findings
}

// lonePorts names the ports that had no good transfer, and too few good partners to be blamed.
func (j judge) lonePorts(others []Finding) []Finding {
	var ends []*End
	var bad []*Transfer
	for _, end := range j.notIn(others) {
		unexplained := only(j.transfersOf(end), func(t *Transfer) bool { return j.isBad(t) && j.isUnexplained(t.path()) })
		if j.groupOf[end].isAlone() && len(unexplained) > 0 {
			// A transfer between two of these ports counts once.
			bad = append(bad, only(unexplained, func(t *Transfer) bool { return !slices.Contains(ends, t.partnerOf(end)) })...)
			ends = append(ends, end)
		}
	}
	if len(ends) == 0 {
		return nil
	}
	return []Finding{j.finding(Path, j.withErrors(j.describeLonePorts(bad), ends...), ends...)}
}

// badCrossings has one finding for each other rail to which transfers stay bad, or could not be tested.
func (j judge) badCrossings() []Finding {
	var findings []Finding
	for _, other := range j.rails {
		var tried, bad, untested []*Transfer
		for _, end := range only(j.ring, j.isSound) {
			transfers := j.across[end]
			if len(transfers) == 0 || transfers[len(transfers)-1].To.rail != other.rail {
				continue
			}
			last := transfers[len(transfers)-1]
			tried = append(tried, last)
			if isUntested(last) {
				untested = append(untested, last)
			} else if isBadCrossing(last, j.rails) {
				bad = append(bad, last)
			}
		}
		if len(bad) > 0 {
			findings = append(findings, j.finding(Path, j.describeCrossings(bad, len(tried)), endsOf(bad)...))
		}
		if len(untested) > 0 {
			message := fmt.Sprintf("the way to rail %d was not tested: %s", other.number, whyUntested(untested))
			findings = append(findings, j.finding(Untested, message, endsOf(untested)...))
		}
	}
	return findings
}

func endsOf(transfers []*Transfer) []*End {
	var ends []*End
	for _, t := range transfers {
		ends = append(ends, only([]*End{t.From, t.To}, func(end *End) bool { return !slices.Contains(ends, end) })...)
	}
	return ends
}

// untestedPorts names the remaining ports that have not been good in both directions.
func (j judge) untestedPorts(others []Finding) []Finding {
	var findings []Finding
	for _, end := range j.notIn(others) {
		if len(j.ring) == 1 {
			findings = append(findings, j.finding(Untested, "no other node has a working port on its rail", end))
		} else if !j.isProvenBothWays(end) {
			findings = append(findings, j.finding(Untested, whyUntested(j.transfersOf(end)), end))
		}
	}
	return findings
}

func (j judge) lackingNodes() []Finding {
	var findings []Finding
	for _, node := range j.lacking {
		if j.test.lost[node] == "" {
			f := untestedNode(node, fmt.Sprintf("its pod has no port on rail %d, and most nodes like it have one", j.number))
			f.Rail = new(j.number)
			findings = append(findings, f)
		}
	}
	return findings
}
