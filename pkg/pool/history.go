package pool

// This file keeps the history of each adapter: what it has had while a pool selected it.
// The history belongs to the node, so it outlasts edits of the config, and reboots. SIGHUP ends it.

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
	// Selected tells that a pool has selected the adapter. The next six fields are from those times.
	Selected bool `json:"selected,omitempty"`
	// Name is the last that it had as a member.
	Name    string          `json:"name,omitempty"`
	IfNames []string        `json:"ifNames,omitempty"`
	Files   []rdma.FileKind `json:"files,omitempty"`
	// Links has an entry for each port that has been ACTIVE, with the Gb/s that it has carried last.
	// That rate stays while the port is too slow for a rule.
	Links map[int]float64 `json:"links,omitempty"`
	// Subnets has, by port, the hostSubnets in which it has had a parent link.
	Subnets map[int][]netip.Prefix `json:"subnets,omitempty"`
	// Gateways are those through which its parent links have reached the other links of a network.
	Gateways []formerGateway `json:"gateways,omitempty"`

	// FaultSince is when the adapter, or one of its links, went away. It is zero while all are there.
	FaultSince time.Time  `json:"faultSince,omitzero"`
	Failure    failure    `json:"failure,omitzero"`
	Accepted   acceptance `json:"accepted,omitzero"`
	Identity   identity   `json:"identity,omitzero"`
}

// A formerGateway is the last gateway that one port has had in one hostSubnet.
type formerGateway struct {
	Port    int          `json:"port"`
	Host    netip.Prefix `json:"hostSubnet"`
	Address netip.Addr   `json:"address"`
}

func (g formerGateway) isOf(parent rdma.Parent) bool {
	return g.Port == parent.Port && g.Host == parent.Host
}

// hasLostGateway reports whether no route of a parent leads through its former gateway any more.
// While one does, an edit may be the reason why that gateway no longer counts.
func (h adapterHistory) hasLostGateway(parent rdma.Parent) bool {
	i := slices.IndexFunc(h.Gateways, func(g formerGateway) bool { return g.isOf(parent) })
	return i >= 0 && !parent.Netdev.UsesGateway(h.Gateways[i].Address)
}

// afterScan returns the histories with what a scan shows, before any pool is built.
func (all histories) afterScan(host rdma.Host, now time.Time) histories {
	next := histories{}
	for key, h := range all {
		if !h.Selected && !h.Failure.exists() && !h.Identity.Awaited {
			continue // nothing is lost with this history, unless the adapter is still there
		}
		if !h.Identity.Awaited {
			h.FaultSince = notAfter(cmp.Or(h.FaultSince, now), now)
		}
		next[key] = h
	}
	for _, d := range host.Devices {
		if d.IsVirtual() || d.Unidentified {
			continue
		}
		h := all[d.Key]
		h.Identity = h.Identity.afterScan(d)
		h.Accepted = h.Accepted.afterScan(d)
		if h.hasAllLinks(d) {
			h.FaultSince = time.Time{}
		} else {
			h.FaultSince = notAfter(cmp.Or(h.FaultSince, now), now)
		}
		for _, partner := range d.Partners {
			h.Failure = cmp.Or(h.Failure, all[partner].Failure)       // its dead link may have just joined the LAG
			next[partner] = adapterHistory{Links: all[partner].Links} // it is no adapter of its own now
		}
		next[d.Key] = h
	}
	return next
}

