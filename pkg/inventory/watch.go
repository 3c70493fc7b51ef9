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

// A Watcher scans a host whenever it may have changed.
type Watcher struct {
	tree tree
	log  *slog.Logger
	// events is notified for each sign of a change, and scanDue once a burst of those has ended.
	events, scanDue wake.Signal
	// gatewayEvents is notified for each sign of a change to a gateway.
	gatewayEvents wake.Signal
	// replanned is notified when the plan needs other polls or another interval.
	replanned wake.Signal
	plan      atomic.Pointer[Plan]
	// requests counts the calls of [Watcher.ScanInFull].
	requests atomic.Uint64
	// links holds the netdevs of the last result, and decides which netlink events matter.
	links atomic.Pointer[linkSet]
	// subscribe is netlink.LinkSubscribe, except in tests.
	subscribe func(chan<- netlink.LinkUpdate, <-chan struct{}) error
}

// A Plan tells a Watcher what to read when no event comes.
type Plan struct {
	// Poll holds the keys of the devices whose ports to poll.
	Poll map[string]Reads
	// RescanInterval is the time between scans. If it is 0, only a change causes a scan.
	RescanInterval time.Duration
	// FollowRoutes makes each scan read the default routes. Otherwise scans stop reading them once there are some.
	FollowRoutes bool
	// FollowGateways makes a change to the routes of a device's netdev cause a scan.
	FollowGateways bool
}

// Reads tell what to read beside the state of a port. Each costs a command to the firmware.
type Reads struct {
	Rate, Downs bool
	// pKey changes no slot, so only a full scan reads it.
	pKey bool
}

// Start tells a Watcher how to begin.
type Start struct {
	// Keys are those of an earlier Host, if there is one.
	Keys map[string]string
	// Patient makes the first scan wait for each device until its deadline.
	Patient bool
}

// A Result is a Host, or the reason why there is none.
type Result struct {
	Host rdma.Host
	Err  error
	// Took is how long the last full scan took.
	Took time.Duration
	// Request is the newest request for a full scan that this result answers.
	Request uint64
}

// differsFrom reports whether a result has news. One error in the place of another is no news.
func (r Result) differsFrom(last Result) bool {
	failed := r.Err != nil
	failedBefore := last.Err != nil
	return failed != failedBefore || r.Request != last.Request || !reflect.DeepEqual(r.Host, last.Host)
}

// NewWatcher returns a Watcher for the host whose files are under root.
func NewWatcher(root string, log *slog.Logger) *Watcher {
	w := &Watcher{
		tree:      newTree(root),
		log:       log,
		events:    wake.NewSignal(),
		scanDue:   wake.NewSignal(),
		replanned: wake.NewSignal(),
		subscribe: netlink.LinkSubscribe,

		gatewayEvents: wake.NewSignal(),
	}
	w.plan.Store(&Plan{})
	return w
}

// SetPlan replaces the plan. It never blocks.
func (w *Watcher) SetPlan(plan Plan) {
	old := w.plan.Swap(&plan)
	if old.RescanInterval != plan.RescanInterval || !maps.Equal(old.Poll, plan.Poll) {
		w.replanned.Notify()
	}
	if plan.FollowGateways && !old.FollowGateways {
		w.gatewayEvents.Notify() // a change may have been ignored
	}
}

// Rescan asks for a scan. It never blocks.
func (w *Watcher) Rescan() { w.scanDue.Notify() }

// ScanInFull asks for a scan that also reads what only a report needs. It never blocks. A result answers the request
// if its Request is at least the returned number. Each device has then given a new answer, or has passed its deadline.
func (w *Watcher) ScanInFull() (request uint64) {
	request = w.requests.Add(1)
	w.Rescan()
	return request
}

