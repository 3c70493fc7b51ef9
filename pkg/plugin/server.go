package plugin

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/latest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Server offers one resource to kubelet.
type Server struct {
	kubelet  *Kubelet
	resource string
	log      *slog.Logger
	offer    latest.Value[Offer]
	restarts alarm.Alarm

	// tried is set once the first socket listens, or has failed to.
	tried                         atomic.Bool
	streams                       atomic.Int64
	byWatcher, byLegacy           atomic.Uint64
	allocations, allocationErrors atomic.Uint64

	// Run alone uses these. failures holds one of each cause since the last steady stream.
	journal  *journal.Journal
	failures []journal.Entry
}

// Status is a server's state and its counters.
type Status struct {
	Resource string
	// Registered tells that a ListAndWatch stream is live.
	Registered bool
	// Waiting tells that the server has done what it can until kubelet comes.
	Waiting                       bool
	Slots                         []slot.Range
	Registrations                 map[Route]uint64
	Allocations, AllocationErrors uint64
}

// NewServer returns a server for a resource, with its first offer.
func NewServer(k *Kubelet, resource string, offer Offer) *Server {
	log := k.log.With("resource", resource)
	s := &Server{kubelet: k, resource: resource, log: log, journal: journal.New(log), restarts: alarm.New()}
	s.offer.Set(offer)
	return s
}

// Update replaces the offer. It never blocks.
func (s *Server) Update(offer Offer) {
	old, _ := s.offer.Get()
	s.offer.Set(offer)
	if (old.Prefer == nil) != (offer.Prefer == nil) {
		s.Restart() // kubelet reads the options only when it connects
	}
}

// Withdraw empties the list, so that kubelet does not keep the capacity for five
// minutes after the stream ends. It never blocks.
func (s *Server) Withdraw() {
	offer, _ := s.offer.Get()
	offer.Slots = nil
	s.offer.Set(offer)
}

// Restart registers again, and then ends the old stream. It never blocks.
func (s *Server) Restart() { s.restarts.Ring() }

// Status is safe to call at any time.
func (s *Server) Status() Status {
	offer, _ := s.offer.Get()
	return Status{
		Resource: s.resource, Registered: s.streams.Load() > 0, Waiting: s.tried.Load(), Slots: offer.Slots,
		Registrations: map[Route]uint64{Watcher: s.byWatcher.Load(), Legacy: s.byLegacy.Load()},
		Allocations:   s.allocations.Load(), AllocationErrors: s.allocationErrors.Load(),
	}
}

// Run has one rule, until ctx ends: with no stream, register again.
//
// A stream that is still open is closed only after the next one has opened.
// From Kubernetes 1.37 that leaves no gap.
func (s *Server) Run(ctx context.Context) {
	var sockets sync.WaitGroup
	defer sockets.Wait()
	var past history
	closeOld := func() {}
	for {
		next := s.awaitTurn(ctx, &past)
		if ctx.Err() != nil {
			return
		}
		a := s.open(ctx, next.route, &sockets)
		s.tried.Store(true)
		last := s.supervise(ctx, a, next.patience, closeOld)
		if last.streamed {
			closeOld = a.close
		} else {
			a.close()
		}
		if ctx.Err() != nil {
			return
		}
		s.report(last)
		past = past.after(last)
	}
}

// awaitTurn pauses as the rules say, and returns the next step. A restart or a
// new kubelet cuts the pause short.
func (s *Server) awaitTurn(ctx context.Context, past *history) step {
	began := time.Now()
	for {
		v, changed := s.kubelet.view.Get()
		if v.socketModTime != past.last.socketModTime {
			past.failures = 0 // a new kubelet has no old stream to finish with
		}
		next := decide(*past, s.kubelet.situation(ctx, s.resource))
		select {
		case <-ctx.Done():
			return next
		case <-time.After(next.pause - time.Since(began)):
			return next
		case <-s.restarts:
			past.failures = min(past.failures, 1)
		case <-changed:
		}
	}
}

// report logs how an attempt ended, and each cause of failure only once.
func (s *Server) report(last outcome) {
	if last.steady() {
		s.failures = nil
		s.journal.Set()
	}
	if last.streamed || last.cause == restartAsked {
		s.log.Info("registering again", "cause", last.err)
	} else {
		s.reportFailure("not registered yet, and will keep trying", last.failure)
	}
}

func (s *Server) reportFailure(message string, f failure) {
	subject := fmt.Sprint("cause ", f.cause)
	if !slices.ContainsFunc(s.failures, func(e journal.Entry) bool { return e.Subject == subject }) {
		s.failures = append(s.failures, journal.Entry{Subject: subject, Level: slog.LevelWarn, Message: message, Attrs: []slog.Attr{slog.Any("cause", f.err)}})
		s.journal.Set(s.failures...)
	}
}
