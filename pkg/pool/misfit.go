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
	netdev   string
	address  netip.Prefix
	isLeased bool
	// hostSubnet is the one that the address is in. It is zero if there is none.
	hostSubnet netip.Prefix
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
		for _, address := range slices.Concat(n.Addresses, n.Leases) {
			isLeased := slices.Contains(n.Leases, address)
			misfits = append(misfits, misfit{netdev: n.Name, address: address, isLeased: isLeased, hostSubnet: b.hostSubnetOf(address)})
		}
	}

	const shown = 3
	switch {
	case len(names) == 0:
		return "it has no interface on the host", "exclude it, or run the plugin with hostNetwork"
	case len(misfits) == 0:
		return "it has no IPv4 subnet on " + wording.Join(names, " or ", shown),
			"give it a static address in a hostSubnet of networks, or exclude it"
	}
	closest := slices.IndexFunc(misfits, func(m misfit) bool { return m.hostSubnet.IsValid() })
	return b.describeMisfit(misfits[max(closest, 0)])
}

// hostSubnetOf returns the hostSubnet that has an address. A snapshot has only the subnet of an address, so an overlap is the second choice.
func (b builder) hostSubnetOf(address netip.Prefix) netip.Prefix {
	var overlapping netip.Prefix
	for _, network := range b.entry.Networks {
		if network.Host.Contains(address.Addr()) {
			return network.Host
		}
		if network.Host.Overlaps(address) {
			overlapping = network.Host
		}
	}
	return overlapping
}

func (b builder) describeMisfit(m misfit) (fact, fix string) {
	has := fmt.Sprintf("%s has %s", m.netdev, m.address)
	switch {
	case m.isLeased && m.hostSubnet.IsValid():
		return has + " as a lease, as from DHCP, and networks needs an address that stays",
			"give it a static address in " + m.hostSubnet.String()
	case m.isLeased:
		return has + " as a lease, as from DHCP, and that is in no hostSubnet of networks",
			"give it a static address in one, or exclude it"
	case m.hostSubnet.IsValid():
		return fmt.Sprintf("%s, whose prefix length is not that of the hostSubnet %s", has, m.hostSubnet),
			fmt.Sprintf("give it an address with /%d if the rail is one L2 network, or %s", m.hostSubnet.Bits(), b.fixInConfig(m.address))
	}
	return has + ", which is in no hostSubnet of networks", "correct the address, exclude the adapter, or " + b.fixInConfig(m.address)
}

// fixInConfig says how the config can serve a link with this address. It advises only an entry that validate accepts.
func (b builder) fixInConfig(address netip.Prefix) string {
	subnet := address.Masked()
	podSizes, isPossible := b.in.Config.PodSubnetSizesFor(b.entry, subnet)
	if !isPossible {
		return "use Multus in place of networks"
	}
	return fmt.Sprintf("write the hostSubnet %s, with a podSubnet of %s", subnet, podSizes)
}
