package fleet

// This file turns what each node says of itself into findings.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// staleAfter is the age at which a condition no longer counts. The plugin renews its heartbeat within 5 minutes.
const staleAfter = 10 * time.Minute

var linkDown = pool.Down.Meaning().Reason

// problems returns a finding for each reason on each node.
// If no node of the fleet serves a pool, ports without a cable are not taken to be spare.
func (k kind) problems(now time.Time, anyNodeServes bool) []Finding {
	cabled := k.cabledPools()
	problemsOf := make(map[*node][]report.Problem, len(k.nodes))
	inDoubt := map[string]int{} // counts nodes, by reason
	for _, n := range k.nodes {
		problems := only(n.problems(now), func(p report.Problem) bool { return !anyNodeServes || !n.isAboutSparePort(p, cabled) })
		problemsOf[n] = problems
		for _, group := range byReason(problems) {
			if group[0].InDoubt {
				inDoubt[group[0].Reason]++
			}
		}
	}

	var findings []Finding
	compared := len(k.withReports())
	for _, n := range k.nodes {
		for _, group := range byReason(problemsOf[n]) {
			f := n.withHolders(findingOf(n.Name, group), group)
			if group[0].InDoubt && compared >= leastToCompare {
				f.Message = wording.Sentences(f.Message, settleDoubt(inDoubt[f.Reason], compared))
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// settleDoubt says who is to blame for a problem that some nodes of a kind have.
func settleDoubt(withProblem, compared int) string {
	if 2*withProblem < compared {
		return fmt.Sprintf("%d of the %d nodes of its kind do not have this problem, so check the node", compared-withProblem, compared)
	}
	return fmt.Sprintf("%d of the %d nodes of its kind have this problem, so check the config and the fabric", withProblem, compared)
}

// problems returns those of the node and of its running pods.
func (n *node) problems(now time.Time) []report.Problem {
	problems := slices.Clone(n.report.Problems)
	for _, h := range n.report.Holders {
		pods, _ := n.podsOf(h)
		for _, p := range h.Problems {
			if len(pods) > 0 && !hasFact(problems, p.Fact) {
				problems = append(problems, p)
			}
		}
	}

	// A current report has all that the conditions say, and is newer.
	isReportComplete := n.report.Version > 0 && !n.Gap.Exists()
	for _, c := range n.Conditions {
		isKnown := slices.ContainsFunc(problems, func(p report.Problem) bool { return p.Reason == c.Reason })
		if c.Status == "False" && !c.isStale(now) && !isReportComplete && !isKnown {
			problems = append(problems, report.Problem{Reason: c.Reason, Condition: c.Type, Fact: c.Message})
		}
	}
	return problems
}

func (c Condition) isStale(now time.Time) bool { return now.Sub(c.Heartbeat) > staleAfter }

func hasFact(problems []report.Problem, fact string) bool {
	return slices.ContainsFunc(problems, func(p report.Problem) bool { return p.Fact == fact })
}

// problemsOfOldReport finds the problems in a report of 3488db8, which does not say who is to blame.
// It cannot tell a dead link from a spare port, so a port that is down counts only if its pool takes no pods.
func problemsOfOldReport(r report.Explanation) []report.Problem {
	problems := []report.Problem{}
	for _, p := range r.Pools {
		for _, trouble := range p.DeviceProblems {
			reason := pool.Cause(trouble.Cause).Meaning().Reason
			mayBeSpare := reason == linkDown && TakesPods(p)
			if reason != "" && !mayBeSpare && !hasFact(problems, trouble.Message) {
				problems = append(problems, report.Problem{Reason: reason, InDoubt: reason == linkDown, Device: trouble.Device, Fact: trouble.Message})
			}
		}
		if reason := pool.Cause(p.Cause).Meaning().Reason; reason != "" {
			problems = append(problems, report.Problem{Reason: reason, Fact: p.Resource + ": " + p.Problem})
		}
	}
	return problems
}

// cabledPools returns the pools that have a cabled adapter on some node of the kind.
func (k kind) cabledPools() map[string]bool {
	cabled := map[string]bool{}
	for _, n := range k.nodes {
		for _, p := range n.report.Pools {
			cabled[p.Resource] = cabled[p.Resource] || slices.ContainsFunc(n.members(p.Resource), isCabled)
		}
	}
	return cabled
}

// isAboutSparePort reports whether a problem only says that a pool lacks a link which no node of the kind has.
// The default config does that for the unused Ethernet port of an InfiniBand node.
func (n *node) isAboutSparePort(problem report.Problem, cabledPools map[string]bool) bool {
	isNeededBy := func(p report.Pool) bool {
		return isMember(p, problem.Device) && !TakesPods(p) && cabledPools[p.Resource]
	}
	return problem.Reason == linkDown && problem.InDoubt && !slices.ContainsFunc(n.report.Pools, isNeededBy)
}

// byReason groups the problems that have the same reason and the same blame, and keeps their order.
func byReason(problems []report.Problem) [][]report.Problem {
	var groups [][]report.Problem
	for _, p := range problems {
		i := slices.IndexFunc(groups, func(group []report.Problem) bool {
			return group[0].Reason == p.Reason && group[0].Condition == p.Condition && group[0].InDoubt == p.InDoubt
		})
		if i < 0 {
			groups = append(groups, []report.Problem{p})
		} else {
			groups[i] = append(groups[i], p)
		}
	}
	return groups
}

// findingOf joins problems that have the same reason. It gives a fix once, after the last fact that has it.
func findingOf(nodeName string, problems []report.Problem) Finding {
	const shown = 3
	first := problems[0]
	f := Finding{Node: nodeName, Level: Problem, Reason: first.Reason, Condition: first.Condition, topic: first.Reason + " " + first.Condition}
	var messages []string
	for i, p := range problems {
		isLastShown := i == min(shown, len(problems))-1
		nextHasSameFix := i+1 < len(problems) && problems[i+1].Fix == p.Fix
		if nextHasSameFix && !isLastShown {
			p.Fix = ""
		}
		messages = append(messages, Describe(p))
		if p.Device != "" {
			f.Devices = append(f.Devices, p.Device)
		}
	}
	f.Devices = distinct(f.Devices)
	f.Message = wording.Join(messages, "; ", shown)
	return f
}

// Describe gives a problem's fact and its fix.
func Describe(p report.Problem) string { return pool.Problem{Fact: p.Fact, Fix: p.Fix}.Message() }

// unknowns returns a finding for each node whose own plugin has not told how it is.
func (k kind) unknowns(now time.Time) []Finding {
	var findings []Finding
	for _, n := range k.nodes {
		if n.hasReport() && !n.Gap.Exists() {
			continue
		}
		gap := cmp.Or(n.Gap, Gap{Cause: "no pod of the plugin was found"})
		message, told := gap.String(), n.describeConditions(now)
		if told != "" {
			message = wording.Sentences(message, told)
		}
		findings = append(findings, Finding{Node: n.Name, Level: Unknown, Message: message, topic: gap.Cause + told})
	}
	return findings
}

// describeConditions tells what the Node says of its health, unless a problem does.
func (n *node) describeConditions(now time.Time) string {
	for _, c := range n.Conditions {
		switch {
		case c.Type != report.Healthy:
		case c.isStale(now):
			return "The Node's condition " + c.Type + " is out of date"
		case c.Status != "False":
			return "The Node's condition " + c.Type + " is " + c.Status
		}
	}
	return ""
}
