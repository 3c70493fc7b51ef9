package report

import (
	"fmt"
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
	// Transient marks what is normal for a moment, as during a restart of kubelet.
	Transient bool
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
	add := func(reason, message string, transient bool) {
		const longest = 1000
		message = fmt.Sprintf("%.*s", longest, strings.ToValidUTF8(message, "?"))
		h.Problems = append(h.Problems, Problem{reason, message, transient})
	}
	if s.ScanError != nil {
		add("ScanFailed", s.ScanError.Error(), false)
	}
	var served []string
	for _, p := range s.Snapshot.Pools {
		explained := false
		for _, t := range p.Troubles {
			if t.Missed {
				add(reasons[t.Cause], t.Message, t.Cause == pool.Withheld) // device files come a moment after their device
				explained = true
			}
		}
		if reason := reasons[p.Cause]; reason != "" && (p.Cause != pool.TooFewDevices || !explained) {
			add(reason, p.Config.Resource()+": "+p.Problem, false)
		}
		for _, message := range p.Undriven {
			add("RDMADriverMissing", message, true)
		}
		if !p.Retiring {
			served = append(served, fmt.Sprintf("%s: %d", p.Config.Resource(), len(p.Members)))
		}
	}
	if len(s.Config.Refusals) > 0 {
		add("ConfigRefused", "the config file is refused, and the last good config stays in force: "+brief.Join(s.Config.Refusals, "; ", 1), false)
	}
	if faults := s.Config.InForce.Faults(); len(faults) > 0 {
		add("ConfigFault", "a part of the config is skipped: "+faults[0].String(), false)
	}
	for _, lack := range lacks {
		add("NotServing", lack, true)
	}
	const shown = 8
	h.Summary = "adapters in each pool: " + brief.Join(served, ", ", shown)
	if len(served) == 0 {
		h.Summary = "no pool is configured for this node"
	}
	return h
}
