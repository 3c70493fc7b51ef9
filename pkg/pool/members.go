package pool

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Member is a device in a pool.
type Member struct {
	Device rdma.Device
	// Ports are those that the selectors ask for.
	Ports []rdma.Port
	// Files are the device files that a pod gets.
	Files []string
	// Parents are the host's links on which a pod gets its interfaces.
	Parents []rdma.Parent
	// Usable is false once the pool's health rule counts the device as down.
	Usable bool
	// Problem tells why none of its ports is good. It is also set during a grace period, and without a health rule.
	Problem Problem
}

// MayBeRepresentor reports whether a port may be inactive on purpose, since it may belong to a representor.
func (m Member) MayBeRepresentor(port rdma.Port) bool {
	return m.Device.PhysicalPortsUnknown && !m.Problem.Exists() && port.State != rdma.Active
}

// Adapters returns members in the form that a grant records.
func Adapters(members []Member) []grant.Adapter {
	adapters := make([]grant.Adapter, len(members))
	for i, m := range members {
		adapters[i] = grant.Adapter{Key: m.Device.Key, Name: m.Device.Name}
		for _, port := range m.Ports {
			adapters[i].Ports = append(adapters[i].Ports, port.Number)
		}
	}
	return adapters
}

// filesOf returns the device files of some members, each once and in natural order.
func filesOf(members []Member) []string {
	var files []string
	for _, m := range members {
		files = append(files, m.Files...)
	}
	slices.SortFunc(files, rdma.CompareNames)
	return slices.Compact(files)
}

func byName(a, b Member) int { return rdma.CompareNames(a.Device.Name, b.Device.Name) }

func (p *Pool) hasMember(d rdma.Device) bool {
	return slices.ContainsFunc(p.Members, func(m Member) bool { return m.Device.Key == d.Key })
}

// slotPrefix starts the IDs of a device's slots in a perDevice pool.
func slotPrefix(deviceKey string) string { return deviceKey + "-" }

// indexBySlotPrefix returns nil unless the pool is perDevice.
func (b builder) indexBySlotPrefix(members []Member) map[string]*Member {
	if !b.entry.PerDevice {
		return nil
	}
	index := make(map[string]*Member, len(members))
	for i := range members {
		index[slotPrefix(members[i].Device.Key)] = &members[i]
	}
	return index
}
