package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// Health is what the Node condition shows.
type Health struct {
	// Problems come in order of importance. Without any, Summary tells what the node serves.
	Problems []Problem
	Summary  string
}

// A Problem is a way in which the node serves less, or more, than its operator meant.
type Problem struct {
	// Reason is one word, as conditions and Events have it.
	Reason, Message string
	// subject is the device or the pool, where one reason can apply to several.
	subject string
	// Transient marks what is normal for a moment, as during a restart of kubelet.
	Transient bool
}

// Continues reports whether other is the same problem in other words, as when a port goes from DOWN to INIT.
func (p Problem) Continues(other Problem) bool {
	return p.Reason == other.Reason && p.subject == other.subject
}

// reasons has no entry for a pool that is empty because this node has no such adapter.
var reasons = map[pool.Cause]string{
	pool.Lost: "AdapterLost", pool.Left: "AdapterLeftPool", pool.Withheld: "AdapterWithheld", pool.NotAnswering: "AdapterNotAnswering",
	pool.Down: "LinkDown", pool.Slow: "LinkSlow", pool.Flapping: "LinkFlapping",
	pool.Exclusive: "ExclusiveMode", pool.NoSlots: "PoolHasNoSlots", pool.TooFewDevices: "TooFewAdapters",
	pool.TooManySlots: "PoolRefused", pool.NoCDISpec: "CDISpecNotWritten", pool.NoDRA: "DRANotAvailable",
}

// Health takes what the front ends lack now.
func (s State) Health(lacks []string) Health {
	var h Health
	if s.ScanError != nil {
		h.add(Problem{Reason: "ScanFailed", Message: s.ScanError.Error()})
	}
	var served []string
	for _, p := range s.Snapshot.Pools {
		h.addPool(p)
		if !p.Retiring {
			served = append(served, fmt.Sprintf("%s: %d", p.Config.Resource(), len(p.Members)))
		}
	}
	for _, resource := range s.Snapshot.OtherAPI {
		h.add(Problem{Reason: reasons[pool.NoDRA], subject: resource, Message: resource + ": " + pool.NeedsDRA})
	}
	if len(s.Config.Refusals) > 0 {
		h.add(Problem{Reason: "ConfigRefused", Message: "the config file is refused, and the last good config stays in force: " + brief.Join(s.Config.Refusals, "; ", 1)})
	}
	if faults := s.Config.InForce.Faults(); len(faults) > 0 {
		h.add(Problem{Reason: "ConfigFault", Message: "a part of the config is skipped: " + faults[0].String()})
	}
	// A start without saved state, as after a reboot, puts a refused edit into force.
	if mistakes := s.Config.InForce.Mistakes(); len(mistakes) > 0 {
		h.add(Problem{Reason: "ConfigMistake", Message: "the config in force has a likely mistake: " + mistakes[0].String()})
	}
	for _, lack := range lacks {
		h.add(Problem{Reason: "NotServing", subject: lack, Message: lack, Transient: true})
	}
	const shown = 8
	h.Summary = "adapters in each pool: " + brief.Join(served, ", ", shown)
	if len(served) == 0 {
		h.Summary = "no pool is configured for this node"
	}
	return h
}

func (h *Health) addPool(p *pool.Pool) {
	explained := false
	for _, t := range p.Troubles {
		if t.Missed {
			// Device files come a moment after their device.
			h.add(Problem{Reason: reasons[t.Cause], subject: t.Key, Message: t.Message, Transient: t.Cause == pool.Withheld})
			explained = true
		}
	}
	if reason := reasons[p.Cause]; reason != "" && (p.Cause != pool.TooFewDevices || !explained) {
		h.add(Problem{Reason: reason, subject: p.Config.Resource(), Message: p.Config.Resource() + ": " + p.Problem})
	}
	for _, message := range p.Undriven {
		h.add(Problem{Reason: "RDMADriverMissing", subject: message, Message: message, Transient: true})
	}
}

// add leaves out what has been said, as by another pool with the same device.
func (h *Health) add(p Problem) {
	const longest = 1000
	p.Message = fmt.Sprintf("%.*s", longest, strings.ToValidUTF8(p.Message, "?"))
	if !slices.ContainsFunc(h.Problems, func(other Problem) bool { return other.Message == p.Message }) {
		h.Problems = append(h.Problems, p)
	}
}
