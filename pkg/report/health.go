package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Problems returns all that is wrong, with whole sentences as messages. Faults of the node come before those of the config.
func (s State) Problems() []pool.Problem {
	var all problems
	if s.ScanError != nil {
		all.add(pool.Problem{Cause: pool.ScanFailed, Message: s.ScanError.Error()})
	}
	for _, p := range s.Snapshot.Pools {
		all.addPool(p)
	}
	for _, absent := range s.Snapshot.Absent {
		all.add(named(absent))
	}
	if len(s.Config.Refusals) > 0 {
		all.add(pool.Problem{Cause: pool.ConfigRefused, Message: refusal(s.Config) + wording.Join(s.Config.Refusals, "; ", 1)})
	}
	if faults := s.Config.InForce.Faults(); len(faults) > 0 {
		all.add(pool.Problem{Cause: pool.ConfigFault, Message: "a part of the config is skipped: " + faults[0].String()})
	}
	if s.Snapshot.Problem.Cause != "" {
		all.add(s.Snapshot.Problem)
	}
	for _, p := range s.FrontEnds {
		all.add(p)
	}
	return append(all.ofNode, all.ofConfig...)
}

// refusal starts a sentence about why the config file is not in force.
func refusal(status config.Status) string {
	if status.InForce.Config == nil {
		return "the config file is refused, and no pool is offered: "
	}
	return "the config file is refused, and the last good config stays in force: "
}

// Blockers returns the problems with which a new instance must not take over.
func (s State) Blockers() []pool.Problem {
	return slices.DeleteFunc(s.Problems(), func(p pool.Problem) bool { return !p.Cause.Meaning().Blocks })
}

// The conditions of the Node. A controller can drain by the first, and never drains the fleet for a typo.
const (
	Healthy  = "RDMAHealthy"
	ConfigOK = "RDMAConfigOK"
)

// ConditionOf returns the condition that a problem makes False.
func ConditionOf(p pool.Problem) string {
	if p.Cause.Meaning().OfConfig {
		return ConfigOK
	}
	return Healthy
}

// Health is what the Node's conditions and the Events show.
type Health struct {
	// Problems come in order of importance. Without any, Summary tells what the node serves.
	Problems []pool.Problem
	Summary  string
	// Cost tells what the faults of the node have taken from its pools.
	Cost string
	// Adapters holds the problems that the pods with an adapter should hear of.
	Adapters map[Adapter][]pool.Problem
	// ShortGrants tells that a new pod may get fewer adapters than it asks for.
	ShortGrants bool
}

// An Adapter is a device of a pool, by its name.
type Adapter struct{ Resource, Device string }

// A Holder is a container with one of its adapters.
type Holder struct {
	Adapter
	Pod       Pod
	Container string
	// Lacks counts the adapters that the container asked for from this pool, and did not get.
	Lacks int
}

// ProblemsOf returns what the owner of a pod should hear about one of its adapters.
func (h Health) ProblemsOf(holder Holder) []pool.Problem {
	problems := slices.Clone(h.Adapters[holder.Adapter])
	if holder.Lacks > 0 {
		problems = append(problems, pool.Problem{Cause: pool.ShortGrant, Subject: holder.Resource, Message: fmt.Sprintf(
			"the container %s lacks %d of the adapters that it asked for from %s, since the pool had lost adapters when the pod was admitted: delete the pod",
			holder.Container, holder.Lacks, holder.Resource)})
	}
	return problems
}

// A Pod names one. Its UID may be unknown.
type Pod struct{ Namespace, Name, UID string }

// Health returns the problems that have a reason.
func (s State) Health() Health {
	const shown = 8
	h := Health{
		Problems: slices.DeleteFunc(s.Problems(), func(p pool.Problem) bool { return p.Cause.Meaning().Reason == "" }),
		Summary:  "no pool is configured for this node",
	}
	h.Adapters = map[Adapter][]pool.Problem{}
	var served, costs []string
	for _, p := range s.Snapshot.Pools {
		resource := p.Config.Resource()
		if !p.Retired() {
			served = append(served, fmt.Sprintf("%s: %d", resource, len(p.Members)))
		}
		h.ShortGrants = h.ShortGrants || p.GivesTooFew()
		for _, t := range p.Troubles {
			if meaning := t.Cause.Meaning(); t.Needed && meaning.Reason != "" && !meaning.Transient {
				h.Adapters[Adapter{resource, t.Device}] = append(h.Adapters[Adapter{resource, t.Device}], t.Problem)
			}
		}
		var own problems
		if own.addPool(p); slices.ContainsFunc(own.ofNode, func(p pool.Problem) bool { return p.Cause.Meaning().Reason != "" }) {
			costs = append(costs, costOf(p))
		}
	}
	h.Cost = wording.Join(costs, ", ", shown)
	if len(served) > 0 {
		h.Summary = "adapters in each pool: " + wording.Join(served, ", ", shown)
	}
	return h
}

func costOf(p *pool.Pool) string {
	if p.MainProblem().Cause != "" {
		return p.Config.Resource() + " now has no healthy slot"
	}
	working := 0
	for _, m := range p.Members {
		if m.Problem.Cause == "" {
			working++
		}
	}
	return fmt.Sprintf("%s still takes pods (working adapters: %d)", p.Config.Resource(), working)
}

type problems struct {
	ofNode, ofConfig []pool.Problem
	said             map[string]bool
}

func (all *problems) addPool(p *pool.Pool) {
	for _, t := range p.Troubles {
		if t.Needed {
			all.add(t.Problem)
		}
	}
	if main := p.MainProblem(); main.Cause.Meaning().Reason != "" || main.Cause.Meaning().Blocks {
		all.add(named(main))
	}
	for _, api := range p.APIs[1:] {
		if problem := p.Problem(api); problem.Cause.Meaning().Blocks {
			all.add(named(problem))
		}
	}
	for _, problem := range p.Notices {
		all.add(problem)
	}
}

// add leaves out what has been said, as by another pool with the same device.
func (all *problems) add(p pool.Problem) {
	const longest = 1000
	p.Message = fmt.Sprintf("%.*s", longest, strings.ToValidUTF8(p.Message, "?"))
	if all.said == nil {
		all.said = map[string]bool{}
	}
	switch {
	case all.said[p.Message]:
	case p.Cause.Meaning().OfConfig:
		all.ofConfig = append(all.ofConfig, p)
	default:
		all.ofNode = append(all.ofNode, p)
	}
	all.said[p.Message] = true
}

// named puts a pool's name before its problem.
func named(p pool.Problem) pool.Problem {
	p.Message = p.Subject + ": " + p.Message
	return p
}
