package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Problems returns each problem that has a blame or that blocks a take-over, with a message that can stand alone.
// The faults of the node come before those of the config.
func (s State) Problems() []pool.Problem {
	var all []pool.Problem
	if s.ScanError != nil {
		all = append(all, pool.Problem{Cause: pool.ScanFailed, Fact: s.ScanError.Error()})
	}
	for _, p := range s.Snapshot.Pools {
		all = append(all, problemsOf(p)...)
	}
	for _, absent := range s.Snapshot.Absent {
		all = append(all, withPoolName(absent))
	}
	all = append(all, configProblems(s.Config)...)
	if s.Snapshot.Problem.Exists() {
		all = append(all, s.Snapshot.Problem)
	}
	all = append(all, s.FrontEnds...)
	all = slices.DeleteFunc(all, func(p pool.Problem) bool { return !isBlamed(p) && !p.Cause.Meaning().Blocks })
	slices.SortStableFunc(all, byImportance)
	return distinct(all)
}

// Blocking returns the problems with which a new instance must not take over.
func (s State) Blocking() []pool.Problem {
	return slices.DeleteFunc(s.Problems(), func(p pool.Problem) bool { return !p.Cause.Meaning().Blocks })
}

// problemsOf returns the problems of a pool and of its devices.
func problemsOf(p *pool.Pool) []pool.Problem {
	var problems []pool.Problem
	for _, problem := range p.DeviceProblems {
		problems = append(problems, problem.Problem)
	}
	if main := p.MainProblem(); main.Exists() {
		problems = append(problems, withPoolName(main))
	}
	for _, api := range p.APIs[1:] {
		if problem := p.Problem(api); problem.Cause.Meaning().Blocks {
			problems = append(problems, withPoolName(problem))
		}
	}
	return append(problems, p.OtherProblems...)
}

func configProblems(status config.Status) []pool.Problem {
	var problems []pool.Problem
	if len(status.Refusals) > 0 {
		consequence := "the last good config stays in use"
		if status.InForce.Config == nil {
			consequence = "no pool is offered"
		}
		why := wording.Join(status.Refusals, "; ", 1)
		fact := fmt.Sprintf("the config file is refused, and %s: %s", consequence, why)
		problems = append(problems, pool.Problem{Cause: pool.ConfigRefused, Fact: fact})
	}
	if faults := status.InForce.Faults(); len(faults) > 0 {
		fact := "a part of the config is skipped: " + faults[0].String()
		problems = append(problems, pool.Problem{Cause: pool.ConfigFault, Fact: fact})
	}
	return problems
}

// isBlamed reports whether a problem shows in the Node's conditions and in its Events.
func isBlamed(p pool.Problem) bool { return p.Blame() != pool.BlameNobody }

// withPoolName puts a pool's name before its problem.
func withPoolName(p pool.Problem) pool.Problem {
	p.Fact = p.Subject + ": " + p.Fact
	return p
}

// distinct keeps only the first problem with each message. Two pools with the same device give the same message.
// It also makes each text fit for the API server, which takes only UTF-8.
func distinct(problems []pool.Problem) []pool.Problem {
	var kept []pool.Problem
	said := map[string]bool{}
	for _, p := range problems {
		p.Fact, p.Fix = shortAndValid(p.Fact), shortAndValid(p.Fix)
		if !said[p.Message()] {
			said[p.Message()] = true
			kept = append(kept, p)
		}
	}
	return kept
}

func shortAndValid(text string) string {
	const longest = 1000
	return fmt.Sprintf("%.*s", longest, strings.ToValidUTF8(text, "?"))
}

// byImportance puts the problems of the node before those of the config.
// Of the latter, an edit that has emptied a pool comes first, since the others may only follow from it.
func byImportance(a, b pool.Problem) int {
	rank := func(p pool.Problem) int {
		if p.Cause == pool.Emptied {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(a.Blame(), b.Blame()), cmp.Compare(rank(a), rank(b)))
}
