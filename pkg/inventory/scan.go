// Package inventory scans a host's RDMA devices, and scans again when they change.
//
// The facts come from sysfs, so that a simulated host or an archive gives the full result.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// ScanSome is [Scan] for a pod. It reads only the devices that it is told to, given their names
// and files, so that another's stuck adapter cannot hold it up. The others stay Unidentified.
// It does not look at other netdevs, of which the host's network can have thousands.
func ScanSome(root string, wanted func(rdma.Device) bool) (rdma.Host, error) {
	s := newScanner(newTree(root), nil)
	s.wanted = wanted
	return s.once()
}

// A slow device holds up news of the others for no longer than this.
const (
	usualPatience     = 30 * time.Millisecond
	newDevicePatience = 500 * time.Millisecond
)

var errNoListing = errors.New("the folders of /sys/class and /dev/infiniband do not answer")

// A scanner reads one host again and again. Each part that can block is a
// source, and a Host is put together from what the sources have given so far.
type scanner struct {
	tree tree
	// wanted is nil for all devices.
	wanted func(rdma.Device) bool
	// followRoutes reads the default routes again, even if there were some.
	followRoutes bool
	// lateAnswer is notified when a read ends that nobody waits for any more.
	lateAnswer wake.Signal

	listing source[listing]
	// summary is nil after a failure.
	summary source[*summary]
	// devices is keyed by a device's folder.
	devices map[string]*source[rdma.Device]
	// owed are the devices that the last scan found busy, or could not identify in time.
	owed        []entry
	owesNetdevs bool
	loose       source[looseNetdevs]
	linkFacts   source[map[int]linkFacts]
	routes      source[[]rdma.DefaultRoute]
	isCard      memo[bool]
	vpds        memo[vpd]
	keys        keyring
}

func newScanner(t tree, keys map[string]string) *scanner {
	return &scanner{tree: t, lateAnswer: wake.NewSignal(), keys: keyring{shared: keys}}
}

// scan reads everything. It waits for a slow device only for the time given,
// or for longer if the device is new, since there is no earlier answer to use.
func (s *scanner) scan(ctx context.Context, patience time.Duration) {
	// No firmware can hold the listing up, and nothing can be said without it.
	runJobs(ctx, []func(){s.listing.read(func(_ listing, set func(listing)) { set(s.list()) })}, readDeadline, s.lateAnswer)
	l := s.listing.get().value
	if l.err != nil {
		return
	}
	if s.track(l.entries) {
		patience = max(patience, newDevicePatience)
	}
	s.owed = nil
	entries := l.entries
	if s.wanted != nil {
		entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool {
			d := e.unidentified()
			d.Files = l.files.of(d)
			return !s.wanted(d)
		})
	}
	s.readDevices(ctx, entries, patience)
}

func (s *scanner) list() listing {
	l := s.tree.listing()
	if l.err == nil && s.wanted == nil {
		l.cards = s.tree.bareCards(l.entries, &s.isCard)
	}
	return l
}

// catchUp reads the devices that the last scan had to leave out, if they are free now.
func (s *scanner) catchUp(ctx context.Context) {
	deviceIsFree := slices.ContainsFunc(s.owed, func(e entry) bool { return !s.devices[e.dir].get().busy })
	netdevsAreFree := !s.loose.get().busy && !s.linkFacts.get().busy && !s.routes.get().busy
	if deviceIsFree || s.owesNetdevs && netdevsAreFree {
		owed := s.owed
		s.owed = nil
		s.readDevices(ctx, owed, usualPatience)
	}
}

// once scans, and gives each device its whole deadline.
func (s *scanner) once() (rdma.Host, error) {
	s.scan(context.Background(), readDeadline)
	host, _, err := s.host()
	return host, err
}

// track gives each entry a source, and forgets what is gone. It reports whether a device is new.
func (s *scanner) track(entries []entry) (added bool) {
	devices := make(map[string]*source[rdma.Device], len(entries))
	cards := map[string]bool{}
	for _, e := range entries {
		if devices[e.dir] = s.devices[e.dir]; devices[e.dir] == nil {
			devices[e.dir] = &source[rdma.Device]{}
			added = true
		}
		cards[cardOf(e.parent)] = true
	}
	s.devices = devices
	s.vpds.forget(func(function string) bool { return !cards[cardOf(function)] })
	return added
}

func (s *scanner) readDevices(ctx context.Context, entries []entry, patience time.Duration) {
	t := s.tree
	t.recorded = s.listing.get().value.recorded
	t.pfNames = &memo[[]string]{}
	jobs := make([]func(), len(entries))
	for i, e := range entries {
		jobs[i] = s.devices[e.dir].read(func(last rdma.Device, set func(rdma.Device)) {
			d := t.identify(e, &s.vpds, func(partial rdma.Device) {
				if last.Name == "" { // a known device has a better answer to show meanwhile
					set(partial)
				}
			})
			set(t.withLinks(d, Reads{Rate: true, Downs: len(last.Ports) > 0 && last.Ports[0].Counted}))
		})
	}
	runJobs(ctx, jobs, patience, s.lateAnswer)
	for i, e := range entries {
		if jobs[i] == nil || !s.devices[e.dir].get().known {
			s.owed = append(s.owed, e)
		}
	}
	if s.wanted != nil {
		return
	}
	jobs = s.netdevJobs(t)
	s.owesNetdevs = slices.ContainsFunc(jobs, func(job func()) bool { return job == nil })
	runJobs(ctx, jobs, patience/2, s.lateAnswer)
}

