package pool

// This file tells why the addresses of an adapter do not fit a pool's networks.

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A misfit is an address that makes no parent link.
type misfit struct {
	netdev   rdma.Netdev
	address  netip.Prefix
	isLeased bool
	// network is the one whose hostSubnet has the address. It is zero if there is none.
	network rdma.Network
}

// describeAddresses names the address that comes closest to a hostSubnet, with the reason why it does not fit.
func (b builder) describeAddresses(m Member) (fact, fix string) {
	var names []string
	var misfits []misfit
	for _, n := range m.Device.Netdevs {
		isOnPort := func(port rdma.Port) bool { return m.Device.MayCarry(port.Number, n) }
		if !slices.ContainsFunc(m.Ports, isOnPort) {
			continue
		}
		names = append(names, n.Name)
		for _, address := range slices.Concat(n.Addresses, n.Leases, n.Deprecated) {
			isLeased := slices.Contains(n.Leases, address)
			misfits = append(misfits, misfit{netdev: n, address: address, isLeased: isLeased, network: b.networkOf(n, address)})
		}
	}

	const shown = 3
	switch {
	case len(names) == 0:
		return "it has no interface on the host", "exclude it, or run the plugin with hostNetwork"
	case len(misfits) == 0:
		return "it has no IP address on " + wording.Join(names, " or ", shown),
			"give it an address in a hostSubnet of networks, or exclude it"
	}
	return b.describeMisfit(slices.MaxFunc(misfits, func(x, y misfit) int { return b.closeness(x) - b.closeness(y) }))
}

// networkOf returns the pool's network whose hostSubnet has an address of a link, or zero.
func (b builder) networkOf(link rdma.Netdev, address netip.Prefix) rdma.Network {
	for _, network := range b.entry.Networks {
		if network.MayHold(link, address) {
			return network
		}
	}
	return rdma.Network{}
}

// closeness is highest for an address in a hostSubnet, and lowest for one of a family that the pool does not use.
func (b builder) closeness(m misfit) int {
	hasFamily := func(n rdma.Network) bool { return n.IsIPv6() == m.address.Addr().Is6() }
	switch {
	case m.network.Host.IsValid():
		return 2
	case slices.ContainsFunc(b.entry.Networks, hasFamily):
		return 1
	}
	return 0
}

func (b builder) describeMisfit(m misfit) (fact, fix string) {
	has := fmt.Sprintf("%s has %s", m.netdev.Name, m.netdev.Describe(m.address))
	hostSubnet := m.network.Host
	switch {
	case !hostSubnet.IsValid():
		return has + ", which is in no hostSubnet of networks", "correct the address, exclude the adapter, or " + b.fixInConfig(m)
	case slices.Contains(m.netdev.Deprecated, m.address):
		return has + ", which is deprecated", "give the link an address that is not deprecated, or check that the router still advertises its prefix"
	case m.isLeased:
		return has + " as a lease, for example from DHCP, and a podSubnet needs a static address",
			fmt.Sprintf("give the link a static address in %s, or use podRange in place of podSubnet", hostSubnet)
	}
	return fmt.Sprintf("%s, whose subnet is only a part of the hostSubnet %s", has, hostSubnet),
		fmt.Sprintf("give the link an address with /%d if the rail is one L2 network, or %s", hostSubnet.Bits(), b.fixInConfig(m))
}

// fixInConfig says how the config can serve a link with this address. It advises only subnets that validate accepts.
func (b builder) fixInConfig(m misfit) string {
	subnet := m.address.Masked()
	hasGateway := len(m.netdev.Routes[m.address]) > 0 // the routers already know the link's own subnet, and no podSubnet
	podSizes, canHaveBlocks := b.in.Config.PodSubnetSizesFor(b.entry, subnet)
	switch {
	case subnet.Addr().IsLinkLocalUnicast():
		return "use Multus in place of networks"
	case isOneLink(subnet) && (subnet.Addr().Is6() || m.isLeased):
		return "use hostNetwork in place of networks"
	case isOneLink(subnet):
		return `write a hostSubnet that holds all such links, with "routed": true, if the switch can route a block to the host`
	case subnet.Addr().Is6():
		return "write a hostSubnet that holds that prefix"
	case m.isLeased || hasGateway || !canHaveBlocks:
		return fmt.Sprintf("write a hostSubnet that holds %s, with a podRange", subnet)
	}
	return fmt.Sprintf("write the hostSubnet %s, with a podSubnet of %s", subnet, podSizes)
}

// isOneLink reports whether a subnet has addresses only for a host and its switch, as a /30 or a /31 has.
func isOneLink(subnet netip.Prefix) bool { return rdma.SizeOf(subnet) <= 4 }
