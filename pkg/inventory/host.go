package inventory

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

var errNoListing = errors.New("the folders of /sys/class and /dev/infiniband do not answer")

// host puts the newest answers of all sources together. It also returns the time at which the
// next running read of a device passes its deadline, or zero. The host changes at that time.
func (s *scanner) host() (rdma.Host, time.Time, error) {
	l, err := s.newestListing()
	if err != nil {
		return rdma.Host{}, time.Time{}, fmt.Errorf("scan for RDMA devices: %w", err)
	}
	loose := s.loose.get().value
	facts := s.linkFacts.get().value
	routes := s.routes.get()

	var devices []rdma.Device
	var deadline time.Time
	for _, e := range l.entries {
		r := s.readingOf(e)
		deadline = earliest(deadline, r.deadline)
		d := l.device(e, r)
		d.Netdevs = completeNetdevs(s.netdevsOf(e), loose, facts)
		devices = append(devices, d)
	}
	for i, key := range s.keys.assign(devices) {
		devices[i].Key = key
	}
	return rdma.Host{
		Model:         l.model,
		Devices:       devices,
		Exclusive:     l.exclusive,
		DefaultRoutes: routes.value,
		RoutesUnknown: !routes.known,
		PlainNICs:     withoutDeviceNICs(loose.nics, devices),
		BareCards:     l.cards,
		Keys:          s.keys.saved,
	}, deadline, nil
}

func (s *scanner) newestListing() (listing, error) {
	listed := s.listing.get()
	if listed.late || !listed.known {
		return listing{}, errNoListing
	}
	return listed.value, listed.value.err
}

// readingOf returns what is known about a device. That is nothing if the device has no source yet.
func (s *scanner) readingOf(e entry) reading[rdma.Device] {
	device := s.devices[e.dir]
	if device == nil {
		return reading[rdma.Device]{}
	}
	return device.get()
}

// earliest returns the earlier of two deadlines. A zero time is no deadline.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}

// device returns the device of an entry, with its files, as far as it has answered.
func (l listing) device(e entry, r reading[rdma.Device]) rdma.Device {
	d := r.value
	if !r.known {
		d = e.unidentified()
	}
	unansweredInSnapshot := l.recorded != nil && slices.Contains(l.recorded.Unanswered, d.Name)
	hasPortStates := d.Ports[0].State != ""
	d.Unanswered = r.late || unansweredInSnapshot
	d.Pending = !d.Unanswered && !hasPortStates
	if d.Unanswered || d.Pending {
		d.Ports = withoutStates(d.Ports)
	}
	d.Files = l.files.of(d)
	return d
}

// withoutStates returns a copy of the ports of a device that does not answer.
func withoutStates(ports []rdma.Port) []rdma.Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].State = rdma.NoAnswer
		ports[i].PhysState = ""
		ports[i].RateGbps = 0
		ports[i].PKey = ""
	}
	return ports
}

// completeNetdevs returns a copy of a device's netdevs, with their IPoIB children and with the facts from netlink.
func completeNetdevs(netdevs []rdma.Netdev, loose looseNetdevs, facts map[int]linkFacts) []rdma.Netdev {
	all := loose.withChildren(netdevs)
	for i := range all {
		f, isKnown := facts[all[i].Index]
		all[i].Pending = !isKnown
		all[i].AltNames = f.altNames
		all[i].Addresses = f.addresses.Permanent
		all[i].Leases = f.addresses.Leased
		all[i].Deprecated = f.addresses.Deprecated
		all[i].IPoIBAddresses = f.ipoibAddresses
		all[i].Routes = f.routes
		all[i].IsRecorded = f.isRecorded
		all[i].MayHaveMacvlans = f.mayHaveMacvlans
	}
	return all
}

// withoutDeviceNICs leaves out each NIC that leads to one of the devices. That is so if the
// device has answered after the loose netdevs were read, or is Soft-RoCE on a bond or a VLAN above the NIC.
func withoutDeviceNICs(nics []rdma.NIC, devices []rdma.Device) []rdma.NIC {
	belongsToDevice := map[string]bool{}
	for _, d := range devices {
		for _, n := range d.Netdevs {
			belongsToDevice[n.Name] = true
		}
	}
	var plain []rdma.NIC
	for _, nic := range nics {
		if !slices.ContainsFunc(nic.Names, func(name string) bool { return belongsToDevice[name] }) {
			plain = append(plain, nic)
		}
	}
	return plain
}
