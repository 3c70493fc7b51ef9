package deviceplugin

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Status is a server's state and its counters.
type Status struct {
	// Registered tells that a ListAndWatch stream is live.
	Registered bool
	// HasTriedToListen tells that the server has tried to make its first socket. The next step is up to kubelet.
	HasTriedToListen              bool
	Slots                         []slot.Range
	Registrations                 map[Route]uint64
	Allocations, AllocationErrors uint64
	StartRefusals                 map[pool.Cause]uint64
}

// history tells whether kubelet has ever taken the pool from this instance. Only that shows that its flags are right.
func (s Status) history() pool.History {
	if s.Registrations[Watcher]+s.Registrations[Legacy] > 0 {
		return pool.Had
	}
	return pool.NeverHad
}

func (s *server) status() Status {
	p, _ := s.pool.Get()
	refusals := map[pool.Cause]uint64{}
	for cause, count := range s.startRefusals {
		refusals[cause] = count.Load()
	}
	return Status{
		Registered:       s.streams.Load() > 0,
		HasTriedToListen: s.hasTriedToListen.Load(),
		Slots:            p.Slots,
		Registrations:    map[Route]uint64{Watcher: s.byWatcher.Load(), Legacy: s.byLegacy.Load()},
		Allocations:      s.allocations.Load(),
		AllocationErrors: s.allocationErrors.Load(),
		StartRefusals:    refusals,
	}
}

func (s *server) countRegistration(route Route) {
	if route == Watcher {
		s.byWatcher.Add(1)
	} else {
		s.byLegacy.Add(1)
	}
	s.Log.Info("registered with kubelet", "route", route)
}
