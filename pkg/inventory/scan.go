// Package inventory scans a host's RDMA devices, and scans again when they change.
//
// The facts come from sysfs, so that a simulated host or a snapshot gives the full result.
// A scan first lists the devices (listing.go), and then reads each one by itself (identify.go),
// since stuck firmware can block a read for minutes. host.go puts the answers together.
package inventory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// Scan finds the RDMA devices of the host whose files are under root. keys are
// those of an earlier result, or nil. A host without RDMA modules has no device,
// which is no error. A device that does not answer within two seconds is marked as Unanswered.
func Scan(root string, keys map[string]string) (rdma.Host, error) {
	return newScanner(newTree(root), keys).once()
}

// ScanSome is [Scan] for use in a pod. It passes each device to wanted, with only its name and its
// files, and reads only the wanted devices. The others stay Unidentified, so that a stuck adapter
// of another pod cannot delay the scan. ScanSome does not look at the netdevs that belong to no
// device, since the host's network can have thousands.
func ScanSome(root string, wanted func(rdma.Device) bool) (rdma.Host, error) {
	s := newScanner(newTree(root), nil)
	s.wanted = wanted
	return s.once()
}

// The patience is how long a scan waits for a slow device before it goes on without that device.
const (
	usualPatience = 30 * time.Millisecond
	// newDevicePatience is longer, since a new device has no earlier answer that the scan could use.
	newDevicePatience = 500 * time.Millisecond
)

// A scanner reads one host again and again. Each part of the host that can block is a
// [source], and a Host is put together from what the sources have given so far.
// One goroutine calls a scanner's methods.
type scanner struct {
	tree tree
	// wanted chooses the devices to read. If it is nil, the scanner reads the whole host.
	wanted func(rdma.Device) bool
	// followRoutes makes each scan read the default routes, even if some are known already.
	followRoutes bool
	// isFull makes a scan read the P_Keys too, at the cost of a command to the firmware for each InfiniBand port.
	isFull bool
	// lateAnswer is notified when a read ends that nobody waits for any more.
	lateAnswer wake.Signal

	listing source[listing]
	// summary is what the last poll has read. Its value is nil after a failure.
	summary source[*summary]
	// devices is keyed by a device's folder.
	devices map[string]*source[rdma.Device]
	// stuckNetdevs holds the netdevs of the devices that did not answer the last scan, with the same keys.
	stuckNetdevs source[map[string][]rdma.Netdev]
	loose        source[looseNetdevs]
	linkFacts    source[map[int]linkFacts]
	routes       source[[]rdma.DefaultRoute]

	// These tell that the last read of netlink has failed, so that the next poll must try again.
	linkFactsFailed, routesFailed atomic.Bool

	// skippedDevices are those that the last scan found busy, or that gave no answer at all in time.
	skippedDevices []entry
	// skippedNetdevs tells that the last scan found stuckNetdevs, loose, linkFacts or routes busy.
	skippedNetdevs bool

	// networkPFs is keyed by PCI address, and vpds by a function's folder.
	networkPFs memo[bool]
	vpds       memo[vpd]
	keys       keyring
	// model reads the machine's model at its first call.
	model func() string
}

func newScanner(t tree, keys map[string]string) *scanner {
	return &scanner{tree: t, lateAnswer: wake.NewSignal(), keys: keyring{saved: keys}, model: sync.OnceValue(t.model)}
}

func (s *scanner) readsWholeHost() bool { return s.wanted == nil }

// once scans in full, and waits for each device until its deadline.
func (s *scanner) once() (rdma.Host, error) {
	s.isFull = true
	s.scan(context.Background(), readDeadline)
	host, _, err := s.host()
	return host, err
}