// asPartnerOf returns the history of a function whose link is now a part of
// a LAG. It matters if the LAG is taken apart, or does not form after a reboot.
func (h adapterHistory) asPartnerOf(lag rdma.Device, ofLAG adapterHistory) adapterHistory {
	next := adapterHistory{Selected: true, Links: h.Links, Failure: ofLAG.Failure}
	if port := lag.Ports[0]; port.State == rdma.Active && len(deadBondLinks(lag, port)) == 0 {
		next.Links = map[int]float64{port.Number: port.RateGbps}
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
func (all histories) afterPools(pools []*Pool, c *config.Config, now time.Time) histories {
	next := maps.Clone(all)
	isTooSlow := map[string]bool{}
	for _, p := range pools {
		for _, m := range p.Members {
			isTooSlow[m.Device.Key] = isTooSlow[m.Device.Key] || m.Problem.Cause == Slow
		}
	}
	var selected []rdma.Device
	for _, p := range pools {
		for _, m := range slices.Concat(p.Members, p.withheld.faulty) {
			if h, hasHistory := next[m.Device.Key]; hasHistory {
				next[m.Device.Key] = h.asSelected(m, isTooSlow[m.Device.Key])
				selected = append(selected, m.Device)
			}
		}
		for _, m := range p.Members {
			if h, hasHistory := next[m.Device.Key]; hasHistory {
				next[m.Device.Key] = h.asMember(m, c)
			}
		}
	}
	next.addFailures(pools, all, now)
	for _, d := range selected {
		for _, partner := range d.Partners {
			next[partner] = next[partner].asPartnerOf(d, next[d.Key])
		}
	}
	return next
}

// forgetUnwanted ends the history of each sound adapter that no pool selects any more. Its
// cable may then be taken out on purpose, and a later edit that selects it again must not blame the node.
func (all histories) forgetUnwanted(s *Snapshot) {
	for i, d := range s.Host.Devices {
		isWanted := slices.ContainsFunc(s.Pools, func(p *Pool) bool { return p.Verdicts[i].In || p.Verdicts[i].Problem.Exists() })
		if h := all[d.Key]; h.Selected && !isWanted && !h.Failure.exists() {
			all[d.Key] = adapterHistory{Accepted: h.Accepted, Identity: h.Identity}
		}
	}
}

// addFailures gives a failure to each adapter for whose problem the node is to blame. A failure of before goes on.
func (all histories) addFailures(pools []*Pool, before histories, now time.Time) {
	for _, p := range pools {
		for _, problem := range p.DeviceProblems {
			key := problem.Subject
			h, hasHistory := all[key]
			if !hasHistory && problem.Cause != Dead {
				continue // a VF or an SF, or a device whose kind is not known yet
			}
			if problem.Blame() == BlameNode {
				h.Failure = cmp.Or(h.Failure, before[key].Failure).with(problem.Problem, now)
				all[key] = h
			} else if problem.Cause == Pending && !h.Failure.exists() {
				h.Failure = before[key].Failure // it is not known yet whether that has ended
				all[key] = h
			}
		}
	}
}

// asSelected adds what an adapter that a pool selects has now. The caller sets Failure again if the adapter has a fault.
func (h adapterHistory) asSelected(m Member, isTooSlow bool) adapterHistory {
	d := m.Device
	h.Selected, h.Failure = true, failure{}
	if names := selector.IfNames.Values(d); len(names) > 0 {
		h.IfNames = names
	}
	for _, file := range m.Files {
		kind := rdma.KindOf(file)
		hasAllOfKind := !slices.Contains(d.Missing([]rdma.FileKind{kind}), kind)
		if hasAllOfKind && !slices.Contains(h.Files, kind) {
			h.Files = append(slices.Clip(h.Files), kind)
		}
	}
	links := map[int]float64{}
	maps.Copy(links, h.Links)
	for _, port := range m.Ports {
		if port.State != rdma.Active {
			continue
		}
		links[port.Number] = d.Carries(port)
		if isTooSlow {
			links[port.Number] = max(h.Links[port.Number], d.Carries(port))
		}
	}
	h.Links = links
	return h
}

// asMember adds what only an adapter that pods can get has. Such an adapter
// has no use for a subnet that has left the config, so that is no loss if the config names it again.
func (h adapterHistory) asMember(m Member, c *config.Config) adapterHistory {
	h.Name = m.Device.Name
	subnets := map[int][]netip.Prefix{}
	add := func(port int, subnet netip.Prefix) {
		if hasHostSubnet(c, subnet) && !slices.Contains(subnets[port], subnet) {
			subnets[port] = append(subnets[port], subnet)
		}
	}
	for port, earlier := range h.Subnets {
		for _, subnet := range earlier {
			add(port, subnet)
		}
	}
	for _, parent := range m.Parents {
		add(parent.Port, parent.Host)
	}
	h.Subnets = subnets

	isOutdated := func(g formerGateway) bool { return !hasHostSubnet(c, g.Host) || slices.ContainsFunc(m.Parents, g.isOf) }
	h.Gateways = slices.DeleteFunc(slices.Clone(h.Gateways), isOutdated)
	for _, parent := range m.Parents {
		if gateway := parent.Way.Gateway(); gateway.IsValid() && parent.LeavesLink() {
			h.Gateways = append(h.Gateways, formerGateway{Port: parent.Port, Host: parent.Host, Address: gateway})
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

// afterReboot returns what is still true after a reboot. An adapter that was away for the
// whole boot is forgotten, unless it is a dead card, or a pool still misses adapters.
func (all histories) afterReboot(poolsAwaitAdapters bool) histories {
	next := all.withStandIns()
	for key, h := range next {
		isDeadCard := !h.Failure.Since.IsZero() // nothing else can fail in a boot in which it is away
		if h.Identity.Awaited && !isDeadCard && !poolsAwaitAdapters {
			delete(next, key)
			continue
		}
		h.Failure = h.Failure.afterReboot()
		h.FaultSince = time.Time{}
		h.Identity.Awaited, h.Identity.New = true, false
		next[key] = h
	}
	return next
}
