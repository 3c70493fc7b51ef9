package pool

// This file keeps the history of each adapter: what it has had while a pool selected it.
// The history belongs to the node, so it outlasts edits of the config, and reboots. Only SIGHUP ends it.

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// histories is keyed by an adapter's key. It has no VF or SF.
type histories map[string]adapterHistory

// An adapterHistory is what the node knows of the past of one adapter.
type adapterHistory struct {
	// Selected tells that a pool has selected the adapter. The next five fields are from those times.
	Selected bool `json:"selected,omitempty"`
	// Name is the last that it had as a member.
	Name    string          `json:"name,omitempty"`
	IfNames []string        `json:"ifNames,omitempty"`
	Files   []rdma.FileKind `json:"files,omitempty"`
	// Links has an entry for each port that has been ACTIVE, with the most Gb/s that it has carried.
	Links map[int]float64 `json:"links,omitempty"`
	// Subnets are the hostSubnets in which it has had a parent link, and that the config still names.
	Subnets []netip.Prefix `json:"subnets,omitempty"`

	// FaultSince is when the adapter, or one of its links, went away. It is zero while all are there.
	FaultSince time.Time `json:"faultSince,omitzero"`
	// Failed tells that the node is to blame for a problem of the adapter. The adapter then gets no time to come back.
	Failed   bool       `json:"failed,omitempty"`
	Accepted acceptance `json:"accepted,omitzero"`
	Identity identity   `json:"identity,omitzero"`
}

func isVirtual(d rdma.Device) bool { return d.Kind == rdma.VF || d.Kind == rdma.SF }

// afterScan returns the histories with what a scan shows, before any pool is built.
func (before histories) afterScan(host rdma.Host, now time.Time) histories {
	next := histories{}
	for key, h := range before {
		if !h.Selected && !h.Failed && !h.Identity.Awaited {
			continue // nothing is lost with this history, unless the adapter is still there
		}
		if !h.Identity.Awaited {
			h.FaultSince = notAfter(cmp.Or(h.FaultSince, now), now)
		}
		next[key] = h
	}
	for _, d := range host.Devices {
		if isVirtual(d) || d.Unidentified {
			continue
		}
		h := before[d.Key]
		h.Identity = h.Identity.afterScan(d)
		h.Accepted = h.Accepted.afterScan(d)
		if h.hasAllLinks(d) {
			h.FaultSince = time.Time{}
		} else {
			h.FaultSince = notAfter(cmp.Or(h.FaultSince, now), now)
		}
		next[d.Key] = h
		for _, partner := range d.Partners {
			next[partner] = adapterHistory{Selected: h.Selected} // its link is now a part of this adapter
		}
	}
	return next
}

// hasAllLinks reports whether each link that has worked, and each link of a bond, is up.
func (h adapterHistory) hasAllLinks(d rdma.Device) bool {
	for _, port := range d.Ports {
		_, hasWorked := h.Links[port.Number]
		if hasWorked && port.State != rdma.Active || h.Accepted.lacksBondLink(d, port) {
			return false
		}
	}
	return true
}

// afterPools returns the histories with what the pools have found out.
func (before histories) afterPools(pools []*Pool, c *config.Config) histories {
	next := maps.Clone(before)
	for _, p := range pools {
		for _, m := range p.Members {
			if h, hasHistory := next[m.Device.Key]; hasHistory {
				next[m.Device.Key] = h.asMember(m)
			}
		}
		for _, m := range p.withheld.faulty {
			if h, hasHistory := next[m.Device.Key]; hasHistory {
				next[m.Device.Key] = h.asSelected(m)
			}
		}
	}
	for _, p := range pools {
		for _, problem := range p.DeviceProblems {
			h, hasHistory := next[problem.Subject]
			hasFailed := problem.Blame() == BlameNode && (hasHistory || problem.Cause == Dead)
			mayStillFail := problem.Cause == Pending && before[problem.Subject].Failed
			if hasFailed || mayStillFail {
				h.Failed = true
				next[problem.Subject] = h
			}
		}
	}
	for key, h := range next {
		if len(h.Subnets) > 0 {
			h.Subnets = slices.DeleteFunc(slices.Clone(h.Subnets), func(s netip.Prefix) bool { return !hasHostSubnet(c, s) })
			next[key] = h
		}
	}
	return next
}

// asSelected adds what an adapter that a pool selects has now. The caller sets Failed again if the adapter has a fault.
func (h adapterHistory) asSelected(m Member) adapterHistory {
	d := m.Device
	h.Selected, h.Failed = true, false
	if names := selector.IfNames.Values(d); len(names) > 0 {
		h.IfNames = names
	}
	for _, file := range d.Files {
		if !slices.Contains(h.Files, file.Kind) && !slices.Contains(d.Missing([]rdma.FileKind{file.Kind}), file.Kind) {
			h.Files = append(slices.Clip(h.Files), file.Kind)
		}
	}
	links := map[int]float64{}
	maps.Copy(links, h.Links)
	for _, port := range m.Ports {
		if port.State == rdma.Active {
			links[port.Number] = max(links[port.Number], d.Carries(port))
		}
	}
	h.Links = links
	return h
}

// asMember is [adapterHistory.asSelected] for an adapter that pods can get.
func (h adapterHistory) asMember(m Member) adapterHistory {
	h = h.asSelected(m)
	h.Name = m.Device.Name
	for _, parent := range m.Parents {
		if !slices.Contains(h.Subnets, parent.Host) {
			h.Subnets = append(slices.Clip(h.Subnets), parent.Host)
		}
	}
	return h
}

func hasHostSubnet(c *config.Config, subnet netip.Prefix) bool {
	for _, p := range c.Pools {
		if slices.ContainsFunc(p.Networks, func(n rdma.Network) bool { return n.Host == subnet }) {
			return true
		}
	}
	return false
}

// afterReboot returns what is still true after a reboot.
func (before histories) afterReboot() histories {
	next := before.withStandIns()
	for key, h := range next {
		isLongGone := h.Identity.Awaited && (!h.Selected || h.Identity.Sort == "")
		if isLongGone && !h.Failed {
			delete(next, key)
			continue
		}
		h.FaultSince = time.Time{}
		h.Identity.Awaited, h.Identity.New = true, false
		next[key] = h
	}
	return next
}

// historiesOf returns the histories of the adapters. A state without any, as the release
// 3488db8 saves it, tells only that a device has had a good port. That is taken to be its first port.
func (m Memory) historiesOf(host rdma.Host) histories {
	if m.Adapters != nil {
		return m.Adapters
	}
	all := histories{}
	for _, d := range host.Devices {
		for _, p := range m.Pools {
			if p.Devices[d.Key].Worked && !isVirtual(d) && !hasActivePort(d.Ports) {
				all[d.Key] = adapterHistory{Selected: true, Links: map[int]float64{d.Ports[0].Number: 0}}
			}
		}
	}
	return all
}

func hasActivePort(ports []rdma.Port) bool {
	return slices.ContainsFunc(ports, func(port rdma.Port) bool { return port.State == rdma.Active })
}