// scan reads everything. It waits for a slow device only for the time given, or longer if a device is new.
func (s *scanner) scan(ctx context.Context, patience time.Duration) {
	// The listing gets its whole deadline: no firmware can delay it, and nothing is known without it.
	job := s.listing.read(func(_ listing, set func(listing)) { set(s.list()) })
	runJobs(ctx, []func(){job}, readDeadline, s.lateAnswer)
	l := s.listing.get().value
	if l.err != nil {
		return
	}
	hasNewDevice := s.track(l.entries)
	if hasNewDevice {
		patience = max(patience, newDevicePatience)
	}
	s.read(ctx, s.wantedEntries(l), patience)
}

func (s *scanner) list() listing {
	l := s.tree.listing()
	if l.err == nil && s.readsWholeHost() {
		l.cards = s.tree.bareCards(l.entries, &s.networkPFs)
		l.model = s.model()
	}
	return l
}

func (s *scanner) wantedEntries(l listing) []entry {
	if s.readsWholeHost() {
		return l.entries
	}
	var wanted []entry
	for _, e := range l.entries {
		d := e.unidentified()
		d.Files = l.files.of(d)
		if s.wanted(d) {
			wanted = append(wanted, e)
		}
	}
	return wanted
}

// track gives each entry a source, and forgets the devices and cards that are gone.
// It reports whether a device is new.
func (s *scanner) track(entries []entry) (hasNewDevice bool) {
	devices := make(map[string]*source[rdma.Device], len(entries))
	cards := map[string]bool{}
	for _, e := range entries {
		device := s.devices[e.dir]
		if device == nil {
			device = &source[rdma.Device]{}
			hasNewDevice = true
		}
		devices[e.dir] = device
		cards[rdma.CardOf(e.parent)] = true
	}
	s.devices = devices
	s.vpds.forget(func(function string) bool { return !cards[rdma.CardOf(function)] })
	return hasNewDevice
}

// catchUp reads what the last scan had to skip, if some of that is no longer busy.
// It also asks netlink about the netdevs of a device that has answered late.
func (s *scanner) catchUp(ctx context.Context) {
	isFree := func(e entry) bool { return !s.devices[e.dir].get().busy }
	canReadDevice := slices.ContainsFunc(s.skippedDevices, isFree)
	canReadNetdevs := !s.netdevsAreBusy() && (s.skippedNetdevs || s.hasUnaskedNetdev())
	if canReadDevice || canReadNetdevs {
		s.read(ctx, s.skippedDevices, usualPatience)
	}
}

// netdevsAreBusy reports whether one of the reads of [scanner.readNetdevs] still runs.
func (s *scanner) netdevsAreBusy() bool {
	waitsForSysfs := s.stuckNetdevs.get().busy || s.loose.get().busy
	waitsForNetlink := s.linkFacts.get().busy || s.routes.get().busy
	return waitsForSysfs || waitsForNetlink
}

// read reads the given devices and then the netdevs, and remembers what it had to skip.
func (s *scanner) read(ctx context.Context, entries []entry, patience time.Duration) {
	t := s.tree
	t.recorded = s.listing.get().value.recorded
	t.pfNames = &memo[[]string]{}
	s.skippedDevices = s.readDevices(ctx, t, entries, patience)
	if s.readsWholeHost() {
		s.skippedNetdevs = s.readNetdevs(ctx, t, patience/2)
	}
}

// readDevices reads the devices. It returns those that were still busy with an
// earlier read, and those that have never given any answer.
func (s *scanner) readDevices(ctx context.Context, t tree, entries []entry, patience time.Duration) (skipped []entry) {
	jobs := make([]func(), len(entries))
	for i, e := range entries {
		jobs[i] = s.deviceJob(t, e)
	}
	runJobs(ctx, jobs, patience, s.lateAnswer)
	for i, e := range entries {
		wasBusy := jobs[i] == nil
		if wasBusy || !s.devices[e.dir].get().known {
			skipped = append(skipped, e)
		}
	}
	return skipped
}

