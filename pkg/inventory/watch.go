package inventory

import (
	"context"
	"log/slog"
	"maps"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// A burst of events ends after burstGap of silence, or at burstLimit.
	burstGap   = 15 * time.Millisecond
	burstLimit = 150 * time.Millisecond
	// settleDelay lets sysfs catch up: a port's state follows its link event by about 120 ms.
	settleDelay = 160 * time.Millisecond
)

// A Watcher scans a host whenever it may have changed.
type Watcher struct {
	tree tree
	log  *slog.Logger
	// events is notified for each sign of a change, and scanDue once a burst of them has ended.
	events, scanDue, replanned wake.Signal
	plan                       atomic.Pointer[Plan]
	links                      atomic.Pointer[linkSet]
	subscribe                  func(chan<- netlink.LinkUpdate, <-chan struct{}) error // replaced in tests
}

// A Plan tells a Watcher what to read when no event comes.
type Plan struct {
	// Poll holds the keys of the devices whose ports to poll.
	Poll map[string]Reads
	// RescanInterval is 0 to scan on events only.
	RescanInterval time.Duration
	// FollowRoutes makes each scan read the default routes. Otherwise that ends once there are some.
	FollowRoutes bool
}

// Reads tell what to read beside the state of a port. Each costs a command to the firmware.
type Reads struct{ Rate, Downs bool }

// Start tells a Watcher how to begin.
type Start struct {
	// Keys are those of an earlier Host, if there is one.
	Keys map[string]string
	// Patient gives each device its whole deadline before the first result.
	Patient bool
}

// A Result is a Host, or the reason why there is none.
type Result struct {
	Host rdma.Host
	Err  error
	// Took is how long the last full scan took.
	Took time.Duration
}

// NewWatcher returns a Watcher for the host whose files are under root.
func NewWatcher(root string, log *slog.Logger) *Watcher {
	w := &Watcher{
		tree: newTree(root), log: log, subscribe: netlink.LinkSubscribe,
		events: wake.NewSignal(), scanDue: wake.NewSignal(), replanned: wake.NewSignal(),
	}
	w.plan.Store(&Plan{})
	return w
}

// SetPlan replaces the plan. It never blocks.
func (w *Watcher) SetPlan(plan Plan) {
	if old := w.plan.Swap(&plan); old.RescanInterval != plan.RescanInterval || !maps.Equal(old.Poll, plan.Poll) {
		w.replanned.Notify()
	}
}

// Rescan asks for a scan. It never blocks.
func (w *Watcher) Rescan() { w.scanDue.Notify() }

// Watch calls deliver after each scan, and after each other read that finds a
// change, until ctx ends.
func (w *Watcher) Watch(ctx context.Context, start Start, deliver func(Result)) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	// All kinds of event are subscribed to before the first scan, so that none is lost.
	var subscribed sync.WaitGroup
	subscribed.Add(3)
	tasks.Go(func() { w.followLinks(ctx, sync.OnceFunc(subscribed.Done)) })
	tasks.Go(func() { w.followAddresses(ctx, sync.OnceFunc(subscribed.Done)) })
	tasks.Go(func() { w.followFiles(ctx, sync.OnceFunc(subscribed.Done)) })
	tasks.Go(func() { debounce(ctx, w.events, w.scanDue.Notify) })
	subscribed.Wait()

	firstPatience := usualPatience
	if start.Patient {
		firstPatience = readDeadline
	}
	w.keepScanning(ctx, newScanner(w.tree, start.Keys), firstPatience, deliver)
}

func (w *Watcher) followFiles(ctx context.Context, watching func()) {
	defer watching()
	dir := w.tree.root + devDir
	files := hostfs.Watcher{
		Dirs: []string{w.tree.root + "/dev", dir},
		Changed: func(path string) {
			if strings.HasPrefix(path, dir) {
				w.events.Notify()
			}
		},
		Poll: watching, // keepScanning polls the folder
		Log:  w.log,
	}
	files.Run(ctx)
}

func (w *Watcher) keepScanning(ctx context.Context, s *scanner, wait time.Duration, deliver func(Result)) {
	var last Result
	var scannedAt time.Time
	for scan := true; ; wait = usualPatience {
		next := last
		if scan {
			scannedAt = time.Now()
			s.followRoutes = w.plan.Load().FollowRoutes
			s.scan(ctx, wait)
			next.Took = time.Since(scannedAt)
			w.log.Debug("scanned", "took", next.Took)
		}
		if ctx.Err() != nil {
			return
		}
		var deadline time.Time
		next.Host, deadline, next.Err = s.host()
		if scan || (next.Err == nil) != (last.Err == nil) || !reflect.DeepEqual(next.Host, last.Host) {
			w.links.Store(linksOf(next.Host))
			deliver(next)
		}
		last = next
		scan = w.await(ctx, s, last.Host, scannedAt, deadline)
	}
}

// await returns when the scanner may have news, and reports whether a scan is due.
func (w *Watcher) await(ctx context.Context, s *scanner, host rdma.Host, scannedAt, deadline time.Time) bool {
	for {
		var passed <-chan time.Time
		if !deadline.IsZero() {
			passed = time.After(time.Until(deadline))
		}
		wait := wake.Until(wake.Tick)
		if interval := w.plan.Load().RescanInterval; interval > 0 {
			wait = min(wait, interval-time.Since(scannedAt))
		}
		select {
		case <-ctx.Done():
			return false
		case <-w.scanDue:
			return true
		case <-passed:
			return false
		case <-s.lateAnswer:
			s.catchUp(ctx)
			return false
		case <-w.replanned:
		case <-time.After(wait):
		}
		plan := *w.plan.Load()
		if plan.RescanInterval > 0 && time.Since(scannedAt) >= plan.RescanInterval {
			return true
		}
		if s.poll(ctx, host, plan, usualPatience) {
			return true
		}
		if s.differs(host) {
			return false
		}
	}
}

// debounce calls rescan once for a burst of events, and once more when sysfs has settled.
func debounce(ctx context.Context, events <-chan struct{}, rescan func()) {
	var gap, limit, settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
			gap = time.After(burstGap)
			settled = time.After(settleDelay)
			if limit == nil {
				limit = time.After(burstLimit)
			}
			continue
		case <-gap:
		case <-limit:
		case <-settled:
		}
		gap, limit = nil, nil
		rescan()
	}
}
