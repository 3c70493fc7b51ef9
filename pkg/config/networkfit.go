package config

// This file checks that the networks of a config fit together, and that each has an address for each slot.

import (
	"cmp"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// compareNetworks reports a fault if two pods could get the same address, or if a slot would have no address.
func (r *report) compareNetworks(p Pool, earlier *networkIndex, at int) {
	for _, n := range p.Networks {
		if other, found := earlier.firstClash(n); found {
			r.fault(at, describeClash(n, other.Network, other.firstResource))
			return
		}
		if i := slices.IndexFunc(p.Networks, n.Clashes); i >= 0 {
			r.fault(at, describeClash(n, p.Networks[i], p.Resource()))
			return
		}
		if shortage := describeShortage(n, earlier.addressesNeeded(n, p)); shortage != "" {
			r.fault(at, shortage)
		}
	}
}

// describeShortage returns "" if a network has so many addresses for each adapter.
func describeShortage(n rdma.Network, needed int) string {
	if n.HasBlocks() {
		if n.BlockSize() >= max(needed, 1) {
			return ""
		}
		return fmt.Sprintf("the podSubnet %s has %d addresses for each adapter of %s, and its pools have %d slots: %s",
			n.Pod, n.BlockSize(), n.Host, needed, fixForSmallBlock(n, needed))
	}
	key, subnet := "hostSubnet", cmp.Or(n.Range, n.Host)
	if n.Range.IsValid() {
		key = "podRange"
	}
	size := rdma.SizeOf(subnet)
	if size >= needed {
		return ""
	}
	return fmt.Sprintf("the %[1]s %[2]s has %[3]d addresses, and its pools have %[4]d slots: "+
		"take a %[1]s of /%[5]d or larger, or lower rdmaHcaMax, so that the pools together have at most %[3]d",
		key, subnet, size, needed, subnet.Addr().BitLen()-bits.Len(uint(needed-1)))
}

// fixForSmallBlock names only those changes that would make the network valid.
func fixForSmallBlock(n rdma.Network, addresses int) string {
	const narrowHosts = "write only the part of hostSubnet that your nodes use"
	lowerSlots := func(n rdma.Network) string {
		return fmt.Sprintf("lower rdmaHcaMax, so that the pools together have at most %d", n.BlockSize())
	}
	sizes, fits := podSubnetSizes(n.Host, addresses)
	switch {
	case fits && n.BlockSize() > 0:
		return fmt.Sprintf("take a podSubnet of %s, or %s", sizes, lowerSlots(n))
	case fits:
		return "take a podSubnet of " + sizes + ", or " + narrowHosts
	case n.BlockSize() > 0:
		return lowerSlots(n) + ", or " + narrowHosts
	}
	n.Pod = netip.PrefixFrom(n.Pod.Addr(), minSubnetBits)
	return fmt.Sprintf("take a podSubnet of /%d, and %s. Or %s", minSubnetBits, lowerSlots(n), narrowHosts)
}

// podSubnetSizes returns the prefix lengths, as in "/8 to /16", of the podSubnets that
// have so many addresses for each adapter of a hostSubnet. fits is false if no podSubnet is that large.
func podSubnetSizes(host netip.Prefix, addresses int) (sizes string, fits bool) {
	blockBits := bits.Len(uint(max(addresses, 1) - 1))
	podBits := host.Bits() - blockBits
	if podBits <= minSubnetBits {
		return fmt.Sprint("/", minSubnetBits), podBits == minSubnetBits
	}
	return fmt.Sprintf("/%d to /%d", minSubnetBits, podBits), true
}

// PodSubnetSizesFor tells whether a pool of the config could have a network with this hostSubnet, in the
// place of at most one of its own networks. If so, it returns the prefix lengths that the podSubnet could have.
func (c *Config) PodSubnetSizesFor(p Pool, host netip.Prefix) (sizes string, isPossible bool) {
	if !host.Addr().Is4() || !host.Addr().IsGlobalUnicast() || host.Bits() > maxHostBits {
		return "", false
	}
	var replaced rdma.Network
	if i := slices.IndexFunc(p.Networks, func(n rdma.Network) bool { return n.Host.Overlaps(host) }); i >= 0 {
		replaced = p.Networks[i]
	}
	clashes := func(n rdma.Network) bool { return n.Pod.Overlaps(host) || n.Host.Overlaps(host) && n != replaced }
	isShared := func(n rdma.Network) bool { return slices.Contains(p.Networks, n) }

	addresses := 0
	for _, other := range c.Pools {
		if slices.ContainsFunc(other.Networks, clashes) {
			return "", false
		}
		if slices.ContainsFunc(other.Networks, isShared) { // that pool is likely to get the same edit
			addresses += other.AddressesNeeded()
		}
	}
	return podSubnetSizes(host, addresses)
}

func describeClash(n, other rdma.Network, otherResource string) string {
	return fmt.Sprintf("the network %s overlaps %s, of %s: give each hostSubnet only one entry, and each podSubnet only one hostSubnet",
		n, other, otherResource)
}

// Renumbered returns the networks for which the next config has other subnets.
func (c *Config) Renumbered(next *Config) []rdma.Network {
	nextNetworks := newNetworkIndex()
	for _, p := range next.Pools {
		nextNetworks.add(p)
	}
	var renumbered []rdma.Network
	for _, p := range c.Pools {
		for _, n := range p.Networks {
			if _, found := nextNetworks.firstClash(n); found {
				renumbered = append(renumbered, n)
			}
		}
	}
	return renumbered
}