// deviceJob returns the job that reads a whole device, or nil if the device is busy.
func (s *scanner) deviceJob(t tree, e entry) func() {
	isFull := s.isFull // the job runs on another goroutine
	return s.devices[e.dir].read(func(last rdma.Device, set func(rdma.Device)) {
		// A new device shows each partial answer. For a known device, the last answer is better.
		isNew := last.Name == ""
		d := t.identify(e, &s.vpds, func(partial rdma.Device) {
			if isNew {
				set(partial)
			}
		})
		// Only polls know the plan, so a scan reads the counter if the last poll did.
		wasCounted := !isNew && last.Ports[0].Counted
		set(t.withPortStates(withPKeysOf(last, d), Reads{Rate: true, Downs: wasCounted, pKey: isFull}))
	})
}

// readNetdevs reads the loose netdevs, the link facts and the default routes, and reports whether
// it had to skip one of them. They are read apart from the devices, because netlink waits for the
// kernel's network lock, which a stuck adapter may hold.
func (s *scanner) readNetdevs(ctx context.Context, t tree, patience time.Duration) (skipped bool) {
	// Each step needs the netdevs that the steps before it have found.
	skippedStuck := s.readStuckNetdevs(ctx, t, patience)
	skippedLoose := s.runUnlessBusy(ctx, patience, s.looseJob(t))
	skippedNetlink := s.runUnlessBusy(ctx, patience, s.linkFactsJob(t), s.routesJob(t))
	return skippedStuck || skippedLoose || skippedNetlink
}

// runUnlessBusy runs the jobs, and reports whether it had to skip one. The job of a busy source is nil.
func (s *scanner) runUnlessBusy(ctx context.Context, patience time.Duration, jobs ...func()) (skipped bool) {
	runJobs(ctx, jobs, patience, s.lateAnswer)
	return slices.ContainsFunc(jobs, func(job func()) bool { return job == nil })
}

// netdevs returns those of all devices, with their IPoIB children.
func (s *scanner) netdevs() []rdma.Netdev {
	var netdevs []rdma.Netdev
	loose := s.loose.get().value
	for _, e := range s.listing.get().value.entries {
		netdevs = append(netdevs, loose.withChildren(s.netdevsOf(e))...)
	}
	return netdevs
}

// hasUnaskedNetdev reports whether a device has a netdev about which netlink has not been asked yet.
// After a failure of netlink it is false, since the next poll tries again.
func (s *scanner) hasUnaskedNetdev() bool {
	facts := s.linkFacts.get().value
	isUnknown := func(n rdma.Netdev) bool {
		_, isKnown := facts[n.Index]
		return !isKnown
	}
	return !s.linkFactsFailed.Load() && slices.ContainsFunc(s.netdevs(), isUnknown)
}

func (s *scanner) looseJob(t tree) func() {
	known := map[string]bool{}
	for _, e := range s.listing.get().value.entries {
		for _, n := range s.netdevsOf(e) {
			known[n.Name] = true
		}
	}
	return s.loose.read(func(_ looseNetdevs, set func(looseNetdevs)) { set(t.looseNetdevs(known)) })
}

func (s *scanner) linkFactsJob(t tree) func() {
	netdevs := s.netdevs()
	return s.linkFacts.read(func(last map[int]linkFacts, set func(map[int]linkFacts)) {
		facts, isComplete := t.linkFacts(netdevs, last)
		s.linkFactsFailed.Store(!isComplete)
		set(facts)
	})
}

// routesJob reads the default routes until it has found some, unless followRoutes is set. A node can
// have a great many routes, and only the default routes with which it came up count.
func (s *scanner) routesJob(t tree) func() {
	// The job runs on another goroutine, so it needs copies of the scanner's fields.
	hasDevices := len(s.devices) > 0
	followRoutes := s.followRoutes
	return s.routes.read(func(last []rdma.DefaultRoute, set func([]rdma.DefaultRoute)) {
		needsRoutes := len(last) == 0 || followRoutes
		if !hasDevices || !needsRoutes {
			s.routesFailed.Store(false)
			return
		}
		routes, isKnown := t.defaultRoutes()
		s.routesFailed.Store(!isKnown)
		if isKnown {
			set(routes)
		}
	})
}