// Watch calls deliver after each scan, and after each other read that finds a
// change, until ctx ends.
func (w *Watcher) Watch(ctx context.Context, start Start, deliver func(Result)) {
	var tasks sync.WaitGroup
	defer tasks.Wait()

	// Subscribe to all kinds of event before the first scan, so that no event is lost.
	var subscribed sync.WaitGroup
	for _, follow := range []func(context.Context, func()){w.followLinks, w.followAddresses, w.followGateways, w.followFiles} {
		subscribed.Add(1)
		tasks.Go(func() { follow(ctx, sync.OnceFunc(subscribed.Done)) })
	}
	tasks.Go(func() { debounce(ctx, w.events, w.scanDue.Notify) })
	tasks.Go(func() { w.paceGateways(ctx) })
	subscribed.Wait()

	firstPatience := usualPatience
	if start.Patient {
		firstPatience = readDeadline
	}
	w.keepScanning(ctx, newScanner(w.tree, start.Keys), firstPatience, deliver)
}

// followFiles signals each change in /dev/infiniband, until ctx ends.
// It calls tried once it has tried to watch the folder, and when it returns.
func (w *Watcher) followFiles(ctx context.Context, tried func()) {
	defer tried()
	dir := w.tree.root + devDir
	files := hostfs.Watcher{
		Dirs: []string{w.tree.root + "/dev", dir},
		Changed: func(path string) {
			if strings.HasPrefix(path, dir) {
				w.events.Notify()
			}
		},
		Poll: tried, // there is nothing else to do here, since keepScanning polls the folder
		Log:  w.log,
	}
	files.Run(ctx)
}

// keepScanning is the Watcher's loop: it scans if a scan is due, delivers the result, and waits for news.
func (w *Watcher) keepScanning(ctx context.Context, s *scanner, firstPatience time.Duration, deliver func(Result)) {
	var last Result
	var scannedAt time.Time
	var took time.Duration
	var requested, answered uint64 // the newest full scan that has begun, and the newest that has ended
	patience := firstPatience
	scanDue := true
	for {
		if scanDue {
			scannedAt = time.Now()
			s.followRoutes = w.plan.Load().FollowRoutes
			requested = w.requests.Load()
			s.isFull = requested != answered
			s.scan(ctx, patience)
			took = time.Since(scannedAt)
			w.log.Debug("scanned", "took", took)
			patience = usualPatience
		}
		if ctx.Err() != nil {
			return
		}
		host, deadline, err := s.host()
		if deadline.IsZero() { // no read of a device is still running
			answered = requested
		}
		result := Result{Host: host, Err: err, Took: took, Request: answered}
		if scanDue || result.differsFrom(last) {
			w.links.Store(linksOf(host))
			deliver(result)
		}
		last = result
		scanDue = w.await(ctx, s, host, scannedAt, deadline)
	}
}

// await polls the host until the scanner may have news, and reports whether a scan is due.
// deadline is that of a running read, or zero.
func (w *Watcher) await(ctx context.Context, s *scanner, host rdma.Host, scannedAt, deadline time.Time) (scanDue bool) {
	var deadlinePassed <-chan time.Time
	if !deadline.IsZero() {
		deadlinePassed = time.After(time.Until(deadline))
	}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-w.scanDue:
			return true
		case <-deadlinePassed:
			return false
		case <-s.lateAnswer:
			s.catchUp(ctx)
			return false
		case <-w.replanned:
		case <-time.After(w.plan.Load().nextWait(scannedAt)):
		}

		plan := *w.plan.Load()
		if plan.rescanIsDue(scannedAt) {
			return true
		}
		pollNeedsScan := s.poll(ctx, host, plan)
		if pollNeedsScan {
			return true
		}
		if s.differs(host) {
			return false
		}
	}
}

// nextWait returns the time until the next poll, or until the next periodic scan if that comes first.
func (p Plan) nextWait(scannedAt time.Time) time.Duration {
	untilPoll := wake.Until(wake.Tick)
	if p.RescanInterval <= 0 {
		return untilPoll
	}
	return min(untilPoll, p.RescanInterval-time.Since(scannedAt))
}

func (p Plan) rescanIsDue(scannedAt time.Time) bool {
	return p.RescanInterval > 0 && time.Since(scannedAt) >= p.RescanInterval
}
