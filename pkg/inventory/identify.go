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
	d := rdma.Device{Name: e.name, Key: e.name, Kind: rdma.PF, NUMANode: -1, Ports: []rdma.Port{{Number: 1}}, Unidentified: true, Dir: e.dir}
	if function := functionOf(e.parent); function != "" && function == e.parent {
		d.Key = path.Base(function)
	}
	for _, sub := range e.subDevices {
		d.SubDevices = append(d.SubDevices, sub.name)
	}
	return d
}

// identify reads all of a device but the state of its ports. Before each step
// that can block, it passes what it knows so far to progress.
func (t tree) identify(e entry, vpds *memo[vpd], progress func(rdma.Device)) rdma.Device {
	d := e.unidentified()
	d.BoardID = t.text(e.dir + "/board_id")
	d.Ports = t.ports(d)
	if netdev := t.text(e.dir + "/parent"); netdev != "" || strings.HasPrefix(e.dir, "/sys/devices/virtual/") {
		t.addSoftware(&d, netdev)
	} else if e.parent != "" {
		t.addPCI(&d, e.parent)
		progress(d)
		d.Ports = slices.Clone(d.Ports) // the next steps change them
		t.addNetdevs(&d, e.parent)
	}
	for i, n := range d.Netdevs {
		if n.Role == rdma.Own && n.LinkLayer == rdma.Ethernet {
			d.Netdevs[i].Bond = t.membership(n)
		}
	}
	d.Netdevs = t.withUppers(d.Netdevs)
	for i := range d.Ports {
		t.completePort(d, &d.Ports[i])
	}
	for _, sub := range e.subDevices {
		d.SubPorts += len(t.list(sub.dir+"/ports", ""))
	}
	if mayBeBridge(d) {
		progress(d)
		t.addVPD(&d, e.parent, vpds)
	}
	d.Unidentified = false
	progress(d)
	return d
}

// addSoftware takes the netdev that rxe names in its parent file. siw has no such file.
func (t tree) addSoftware(d *rdma.Device, netdev string) {
	d.Kind = rdma.Software
	d.Ports[0].Netdev = t.portNetdevs(d.Name)[d.Ports[0].Number]
	if netdev != "" {
		d.Key = "rxe-" + netdev
	} else {
		// For hardware the GID table is no guide, since it also lists netdevs of other namespaces.
		netdev = cmp.Or(t.text(d.Dir+"/ports/1/gid_attrs/ndevs/0"), d.Ports[0].Netdev)
		d.Key = "sw-" + cmp.Or(netdev, d.Name)
	}
	d.Netdevs = t.softwareNetdevs(netdev)
}

// addNetdevs adds the netdevs of a hardware device, and drops the ports that are not uplinks.
func (t tree) addNetdevs(d *rdma.Device, parent string) {
	d.Netdevs = t.netdevsOf(parent)
	isFunction := d.Kind == rdma.PF && d.PCI.Address == path.Base(parent)
	if len(d.Ports) > 1 && slices.ContainsFunc(d.Ports, func(p rdma.Port) bool { return p.LinkLayer != rdma.InfiniBand }) {
		var spare []rdma.Netdev
		if isFunction {
			spare = t.spareNetdevs(parent)
		}
		t.keepPhysicalPorts(d, spare)
	}
	if !isFunction || len(d.Netdevs) == 0 {
		return
	}
	for _, partner := range t.lagPartners(d.Name, parent, d.Netdevs[0]) {
		if !slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Name == partner.Name }) {
			d.Netdevs = append(d.Netdevs, partner)
		}
	}
}
