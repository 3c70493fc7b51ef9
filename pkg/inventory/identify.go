package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// unidentified returns what the listing alone tells about a device.
func (e entry) unidentified() rdma.Device {
	d := rdma.Device{
		Name:         e.name,
		Key:          e.name,
		Kind:         rdma.PF,
		NUMANode:     -1,
		Ports:        []rdma.Port{{Number: 1}},
		Unidentified: true,
		Dir:          e.dir,
	}
	if isFunction(e.parent) {
		d.Key = path.Base(e.parent)
	}
	for _, sub := range e.subDevices {
		d.SubDevices = append(d.SubDevices, sub.name)
	}
	return d
}

// identify reads everything about a device except the state of its ports. Before each step
// that can block, and at the end, it passes what it knows so far to progress. Other goroutines
// read those values, so each step returns a new device and does not change the slices of the old one.
func (t tree) identify(e entry, vpds *memo[vpd], progress func(rdma.Device)) rdma.Device {
	d := e.unidentified()
	d.BoardID = t.text(e.dir + "/board_id")
	d.Firmware = t.text(e.dir + "/fw_ver") // the driver knows both without a command to the firmware
	d.Ports = t.ports(d)

	rxeNetdev := t.text(e.dir + "/parent")
	isSoftware := rxeNetdev != "" || strings.HasPrefix(e.dir, "/sys/devices/virtual/")
	switch {
	case isSoftware:
		d = t.asSoftware(d, rxeNetdev)
	case e.parent != "":
		d = t.withPCI(d, e.parent)
		progress(d)
		d = t.withNetdevs(d, e.parent)
		d.Partners = partnersOf(d)
	}
	d.Netdevs = t.withBonds(d.Netdevs)
	d.Netdevs = t.withUppers(d.Netdevs)
	d.Netdevs = t.withMTUs(d.Netdevs)
	d.Ports = t.completePorts(d)
	for _, sub := range e.subDevices {
		d.SubPorts += len(t.list(sub.dir+"/ports", ""))
	}

	if mayBeBridge(d) {
		progress(d)
		card := t.cardVPD(functionOf(e.parent), vpds)
		d.VPDUnread = card.unread
		if card.marked {
			d.Kind = rdma.Management
		}
	}
	d.Unidentified = false
	progress(d)
	return d
}

// asSoftware returns d as a software device, with its key and its netdev. rxeNetdev is the
// netdev that Soft-RoCE (rxe) names in its file "parent". It is empty for siw, which has no such file.
func (t tree) asSoftware(d rdma.Device, rxeNetdev string) rdma.Device {
	d.Kind = rdma.Software
	d.Ports = slices.Clone(d.Ports)
	d.Ports[0].Netdev = t.portNetdevs(d.Name)[d.Ports[0].Number]
	if rxeNetdev != "" {
		d.Key = "rxe-" + rxeNetdev
		d.Netdevs = t.softwareNetdevs(rxeNetdev)
		return d
	}
	// The GID table names the netdev. That would not work for hardware, whose
	// table also lists the netdevs of other network namespaces.
	netdev := cmp.Or(t.text(d.Dir+"/ports/1/gid_attrs/ndevs/0"), d.Ports[0].Netdev)
	d.Key = "sw-" + cmp.Or(netdev, d.Name)
	d.Netdevs = t.softwareNetdevs(netdev)
	return d
}

// withNetdevs returns a hardware device with its netdevs, and with only its physical ports.
func (t tree) withNetdevs(d rdma.Device, parent string) rdma.Device {
	d.Netdevs = t.netdevsOf(parent)
	// Only a PF can use the netdevs of the card's other functions.
	isPF := d.Kind == rdma.PF && d.PCI.Address == path.Base(parent)
	if mayHaveRepresentorPorts(d) {
		var spare []rdma.Netdev
		if isPF {
			spare = t.spareNetdevs(parent)
		}
		d = withPhysicalPorts(d, spare, t.portNetdevs(d.Name))
	}
	if !isPF || len(d.Netdevs) == 0 {
		return d
	}
	for _, partner := range t.lagPartners(d.Name, parent, d.Netdevs[0]) {
		isListed := slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Name == partner.Name })
		if !isListed {
			d.Netdevs = append(d.Netdevs, partner)
		}
	}
	return d
}
