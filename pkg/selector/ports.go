package selector

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// ports returns those of a device's ports that linkTypes and ifNames ask for.
func (c compiled) ports(d rdma.Device) []rdma.Port {
	hasWantedLayer := func(p rdma.Port) bool { return c[LinkTypes].match(string(p.LinkLayer)) }
	hasWantedNetdev := func(p rdma.Port) bool {
		return slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Port == p.Number && c.wantsNetdev(n) })
	}
	ports := narrow(d.Ports, hasWantedLayer)
	return narrow(ports, hasWantedNetdev)
}

func (c compiled) wantsNetdev(n rdma.Netdev) bool {
	_, found := c.find(IfNames, rdma.Device{Netdevs: []rdma.Netdev{n}})
	return found
}

// narrow returns the wanted ports. If no port is wanted, the selector does not choose
// between them, and narrow returns them all.
func narrow(ports []rdma.Port, isWanted func(rdma.Port) bool) []rdma.Port {
	if len(ports) < 2 || !slices.ContainsFunc(ports, isWanted) {
		return ports
	}
	return slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return !isWanted(p) })
}
