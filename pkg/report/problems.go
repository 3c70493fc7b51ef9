package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Problems returns all that is wrong, each with a message that can stand alone.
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
	return nodeFirst(distinct(all))
}

// Blocking returns the problems with which a new instance must not take over.
func (s State) Blocking() []pool.Problem {
	return slices.DeleteFunc(s.Problems(), func(p pool.Problem) bool { return !p.Cause.Meaning().Blocks })
}

// problemsOf returns the problems of a pool, and those of the devices that the pool needs.
func problemsOf(p *pool.Pool) []pool.Problem {
	var problems []pool.Problem
	for _, problem := range p.DeviceProblems {
		if problem.Needed {
			problems = append(problems, problem.Problem)
		}
	}
	// A problem of the whole pool is left out if it has no reason and does not block.
	// Such a problem only follows from the problems of the pool's devices.
	main := p.MainProblem()
	if hasReason(main) || main.Cause.Meaning().Blocks {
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
		consequence := "the last good config stays in force"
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

// hasReason reports whether a problem shows in the Node's conditions and in Events.
func hasReason(p pool.Problem) bool { return p.Cause.Meaning().Reason != "" }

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

// nodeFirst moves the problems of the node before those of the config, and otherwise keeps the order.
func nodeFirst(problems []pool.Problem) []pool.Problem {
	var ofNode, ofConfig []pool.Problem
	for _, p := range problems {
		if ConditionOf(p) == Healthy {
			ofNode = append(ofNode, p)
		} else {
			ofConfig = append(ofConfig, p)
		}
	}
	return append(ofNode, ofConfig...)
}