// netdevJobs are apart from the devices, because netlink waits for the kernel's
// network lock, which a stuck adapter may hold.
func (s *scanner) netdevJobs(t tree) []func() {
	var netdevs []rdma.Netdev
	known := map[string]bool{}
	hasDevices, followRoutes := len(s.devices) > 0, s.followRoutes
	for _, device := range s.devices {
		for _, n := range device.get().value.Netdevs {
			netdevs = append(netdevs, n)
			known[n.Name] = true
		}
	}
	return []func(){
		s.loose.read(func(_ looseNetdevs, set func(looseNetdevs)) { set(t.looseNetdevs(known)) }),
		s.linkFacts.read(func(_ map[int]linkFacts, set func(map[int]linkFacts)) {
			for _, children := range s.loose.get().value.children {
				netdevs = append(netdevs, children...)
			}
			set(t.linkFacts(netdevs))
		}),
		// A node can have a great many routes, and only the default routes with which it came up count.
		s.routes.read(func(last []rdma.DefaultRoute, set func([]rdma.DefaultRoute)) {
			if hasDevices && (len(last) == 0 || followRoutes) {
				set(t.defaultRoutes())
			}
		}),
	}
}

// poll reads the facts that change without an event: the summary, and the ports
// of the devices in the plan. It reports whether a scan is due.
func (s *scanner) poll(ctx context.Context, host rdma.Host, plan Plan, patience time.Duration) bool {
	jobs := []func(){s.summary.read(func(_ *summary, set func(*summary)) {
		if now, _, err := s.tree.summary(); err == nil {
			set(&now)
		} else {
			set(nil)
		}
	})}
	for _, d := range host.Devices {
		device := s.devices[d.Dir]
		if reads, pooled := plan.Poll[d.Key]; device != nil && !d.Unidentified && (pooled || d.Unanswered) {
			jobs = append(jobs, device.read(func(last rdma.Device, set func(rdma.Device)) { set(s.tree.withLinks(last, reads)) }))
		}
	}
	runJobs(ctx, jobs, patience, s.lateAnswer)

	l, now := s.listing.get(), s.summary.get()
	if now.late || l.late || l.value.err != nil || l.value.files.hasUnknownOwner() || len(s.devices) != len(l.value.entries) {
		return true
	}
	return now.known && (now.value == nil || !now.value.equal(l.value.summary))
}

// host puts the newest answers together. It also returns when the next read in
// flight will pass its deadline, or zero.
func (s *scanner) host() (host rdma.Host, deadline time.Time, err error) {
	listed := s.listing.get()
	l := listed.value
	if listed.late || !listed.known {
		l.err = errNoListing
	}
	if l.err != nil {
		return rdma.Host{}, time.Time{}, fmt.Errorf("scan for RDMA devices: %w", l.err)
	}
	loose, facts := s.loose.get().value, s.linkFacts.get().value
	host = rdma.Host{Exclusive: l.exclusive, BareCards: l.cards, AltNamesUnknown: !s.linkFacts.get().known}
	routes := s.routes.get()
	host.DefaultRoutes, host.RoutesUnknown = routes.value, !routes.known
	known := map[string]bool{}
	for _, e := range l.entries {
		var r reading[rdma.Device]
		if device := s.devices[e.dir]; device != nil {
			r = device.get()
		}
		if !r.deadline.IsZero() && (deadline.IsZero() || r.deadline.Before(deadline)) {
			deadline = r.deadline
		}
		d := r.value
		if !r.known {
			d = e.unidentified()
		}
		d.Unanswered = r.late || l.recorded != nil && slices.Contains(l.recorded.Unanswered, d.Name)
		d.Pending = !d.Unanswered && d.Ports[0].State == ""
		if d.Unanswered || d.Pending {
			d.Ports = withoutStates(d.Ports)
		}
		d.Files = l.files.of(d)
		d.Netdevs = loose.withChildren(d.Netdevs)
		for i, n := range d.Netdevs {
			f := facts[n.Index]
			d.Netdevs[i].AltNames, d.Netdevs[i].Addresses, d.Netdevs[i].HasMacvlans = f.altNames, f.addresses, f.hasMacvlans
			known[n.Name] = true
		}
		host.Devices = append(host.Devices, d)
	}
	for _, nic := range loose.nics {
		if !known[nic.Names[0]] { // its device may have answered since
			host.PlainNICs = append(host.PlainNICs, nic)
		}
	}
	s.keys.assign(host.Devices)
	host.Keys = s.keys.shared
	return host, deadline, nil
}

func withoutStates(ports []rdma.Port) []rdma.Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].State, ports[i].PhysState, ports[i].RateGbps = rdma.NoAnswer, "", 0
	}
	return ports
}

// differs is a cheap test for whether a poll has found anything that host lacks.
func (s *scanner) differs(host rdma.Host) bool {
	return slices.ContainsFunc(host.Devices, func(d rdma.Device) bool {
		device := s.devices[d.Dir]
		if device == nil {
			return true
		}
		r := device.get()
		return !r.deadline.IsZero() || r.late != d.Unanswered || !r.late && !slices.Equal(r.value.Ports, d.Ports)
	})
}
