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
	// withdrawn tells that the pool was removed. kubelet then gets an empty list before the stream ends.
	withdrawn atomic.Bool

	// hasTriedToListen is set once the first socket listens, or has failed to.
	hasTriedToListen              atomic.Bool
	streams                       atomic.Int64
	byWatcher, byLegacy           atomic.Uint64
	allocations, allocationErrors atomic.Uint64
	// startRefusals has a counter for each cause. The map itself never changes.
	startRefusals map[pool.Cause]*atomic.Uint64

	// Only run uses these. failures has one entry for each cause of failure since the last steady stream.
	journal  *journal.Journal
	failures []journal.Entry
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

// optionsOf tells kubelet which optional calls to make.
//
// A pool that is only for DRA asks for no call before a container starts. kubelet would otherwise
// refuse each container that gets the resource through a claim, since such a container has no slot.
func optionsOf(p *pool.Pool) *v1beta1.DevicePluginOptions {
	checksStarts := p.Config.Allows(config.DevicePlugin) && !p.Config.SkipStartCheck
	return &v1beta1.DevicePluginOptions{
		PreStartRequired:                checksStarts,
		GetPreferredAllocationAvailable: p.Config.PerDevice,
	}
}

// run keeps the pool registered until ctx ends. Whenever there is no stream, it registers again.
//
// An old stream stays open until the new one is steady. From Kubernetes 1.37 that leaves no gap.
//
// The wait matters for kubelet 1.25 to 1.36, which drops the new stream when the old one ends. We then register once more.
// If kubelet is still saving the new stream's first list, the drop ends late, and can remove that next registration
// from kubelet's records. kubelet would then miss our exit, and keep offering our slots.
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
		s.hasTriedToListen.Store(true)
		last := s.supervise(ctx, a, next.patience, closeOld)
		if last.streamed {
			closeOld() // in case the attempt has ended before it was steady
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

// situation collects the facts about the node that the rules need.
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

// reportFailure logs a failure, unless its cause has been logged since the last steady stream.
func (s *server) reportFailure(message string, f failure) {
	subject := fmt.Sprint("cause ", f.cause)
	isLogged := slices.ContainsFunc(s.failures, func(e journal.Entry) bool { return e.Subject == subject })
	if isLogged {
		return
	}
	s.failures = append(s.failures, journal.Entry{
		Subject: subject,
		Level:   slog.LevelWarn,
		Message: message,
		Attrs:   []slog.Attr{slog.Any("cause", f.err)},
	})
	s.journal.Set(s.failures...)
}
