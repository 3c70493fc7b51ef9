package fleet

// This file turns what each node says of itself into findings.

import (
	"fmt"
	"slices"
	"strings"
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
		problems := n.problems(now)
		if anyNodeServes {
			problems = slices.DeleteFunc(problems, func(p report.Problem) bool { return n.isAboutSparePort(p, cabled) })
		}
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
				f.Message = wording.Sentences(f.Message, whomToCheck(inDoubt[f.Reason], compared))
			}
			findings = append(findings, f)
		}
	}
	return findings
}

// whomToCheck says who is to blame for a problem that some nodes of a kind have.
func whomToCheck(withProblem, compared int) string {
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
			if len(pods) > 0 && !p.IsAmong(problems) {
				problems = append(problems, p)
			}
		}
	}

	if n.hasReport() && !n.Gap.Exists() {
		return problems // the report is newer than the conditions
	}
	for _, c := range n.Conditions {
		isKnown := slices.ContainsFunc(problems, func(p report.Problem) bool { return p.Reason == c.Reason })
		if c.Status == "False" && !c.isStale(now) && !isKnown {
			fact := strings.TrimSuffix(c.Message, ". "+report.Doubt) // that sentence points to this command
			problems = append(problems, report.Problem{Reason: c.Reason, Condition: c.Type, Fact: fact})
		}
	}
	return problems
}

func (c Condition) isStale(now time.Time) bool { return now.Sub(c.Heartbeat) > staleAfter }

// problemsOfOldReport finds the problems in a report of 3488db8, which does not say who is to blame.
// It cannot tell a dead link from a spare port, so a port that is down counts only if its pool takes no pods.
func problemsOfOldReport(r report.Explanation) []report.Problem {
	problems := []report.Problem{}
	for _, warning := range r.Warnings {
		if strings.HasPrefix(warning, "the config file is refused") { // that release has no field for it
			problems = append(problems, report.Problem{Reason: pool.ConfigRefused.Meaning().Reason, Condition: report.ConfigOK, Fact: warning})
		}
	}
	for _, p := range r.Pools {
		for _, trouble := range p.DeviceProblems {
			reason := pool.Cause(trouble.Cause).Meaning().Reason
			mayBeSpare := reason == linkDown && p.TakesPods()
			problem := report.Problem{Reason: reason, InDoubt: reason == linkDown, Device: trouble.Device, Fact: trouble.Message}
			if reason != "" && !mayBeSpare && !problem.IsAmong(problems) {
				problems = append(problems, problem)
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
	hasNeverHadLink := problem.Reason == linkDown && problem.InDoubt
	if !hasNeverHadLink {
		return false
	}
	for _, p := range n.report.Pools {
		waitsForThisLink := isMember(p, problem.Device) && !p.TakesPods()
		if waitsForThisLink && cabledPools[p.Resource] {
			return false
		}
	}
	return true
}

// byReason groups the problems that have the same reason and the same blame, and keeps their order.
func byReason(problems []report.Problem) [][]report.Problem {
	type key struct {
		reason, condition string
		inDoubt           bool
	}
	return groupBy(problems, func(p report.Problem) key { return key{reason: p.Reason, condition: p.Condition, inDoubt: p.InDoubt} })
}

// findingOf joins problems that have the same reason. It gives each fix once, after its facts.
func findingOf(nodeName string, problems []report.Problem) Finding {
	const shown = 3
	var fixes, devices []string
	factsByFix := map[string][]string{}
	for _, p := range problems {
		if factsByFix[p.Fix] == nil {
			fixes = append(fixes, p.Fix)
		}
		factsByFix[p.Fix] = append(factsByFix[p.Fix], p.Fact)
		if p.Device != "" {
			devices = append(devices, p.Device)
		}
	}
	var messages []string
	for _, fix := range fixes {
		messages = append(messages, report.Problem{Fact: wording.Join(factsByFix[fix], "; ", shown), Fix: fix}.Message())
	}
	first := problems[0]
	return Finding{
		Node: nodeName, Level: Problem, Reason: first.Reason, Condition: first.Condition,
		Message: strings.Join(messages, "; "), Devices: distinct(devices), topic: first.Reason + " " + first.Condition,
	}
}
