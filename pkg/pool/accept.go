package pool

// With SIGHUP, the operator accepts the node and the config as they are. That is permanent, and holds also after a reboot.

import (
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Accepting returns the memory after SIGHUP.
func (m Memory) Accepting(host rdma.Host, now time.Time) Memory {
	m.AcceptedAt = now
	m.AcceptedCards = nil
	for _, card := range host.BareCards {
		m.AcceptedCards = append(m.AcceptedCards, card.PCI.Address)
	}
	m.Failed = nil
	m.Adapters = histories{}
	for _, d := range host.Devices {
		if !d.IsVirtual() {
			m.Adapters[d.Key] = adapterHistory{Accepted: acceptanceOf(d)}
		}
	}
	m.Ports = maps.Clone(m.Ports)
	for key, r := range m.Ports {
		r.Recent, r.Peak, r.ChangedAt = nil, 0, time.Time{} // Flaps stays, since a metric counts it
		m.Ports[key] = r
	}
	m.Pools = maps.Clone(m.Pools)
	for resource, p := range m.Pools {
		m.Pools[resource] = p.accepting(host)
	}
	return m
}

func (p poolMemory) accepting(host rdma.Host) poolMemory {
	p.Awaited, p.AwaitedOthers, p.Others = 0, 0, nil
	p.Emptied, p.Failure = false, failure{}
	p.Origins, p.Parents, p.ParentLinks = nil, nil, nil
	p.Installed = ""
	if p.Uplink.Rule == ruleSuspended {
		p.Uplink.Rule = ruleApplied
	}
	members := map[string]deviceMemory{}
	for key, r := range p.Devices {
		if r.Member {
			r.Worked = false
			members[key] = r
		}
	}
	p.Devices = members

	// An exclusion ends if its device has another name. It stays if the device has no name, as when its netdev is in a pod.
	p.Excluded = maps.Clone(p.Excluded)
	for _, d := range host.Devices {
		exclusion, isExcluded := p.Excluded[d.Key]
		if isExcluded && !d.Unidentified && exclusion.Renamed(d) {
			delete(p.Excluded, d.Key)
		}
	}
	return p
}

// accepted returns a problem as one that the operator has accepted.
func (p Problem) accepted() Problem {
	p.History, p.Fix = Accepted, "that was accepted with SIGHUP"
	return p
}

// An acceptance has the faults of one adapter that the hardware keeps showing, and that the operator has accepted.
// Each ends once it is mended, so that the same fault counts if it comes again.
type acceptance struct {
	// PCIeGbps is what its degraded PCIe link carried, or 0.
	PCIeGbps float64 `json:"pcieGbps,omitempty"`
	// BondLinks names its dead links in a bond.
	BondLinks []string `json:"bondLinks,omitempty"`
}

func acceptanceOf(d rdma.Device) acceptance {
	link, _ := d.SlowestDegradedLink() // without one, the zero link carries 0
	a := acceptance{PCIeGbps: link.Gbps()}
	for _, port := range d.Ports {
		a.BondLinks = append(a.BondLinks, deadBondLinks(d, port)...)
	}
	return a
}

// deadBondLinks returns the names of a port's links that are in a bond, and carry nothing.
func deadBondLinks(d rdma.Device, port rdma.Port) []string {
	var names []string
	for _, link := range d.BondLinks(port) {
		if link.Bond.Down || port.State != rdma.Active {
			names = append(names, link.Name)
		}
	}
	return names
}

// afterScan drops what has been mended.
func (a acceptance) afterScan(d rdma.Device) acceptance {
	if _, isDegraded := d.SlowestDegradedLink(); !isDegraded && len(d.PCIe) > 0 {
		a.PCIeGbps = 0
	}
	for _, port := range d.Ports {
		stillDead := deadBondLinks(d, port)
		for _, link := range d.BondLinks(port) {
			if !slices.Contains(stillDead, link.Name) {
				a.BondLinks = slices.DeleteFunc(slices.Clone(a.BondLinks), func(name string) bool { return name == link.Name })
			}
		}
	}
	return a
}

// coversPCIe reports whether the adapter's PCIe links are no worse than they were when they were accepted.
func (a acceptance) coversPCIe(d rdma.Device) bool {
	link, _ := d.SlowestDegradedLink()
	return a.PCIeGbps > 0 && link.Gbps() >= a.PCIeGbps
}

// lacksBondLink reports whether a port has a dead link in a bond that was not accepted.
func (a acceptance) lacksBondLink(d rdma.Device, port rdma.Port) bool {
	isNew := func(name string) bool { return !slices.Contains(a.BondLinks, name) }
	return slices.ContainsFunc(deadBondLinks(d, port), isNew)
}
