package inventory

// This file reads the netdevs of the devices that do not answer. Their names need
// no firmware, and an exclusion by name must also hold for an adapter that is stuck.

import (
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// isBehind reports whether a device's own source may lack the newest names of its netdevs.
func (s *scanner) isBehind(e entry) bool {
	isSkipped := slices.ContainsFunc(s.skippedDevices, func(skipped entry) bool { return skipped.dir == e.dir })
	return isSkipped || s.readingOf(e).busy
}

// netdevsOf returns the newest netdevs that are known of a device.
func (s *scanner) netdevsOf(e entry) []rdma.Netdev {
	if netdevs, isRead := s.stuckNetdevs.get().value[e.dir]; isRead && s.isBehind(e) {
		return netdevs
	}
	return s.readingOf(e).value.Netdevs
}

// readStuckNetdevs reads the netdevs of each hardware device that is behind. It reports whether it had to skip that.
func (s *scanner) readStuckNetdevs(ctx context.Context, t tree, patience time.Duration) (skipped bool) {
	// The job runs on another goroutine, so it needs copies of what the scanner knows.
	var stuck []entry
	lastNetdevs := map[string][]rdma.Netdev{}
	for _, e := range s.listing.get().value.entries {
		if functionOf(e.parent) != "" && s.isBehind(e) && s.readingOf(e).value.Kind != rdma.Software {
			stuck = append(stuck, e)
			lastNetdevs[e.dir] = s.readingOf(e).value.Netdevs
		}
	}
	if len(stuck) == 0 && len(s.stuckNetdevs.get().value) == 0 {
		return false
	}
	job := s.stuckNetdevs.read(func(_ map[string][]rdma.Netdev, set func(map[string][]rdma.Netdev)) {
		netdevs := map[string][]rdma.Netdev{}
		for _, e := range stuck {
			netdevs[e.dir] = t.netdevsWithoutFirmware(e.parent, lastNetdevs[e.dir])
		}
		set(netdevs)
	})
	return s.runUnlessBusy(ctx, patience, job)
}

// netdevsWithoutFirmware returns the netdevs of a device on a PCI function or an SF. Only the firmware
// tells which port has which netdev, so that comes from the last answer, and so do the netdevs on the card's other functions.
func (t tree) netdevsWithoutFirmware(parent string, last []rdma.Netdev) []rdma.Netdev {
	lastPorts := map[int]int{}
	for _, n := range last {
		lastPorts[n.Index] = n.Port
	}
	netdevs := t.netdevsOf(parent)
	if isFunction(parent) {
		for _, n := range t.spareNetdevs(parent) {
			if _, wasItsOwn := lastPorts[n.Index]; wasItsOwn {
				netdevs = append(netdevs, n)
			}
		}
	}
	for i, n := range netdevs {
		if port, isKnown := lastPorts[n.Index]; isKnown {
			netdevs[i].Port = port
		}
	}
	return t.withMTUs(t.withUppers(t.withBonds(netdevs)))
}
