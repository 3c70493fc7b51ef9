package inventory

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// looseNetdevs are the netdevs that cannot be found from the folder of any RDMA device.
type looseNetdevs struct {
	// children are the IPoIB children that sysfs keeps under /sys/devices/virtual, with the netdevs above
	// them. The key is a child's iflink: the index of its parent, and its only tie to that parent.
	children map[int][]rdma.Netdev
	// nics are the netdevs of PCI functions that have no RDMA device.
	nics []rdma.NIC
}

// looseNetdevs looks through all netdevs of the host, except those whose names are known.
func (t tree) looseNetdevs(known map[string]bool) looseNetdevs {
	loose := looseNetdevs{children: map[int][]rdma.Netdev{}}
	unrecorded := t.unrecorded() // a snapshot has no use for the veth of every pod
	for _, name := range unrecorded.list(netDir, "") {
		if known[name] {
			continue
		}
		link := netDir + "/" + name
		if function := functionOf(unrecorded.target(link)); function != "" {
			if !t.hasRDMADevice(function) {
				loose.nics = append(loose.nics, t.plainNIC(name, function))
			}
			continue
		}
		if netdevLayers[unrecorded.text(link+"/type")] == rdma.InfiniBand {
			dir := t.folder(link)
			parentIndex := t.number(dir+"/iflink", -1)
			child := t.netdev(dir, rdma.Upper, 0)
			loose.children[parentIndex] = append(loose.children[parentIndex], t.withUppers([]rdma.Netdev{child})...)
		}
	}
	return loose
}

// plainNIC describes a netdev of a PCI function that has no RDMA device.
func (t tree) plainNIC(name, function string) rdma.NIC {
	return rdma.NIC{Driver: t.driver(function), Names: t.namesAbove(name, t.folder(netDir+"/"+name))}
}

// withChildren returns a copy of a device's netdevs, followed by their IPoIB children.
func (l looseNetdevs) withChildren(netdevs []rdma.Netdev) []rdma.Netdev {
	all := slices.Clone(netdevs)
	for _, parent := range netdevs {
		if parent.Role != rdma.Own || parent.LinkLayer != rdma.InfiniBand {
			continue
		}
		for _, child := range l.children[parent.Index] {
			child.Port = parent.Port
			isSame := func(n rdma.Netdev) bool { return n.Name == child.Name && n.Port == child.Port }
			if !slices.ContainsFunc(all, isSame) {
				all = append(all, child)
			}
		}
	}
	return all
}
