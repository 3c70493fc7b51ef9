package rdma

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
)

const (
	// A burst of events ends after burstGap of silence, or at burstLimit.
	burstGap   = 15 * time.Millisecond
	burstLimit = 150 * time.Millisecond
	// settleDelay lets sysfs catch up: a port's state follows its link event by about 120 ms.
	settleDelay = 160 * time.Millisecond
)

// A Watcher tells when a host may differ from its last scan.
type Watcher struct {
	tree      tree
	log       *slog.Logger
	events    alarm.Alarm
	last      atomic.Pointer[baseline]
	subscribe func(chan<- netlink.LinkUpdate, <-chan struct{}) error // replaced in tests
}

// A baseline is the last scan, in the form in which events are held against it.
type baseline struct {
	host    Host
	pooled  []Device
	names   map[string]bool
	indexes map[int]bool
}

// NewWatcher returns a Watcher for the host whose files are under root.
func NewWatcher(root string, log *slog.Logger) *Watcher {
	w := &Watcher{tree: newTree(root), log: log, events: alarm.New(), subscribe: netlink.LinkSubscribe}
	w.Follow(Host{}, nil)
	return w
}

// Follow sets the scan to compare with, and the devices whose ports to poll.
func (w *Watcher) Follow(host Host, pooled []Device) {
	last := &baseline{host: host, pooled: pooled, names: map[string]bool{}, indexes: map[int]bool{}}
	for _, d := range host.Devices {
		for _, n := range d.Netdevs {
			last.names[n.Name], last.indexes[n.Index] = true, true
		}
	}
	w.last.Store(last)
}

// Run calls rescan when a scan is due, until ctx ends.
func (w *Watcher) Run(ctx context.Context, rescan func()) {
	dir := w.tree.root + devDir
	files := dirwatch.Watcher{
		Dirs: []string{w.tree.root + "/dev", dir},
		Changed: func(path string) {
			if strings.HasPrefix(path, dir) {
				w.events.Ring()
			}
		},
		Poll: func() {
			if w.outdated() {
				w.events.Ring()
			}
		},
		Log: w.log,
	}
	var sources sync.WaitGroup
	sources.Go(func() { files.Run(ctx) })
	sources.Go(func() { w.followLinks(ctx) })
	debounce(ctx, w.events, rescan)
	sources.Wait()
}

// outdated looks for the changes that have no event: a rename, the state of a
// port, and the namespace mode.
func (w *Watcher) outdated() bool {
	last := w.last.Load()
	names, err := w.tree.deviceNames()
	if err != nil || last.host.incomplete || !slices.Equal(names, last.host.classEntries) ||
		!slices.Equal(w.tree.list(devDir, ""), last.host.devEntries) {
		return true
	}
	for _, d := range last.pooled {
		for _, p := range d.Ports {
			if w.tree.portState(d.portDir(p.Number)) != p.State {
				return true
			}
		}
	}
	return len(last.host.Devices) > 0 && w.tree.exclusive() != last.host.Exclusive
}

// debounce calls rescan once for a burst of events, and once more when sysfs has settled.
func debounce(ctx context.Context, events <-chan struct{}, rescan func()) {
	var gap, limit, settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-events:
			gap, settled = time.After(burstGap), time.After(settleDelay)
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
