package pool

import (
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Snapshot is the state of all pools at one time. Nothing in it changes afterwards.
type Snapshot struct {
	Host  rdma.Host
	Pools []*Pool
	// Absent tells, for each other resource of the config, why it has no pool on this node.
	Absent []Problem
	// Problem tells why the config does not suit this binary.
	Problem Problem
	Memory  Memory
	// HookResults are those of the input.
	HookResults grant.HookResults
	// Fabric has all networks of the config.
	Fabric []rdma.Network
	// Undecided tells that the node has had a fault, and that too little is known yet to tell whether that has ended.
	Undecided bool
	// Expires is when the same input would give another result, or zero.
	Expires time.Time

	bootID string
}

// Pool returns the pool of a resource, or nil. A nil snapshot has none.
func (s *Snapshot) Pool(resource string) *Pool {
	if s == nil {
		return nil
	}
	for _, p := range s.Pools {
		if p.Config.Resource() == resource {
			return p
		}
	}
	return nil
}

// Through returns the pools that are offered through an API. A nil snapshot has none.
func (s *Snapshot) Through(api config.API) []*Pool {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Pools), func(p *Pool) bool { return !p.Through(api) })
}

// IsInAPool reports whether the host's device with this index is a member of any pool.
func (s *Snapshot) IsInAPool(index int) bool {
	return slices.ContainsFunc(s.Pools, func(p *Pool) bool { return !p.Retired() && p.Verdicts[index].In })
}

// nextDeadline returns when a wait, a flap, a failure of the hook or a lingering ID
// runs out, or when a failure becomes a lasting one. It may be zero.
func (s *Snapshot) nextDeadline(now time.Time) time.Time {
	times := []time.Time{s.nextWaitEnds(now)}
	for _, r := range s.Memory.Ports {
		times = append(times, r.ChangedAt.Add(flapWindow))
	}
	for _, h := range s.Memory.Adapters {
		times = append(times, h.Failure.lastsFrom())
	}
	times = append(times, hookFailuresEnd(s.HookResults)...)
	for _, p := range s.Pools {
		times = append(times, p.memory.Failure.lastsFrom())
		if len(p.LostInterfaces) > 0 {
			times = append(times, now.Add(holderInterval))
		}
		for _, l := range p.lingering {
			times = append(times, l.until)
		}
	}
	return firstAfter(now, times)
}

// nextWaitEnds returns when a grace period or another wait of a pool runs out, or zero.
func (s *Snapshot) nextWaitEnds(now time.Time) time.Time {
	var times []time.Time
	for _, p := range s.Pools {
		times = append(times, p.deadlines...)
	}
	return firstAfter(now, times)
}

// firstAfter returns the earliest of the times that is after now, or zero.
func firstAfter(now time.Time, times []time.Time) time.Time {
	future := slices.DeleteFunc(times, func(t time.Time) bool { return !t.After(now) })
	if len(future) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(future, time.Time.Compare)
}
