package pool

// This file gives each problem its [History].

import (
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// returnTime is how long after a boot the node may lack what still worked at its shutdown.
	returnTime = 5 * time.Minute
	// briefTime is the grace period of a pool without a health rule. It is also
	// how long a driver may take to make its RDMA devices again, as when a LAG forms.
	briefTime = 10 * time.Second
)

func (m Memory) isJustRebooted(in Input, now time.Time) bool {
	return m.Rebooted && now.Before(in.BootTime.Add(returnTime))
}

func (b builder) gracePeriod() time.Duration {
	if b.entry.Health == nil {
		return briefTime
	}
	return b.entry.Health.Grace
}

// lossOf returns the history of something that an adapter has had. grace is how long the adapter or its link may be away.
func (b builder) lossOf(key string, grace time.Duration) History {
	h := b.adapters[key]
	isInGrace := b.now.Before(h.FaultSince.Add(grace))
	if !h.Failure.exists() && (isInGrace || b.node.isJustRebooted(b.in, b.now)) {
		return Returning
	}
	return Had
}

// historyOf returns the history of something that a device lacks. had tells whether the device has had it.
func (b builder) historyOf(d rdma.Device, had bool) History {
	switch {
	case !had:
		return NeverHad
	case d.IsVirtual():
		return HadVirtual
	}
	return b.lossOf(d.Key, b.gracePeriod())
}

// historyOfPool is like historyOf, for something that belongs to no adapter on the host.
func (b builder) historyOfPool(had bool) History {
	switch {
	case !had:
		return NeverHad
	case !b.before.Failure.exists() && b.node.isJustRebooted(b.in, b.now):
		return Returning
	}
	return Had
}

// hadLink reports whether a port is meant to be ACTIVE: it has been so, or it is in a bond.
func (b builder) hadLink(d rdma.Device, port rdma.Port) bool {
	if d.IsVirtual() {
		return b.before.Devices[d.Key].Worked
	}
	h := b.adapters[d.Key]
	_, hasWorked := h.Links[port.Number]
	return hasWorked || h.Accepted.lacksBondLink(d, port)
}

// hadAnyFile reports whether a device has had one of these kinds of device file.
func (b builder) hadAnyFile(d rdma.Device, kinds []rdma.FileKind) bool {
	had := b.adapters[d.Key].Files
	return slices.ContainsFunc(kinds, func(kind rdma.FileKind) bool { return slices.Contains(had, kind) })
}

// hadOtherName reports whether a device was a member under another name.
func (b builder) hadOtherName(d rdma.Device) bool {
	name := b.adapters[d.Key].Name
	return name != "" && name != d.Name
}

// formerNetwork returns the pool's network in which one of these ports of a device has had a parent link.
func (b builder) formerNetwork(d rdma.Device, ports []rdma.Port) (network rdma.Network, found bool) {
	for _, network := range b.entry.Networks {
		hadParent := func(port rdma.Port) bool {
			return slices.Contains(b.adapters[d.Key].Subnets[port.Number], network.Host)
		}
		if slices.ContainsFunc(ports, hadParent) {
			return network, true
		}
	}
	return rdma.Network{}, false
}

// historyOfInterface returns the history of the RDMA device of an interface that has none.
// An adapter that is on the host does not count: its former name has then passed to another NIC.
func (b builder) historyOfInterface(name string) History {
	history := NeverHad
	for key, h := range b.adapters {
		if slices.Contains(h.IfNames, name) && !b.isOnHost(key) && history != Had {
			history = b.lossOf(key, 0)
		}
	}
	return history
}

func (b builder) isOnHost(key string) bool {
	return slices.ContainsFunc(b.in.Host.Devices, func(d rdma.Device) bool { return d.Key == key })
}

// returnDeadlines returns the times at which a problem that is Returning may stop being so.
func (b builder) returnDeadlines(problems []Problem) []time.Time {
	var deadlines []time.Time
	for _, problem := range problems {
		if problem.History != Returning {
			continue
		}
		deadlines = append(deadlines, b.in.BootTime.Add(returnTime))
		if since := b.adapters[problem.Subject].FaultSince; !since.IsZero() {
			deadlines = append(deadlines, since.Add(b.gracePeriod()), since.Add(briefTime))
		}
	}
	return deadlines
}
