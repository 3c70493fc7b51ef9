package deviceplugin

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A server offers one resource to kubelet.
type server struct {
	Options
	resource string
	service  kubelet.Service
	pool     wake.Latest[*pool.Pool]
	restarts wake.Signal
	stop     context.CancelFunc
	// withdrawn makes the last list an empty one.
	withdrawn atomic.Bool

	// tried is set once the first socket listens, or has failed to.
	tried                         atomic.Bool
	streams                       atomic.Int64
	byWatcher, byLegacy           atomic.Uint64
	allocations, allocationErrors atomic.Uint64
	// startRefusals has a counter for each cause. The map itself never changes.
	startRefusals map[pool.Cause]*atomic.Uint64

	// run alone uses these. failures holds one of each cause since the last steady stream.
	journal  *journal.Journal
	failures []journal.Entry
}

// Status is a server's state and its counters.
type Status struct {
	// Registered tells that a ListAndWatch stream is live.
	Registered bool
	// Waiting tells that the server has done what it can until kubelet comes.
	Waiting                       bool
	Slots                         []slot.Range
	Registrations                 map[Route]uint64
	Allocations, AllocationErrors uint64
	StartRefusals                 map[pool.Cause]uint64
}

func newServer(o Options, p *pool.Pool, stop context.CancelFunc) *server {
	resource := p.Config.Resource()
	o.Log = o.Log.With("resource", resource)
	s := &server{
		Options:       o,
		resource:      resource,
		service:       kubelet.ServiceOf(resource),
		restarts:      wake.NewSignal(),
		stop:          stop,
		startRefusals: map[pool.Cause]*atomic.Uint64{},
		journal:       journal.New(o.Log),
	}
	for _, cause := range pool.StartCauses() {
		s.startRefusals[cause] = &atomic.Uint64{}
	}
	s.pool.Set(p)
	return s
}

// update replaces the pool. It never blocks.
func (s *server) update(p *pool.Pool) {
	old, _ := s.pool.Get()
	s.pool.Set(p)
	if !proto.Equal(optionsOf(old), optionsOf(p)) {
		s.restarts.Notify() // kubelet reads the options only when it connects
	}
}

func (s *server) options() *v1beta1.DevicePluginOptions {
	p, _ := s.pool.Get()
	return optionsOf(p)
}

// optionsOf tells kubelet which calls to make. Once a pool is only for DRA, it asks for no call before a container's start.
// kubelet would otherwise refuse each container that gets the resource through a claim, since such a container has no slot.
func optionsOf(p *pool.Pool) *v1beta1.DevicePluginOptions {
	checksStarts := p.Config.Allows(config.DevicePlugin) && !p.Config.SkipStartCheck
	return &v1beta1.DevicePluginOptions{PreStartRequired: checksStarts, GetPreferredAllocationAvailable: p.Config.PerDevice}
}

func (s *server) status() Status {
	p, _ := s.pool.Get()
	refusals := map[pool.Cause]uint64{}
	for cause, count := range s.startRefusals {
		refusals[cause] = count.Load()
	}
	return Status{
		Registered:       s.streams.Load() > 0,
		Waiting:          s.tried.Load(),
		Slots:            p.Slots,
		Registrations:    map[Route]uint64{Watcher: s.byWatcher.Load(), Legacy: s.byLegacy.Load()},
		Allocations:      s.allocations.Load(),
		AllocationErrors: s.allocationErrors.Load(),
		StartRefusals:    refusals,
	}
}

// run has one rule, until ctx ends: with no stream, register again.
//
// A stream that is still open is closed only after the next one has opened.
// From Kubernetes 1.37 that leaves no gap.
func (s *server) run(ctx context.Context) {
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
func (s *server) awaitTurn(ctx context.Context, past *history) step {
	began := time.Now()
	for {
		v, changed := s.Kubelet.View()
		if !v.StartedAt.Equal(past.last.kubeletStart) {
			past.failures = 0 // a new kubelet has no old stream to finish with
		}
		next := decide(*past, s.situation(ctx, v))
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

func (s *server) situation(ctx context.Context, v kubelet.View) situation {
	now := situation{route: s.Route, peerServes: v.Peers(s.service).Other}
	if s.Route == Auto {
		_, err := os.Stat(s.Kubelet.Registry)
		now.registryExists = err == nil
		_, err = s.Kubelet.Find(ctx)
		now.kubeletAnswers = err == nil
	}
	return now
}

// report logs how an attempt ended, and each cause of failure only once.
func (s *server) report(last outcome) {
	if last.steady() {
		s.failures = nil
		s.journal.Set()
	}
	if last.streamed || last.cause == restartAsked {
		s.Log.Info("registering again", "cause", last.err)
	} else {
		s.reportFailure("not registered yet, and will keep trying", last.failure)
	}
}

func (s *server) reportFailure(message string, f failure) {
	subject := fmt.Sprint("cause ", f.cause)
	isLogged := slices.ContainsFunc(s.failures, func(e journal.Entry) bool { return e.Subject == subject })
	if isLogged {
		return
	}
	s.failures = append(s.failures, journal.Entry{
		Subject: subject, Level: slog.LevelWarn, Message: message, Attrs: []slog.Attr{slog.Any("cause", f.err)},
	})
	s.journal.Set(s.failures...)
}
