package plugin

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

const (
	// minDelay lets kubelet finish with the last stream. It keeps one client per
	// resource, and would drop a new one that came before it had dropped the old.
	minDelay = 5 * time.Millisecond
	maxDelay = 5 * time.Second
	// A stream that lasts for steadyStream resets the backoff.
	steadyStream = 100 * time.Millisecond
	// watcherTick outlasts the second in which kubelet acts on a change in plugins_registry.
	watcherTick = 1500 * time.Millisecond
)

// A Server offers one resource to kubelet.
type Server struct {
	kubelet  *Kubelet
	resource string
	log      *slog.Logger
	offer    latest[Offer]
	restarts alarm.Alarm

	streams                       atomic.Int64
	byWatcher, byLegacy           atomic.Uint64
	allocations, allocationErrors atomic.Uint64

	// Run alone uses these.
	delay time.Duration
	// unwatched tells that kubelet has ignored plugins_registry.
	unwatched bool
	// said holds the failures that were logged since the last steady stream.
	said map[string]bool
}

// Status is a server's state and its counters.
type Status struct {
	Resource string
	// Registered tells that a ListAndWatch stream is live.
	Registered                    bool
	Slots                         []slot.Range
	Registrations                 map[Route]uint64
	Allocations, AllocationErrors uint64
}

// NewServer returns a server for a resource, with its first offer.
func NewServer(k *Kubelet, resource string, offer Offer) *Server {
	s := &Server{
		kubelet: k, resource: resource, log: k.log.With("resource", resource),
		restarts: alarm.New(), said: map[string]bool{},
	}
	s.offer.set(offer)
	return s
}

// Update replaces the offer. It never blocks.
func (s *Server) Update(offer Offer) {
	old, _ := s.offer.get()
	s.offer.set(offer)
	if (old.Prefer == nil) != (offer.Prefer == nil) {
		s.Restart() // kubelet reads the options only when it connects
	}
}

// Restart ends the stream and registers again. It never blocks.
func (s *Server) Restart() { s.restarts.Ring() }

// Status is safe to call at any time.
func (s *Server) Status() Status {
	offer, _ := s.offer.get()
	return Status{
		Resource: s.resource, Registered: s.streams.Load() > 0, Slots: offer.Slots,
		Registrations: map[Route]uint64{Watcher: s.byWatcher.Load(), Legacy: s.byLegacy.Load()},
		Allocations:   s.allocations.Load(), AllocationErrors: s.allocationErrors.Load(),
	}
}

// Run has one rule, until ctx ends: with no stream, register again.
func (s *Server) Run(ctx context.Context) {
	var last outcome
	for ctx.Err() == nil {
		before, _ := s.kubelet.view.get()
		last = s.attempt(ctx, s.nextRoute(ctx, last))
		if ctx.Err() == nil {
			s.note(last)
			s.pause(ctx, last, before)
		}
	}
}

func (s *Server) nextRoute(ctx context.Context, last outcome) Route {
	if s.kubelet.route != Auto {
		return s.kubelet.route
	}
	if _, err := os.Stat(s.kubelet.registry); err != nil {
		return Legacy
	}
	if s.inAHurry(last) && s.kubelet.answers(ctx) {
		return Legacy
	}
	return Watcher
}

// inAHurry tells when Register is the better route. The watcher takes up to a
// second, and a pod that reaches kubelet in a gap fails for good.
func (s *Server) inAHurry(last outcome) bool {
	switch {
	case last.streamed() || last.route == Watcher:
		return true
	case last.route == Legacy:
		// kubelet drops whoever is connecting when it sees our old watcher socket gone.
		return s.delay < steadyStream
	}
	// At start beside another instance, whose exit will end our stream: giving up
	// a watcher socket then would make a second gap.
	v, _ := s.kubelet.view.get()
	return v.shared[resourceHash(s.resource)]
}

// note logs how an attempt ended, and each kind of failure only once.
func (s *Server) note(last outcome) {
	if last.route == Watcher {
		s.unwatched = errors.Is(last.cause, errIgnored) || s.unwatched && !last.streamed()
	}
	if last.streamTime >= steadyStream {
		clear(s.said)
	}
	if last.streamed() || errors.Is(last.cause, errRestart) {
		s.log.Info("registering again", "cause", last.cause)
		return
	}
	s.sayOnce("not registered yet, and will keep trying", last.cause)
}

func (s *Server) sayOnce(message string, cause error) {
	kind := anySocketName.ReplaceAllString(cause.Error(), "")
	if !s.said[kind] {
		s.said[kind] = true
		s.log.Warn(message, "cause", cause)
	}
}

// pause backs off, until a restart or a new kubelet makes another try worth it.
func (s *Server) pause(ctx context.Context, last outcome, before view) {
	s.delay = min(max(2*s.delay, minDelay), maxDelay)
	if last.streamTime >= steadyStream || errors.Is(last.cause, errRestart) {
		s.delay = minDelay
	}
	v, changed := s.kubelet.view.get()
	wait := s.delay
	if s.kubelet.route == Watcher && last.streamed() && v.shared[resourceHash(s.resource)] {
		// kubelet answers the removal of our socket by dropping the other instance.
		// At the same pace as that, we would drop each other for ever.
		wait = max(wait, watcherTick)
	}
	for timeout := time.After(wait); ; v, changed = s.kubelet.view.get() {
		if v.kubeletBorn != before.kubeletBorn {
			before, s.delay, timeout = v, 0, time.After(time.Millisecond) // its socket exists just before it listens
		}
		select {
		case <-ctx.Done():
			return
		case <-timeout:
			return
		case <-s.restarts:
			s.delay, timeout = minDelay, time.After(minDelay)
		case <-changed:
		}
	}
}
