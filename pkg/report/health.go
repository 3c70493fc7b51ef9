package report

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The conditions of the Node. A fault in the config makes only ConfigOK False. So a controller
// that drains nodes by Healthy does not drain all of them because of a typo in the config.
const (
	Healthy  = "RDMAHealthy"
	ConfigOK = "RDMAConfigOK"
)

// EventSource is the component that the plugin's Events name.
const EventSource = "k8s-rdma-shared-dp"

// One of these sentences ends each warning on a pod.
const (
	FaultLasts    = "This is a fault of the node."
	FaultHasEnded = "This was a fault of the node."
)

// Doubt is said of the problems for which one node cannot tell who is to blame.
const Doubt = `Either this node or the config is wrong: "kubectl rdma status" compares this node with others of its kind`

// ConditionOf returns the condition that a problem makes False, or "" if it makes none False.
func ConditionOf(p pool.Problem) string {
	switch p.Blame() {
	case pool.BlameNode:
		return Healthy
	case pool.BlameConfig:
		return ConfigOK
	}
	return ""
}

// Describe returns the text of a condition, or of an Event on the Node, that has these problems.
func Describe(problems ...pool.Problem) string {
	const shown = 4
	messages := make([]string, len(problems))
	for i, p := range problems {
		messages[i] = p.Message()
	}
	text := wording.Join(messages, "; ", shown)
	if slices.ContainsFunc(problems, pool.Problem.IsInDoubt) {
		return wording.Sentences(text, Doubt)
	}
	return text
}

// Health is what the Node's conditions and the Events show.
type Health struct {
	// Problems come in order of importance.
	Problems []pool.Problem
	// Undecided tells that the node has had a fault, and that it is not known yet whether that has ended.
	Undecided bool
	// Summary tells what the node serves.
	Summary string
	// Cost tells what the faults of the node have taken from its pools.
	Cost string
	// Adapters holds the problems that the pods with an adapter should hear of.
	Adapters map[Adapter][]pool.Problem
	// ByHolder holds the problems that concern only some pods, by the ID of a holder.
	ByHolder map[string][]pool.Problem
	// ShortGrants tells that a new pod may get fewer adapters than it asks for.
	ShortGrants bool
}

// An Adapter names a device of a pool. It uses the key, since the name of a device can pass to another device.
type Adapter struct{ Resource, Key string }

// Health returns the problems that the Node's conditions show, and what they mean for pools and pods.
func (s State) Health() Health {
	const shown = 8
	h := Health{
		Problems:  slices.DeleteFunc(s.Problems(), func(p pool.Problem) bool { return !isBlamed(p) }),
		Undecided: s.Snapshot.Undecided,
		Summary:   "no pool is configured for this node",
		Adapters:  map[Adapter][]pool.Problem{},
		ByHolder:  map[string][]pool.Problem{},
	}
	var served, costs []string
	for _, p := range s.Snapshot.Pools {
		resource := p.Config.Resource()
		if !p.Retired() {
			served = append(served, fmt.Sprintf("%s: %d", resource, len(p.Members)))
		}
		if slices.ContainsFunc(problemsOf(p), isFaultOfNode) {
			costs = append(costs, costOf(p))
		}
		for _, problem := range p.DeviceProblems {
			if concernsPods(problem) {
				adapter := Adapter{Resource: resource, Key: problem.Subject}
				h.Adapters[adapter] = append(h.Adapters[adapter], problem.Problem)
			}
		}
		for _, lost := range p.LostInterfaces {
			for _, id := range lost.Holders {
				h.ByHolder[id] = append(h.ByHolder[id], lost.Problem)
			}
		}
		h.ShortGrants = h.ShortGrants || p.GivesTooFew()
	}
	h.Cost = wording.Join(costs, ", ", shown)
	if len(served) > 0 {
		h.Summary = "adapters in each pool: " + wording.Join(served, ", ", shown)
	}
	return h
}

func isFaultOfNode(p pool.Problem) bool { return p.Blame() == pool.BlameNode }

// concernsPods reports whether the pods that hold a device get an Event about its problem. They
// get one at once, also during a grace period. They get none for a problem that is normal for a moment.
func concernsPods(p pool.DeviceProblem) bool {
	stopsOnlyNewPods := p.Cause == pool.HookFailed
	return p.IsLoss() && !p.Cause.Meaning().Transient && !stopsOnlyNewPods
}

// costOf tells what is left of a pool that has a problem.
func costOf(p *pool.Pool) string {
	if p.MainProblem().Exists() {
		return p.Config.Resource() + " now has no healthy slot"
	}
	working := 0
	for _, m := range p.Members {
		if !m.Problem.Exists() {
			working++
		}
	}
	return fmt.Sprintf("%s still takes pods (working adapters: %d)", p.Config.Resource(), working)
}

// MayConcernPods reports whether [Health.ProblemsOf] or ByHolder could have something to tell to a pod that was not told before.
func (h Health) MayConcernPods() bool {
	return len(h.Adapters) > 0 || len(h.ByHolder) > 0 || h.ShortGrants
}

// ProblemsOf returns what the owner of a pod should hear about one container's grant.
func (h Health) ProblemsOf(container string, r grant.Record) []pool.Problem {
	var problems []pool.Problem
	for _, a := range r.Adapters {
		problems = append(problems, h.Adapters[Adapter{Resource: r.Resource, Key: a.Key}]...)
	}
	if r.Missing > 0 {
		problems = append(problems, pool.Problem{
			Cause:   pool.ShortGrant,
			Subject: r.Resource + " " + container,
			Fact: fmt.Sprintf("the container %s lacks %d of the adapters that it asked for from %s, "+
				"since the pool had lost adapters when the pod was admitted", container, r.Missing, r.Resource),
			Fix: "delete the pod",
		})
	}
	return problems
}
