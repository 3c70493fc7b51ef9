package inventory

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// This file finds the physical ports of a device. In switchdev mode, each representor adds a port
// to the RDMA device, and dev_port is 0 for all netdevs. So sysfs does not tell which ports
// carry traffic, or which netdev belongs to which port.

// maxPlainPorts is the most ports that an ordinary card has. A card with more has planes or representors.
const maxPlainPorts = 2

// mayHaveRepresentorPorts is false for a device with one port, and for one with only InfiniBand ports.
func mayHaveRepresentorPorts(d rdma.Device) bool {
	isNotInfiniBand := func(p rdma.Port) bool { return p.LinkLayer != rdma.InfiniBand }
	return len(d.Ports) > 1 && slices.ContainsFunc(d.Ports, isNotInfiniBand)
}

// withPhysicalPorts returns the device with only its physical ports, and with its own netdevs tied to those.
// spare are the netdevs of the card's other functions. portNetdevs is what RDMA netlink says, and may be empty.
func withPhysicalPorts(d rdma.Device, spare []rdma.Netdev, portNetdevs map[int]string) rdma.Device {
	isSwitchdev := countRole(d.Netdevs, rdma.Representor) > 0
	hasExtraPorts := isSwitchdev || len(d.Ports) > maxPlainPorts

	portOf := portsByNetdev(d, portNetdevs)
	isMapped := func(n rdma.Netdev) bool { return n.Role == rdma.Own && portOf[n.Name] != 0 }
	if slices.ContainsFunc(d.Netdevs, isMapped) || slices.ContainsFunc(spare, isMapped) {
		mappedSpare := slices.DeleteFunc(slices.Clone(spare), func(n rdma.Netdev) bool { return !isMapped(n) })
		d.Netdevs = slices.Concat(d.Netdevs, mappedSpare)
		d = withPortMap(d, portOf)
		if hasExtraPorts {
			d.Ports = slices.DeleteFunc(d.Ports, func(p rdma.Port) bool { return p.Netdev == "" })
		}
		return d
	}

	// Netlink names none of the card's own netdevs, so the shape of the card must tell.
	hasPlanesOnOtherFunctions := hasExtraPorts && len(spare) > 0
	hasPlanesOnThisFunction := isSwitchdev && countRole(d.Netdevs, rdma.Own) > 1
	switch {
	case hasPlanesOnOtherFunctions || hasPlanesOnThisFunction:
		d.Netdevs = withOwnPort(slices.Concat(d.Netdevs, spare), 0)
		d.PhysicalPortsUnknown = true
	case isSwitchdev:
		d.Ports = d.Ports[len(d.Ports)-1:] // the physical port comes after those of the representors
		d.Netdevs = withOwnPort(d.Netdevs, d.Ports[0].Number)
	}
	return d
}

// portsByNetdev reverses portNetdevs. It leaves out ports that the device does not have.
func portsByNetdev(d rdma.Device, portNetdevs map[int]string) map[string]int {
	portOf := map[string]int{}
	for _, p := range d.Ports {
		if name, found := portNetdevs[p.Number]; found {
			portOf[name] = p.Number
		}
	}
	return portOf
}

// withPortMap returns the device with each own netdev in portOf tied to its port, in both directions.
func withPortMap(d rdma.Device, portOf map[string]int) rdma.Device {
	d.Netdevs = slices.Clone(d.Netdevs)
	d.Ports = slices.Clone(d.Ports)
	for i, n := range d.Netdevs {
		j := slices.IndexFunc(d.Ports, func(p rdma.Port) bool { return p.Number == portOf[n.Name] })
		if n.Role == rdma.Own && j >= 0 {
			d.Netdevs[i].Port = d.Ports[j].Number
			d.Ports[j].Netdev = n.Name
		}
	}
	return d
}

// withOwnPort returns a copy of the netdevs, in which each own netdev has the given port.
func withOwnPort(netdevs []rdma.Netdev, port int) []rdma.Netdev {
	netdevs = slices.Clone(netdevs)
	for i, n := range netdevs {
		if n.Role == rdma.Own {
			netdevs[i].Port = port
		}
	}
	return netdevs
}

func countRole(netdevs []rdma.Netdev, role rdma.Role) int {
	count := 0
	for _, n := range netdevs {
		if n.Role == role {
			count++
		}
	}
	return count
}
