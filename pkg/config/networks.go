package config

import (
	"fmt"
	"math/bits"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// maxNetworks limits the networks of one pool.
	maxNetworks = 64
	// minSubnetBits is the prefix length of the largest subnet, and maxHostBits that of the smallest hostSubnet.
	minSubnetBits = 8
	maxHostBits   = 30
)

// networks reads a pool's networks. It leaves out the faulty ones, and the repeated ones.
func (r *report) networks(f field) []rdma.Network {
	items := f.items()
	if len(items) > maxNetworks {
		r.fault(f.StartOffset, fmt.Sprintf("more than the limit of %d networks: remove some", maxNetworks))
		return nil
	}
	var networks []rdma.Network
	for _, item := range items {
		n, ok := r.network(item)
		if ok {
			networks = append(networks, n)
		}
	}
	return withoutRepeats(networks)
}

// tcpOnRails reads that key. It is only for the interfaces of networks, and not for those of Multus.
func (r *report) tcpOnRails(f, networks field) bool {
	isOpen := r.flag(f, false)
	if !f.absent() && len(networks.items()) == 0 {
		r.warn(f.StartOffset, "tcpOnRails does nothing in a pool without networks: remove it, or add networks")
	}
	return isOpen
}

// network reads one entry of networks.
func (r *report) network(item field) (n rdma.Network, ok bool) {
	start := r.mark()
	fields := r.object(item, networkSection)
	if r.hasFaultSince(start) {
		return rdma.Network{}, false
	}
	n = rdma.Network{
		Host: r.subnet(item, fields, "hostSubnet"),
		Pod:  r.subnet(item, fields, "podSubnet"),
	}
	if r.hasFaultSince(start) {
		return rdma.Network{}, false
	}
	if n.Host.Bits() > maxHostBits {
		r.wrong(fields["hostSubnet"],
			"that is one link of a routed fabric, and networks needs the nodes of a rail in one subnet: use Multus")
		return rdma.Network{}, false
	}
	if n.Host.Overlaps(n.Pod) {
		r.wrong(fields["podSubnet"], "it overlaps hostSubnet: give pods a subnet of their own")
		return rdma.Network{}, false
	}
	return n, true
}

// subnet reads the hostSubnet or the podSubnet of an entry of networks.
func (r *report) subnet(item field, fields map[string]field, key string) netip.Prefix {
	f := fields[key]
	subnet, err := netip.ParsePrefix(f.scalar())
	isIPv4Unicast := err == nil && subnet.Addr().Is4() && subnet.Addr().IsGlobalUnicast()
	switch {
	case f.absent():
		r.fault(item.StartOffset,
			"an entry of networks has no "+key+`: write {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`)
	case err == nil && subnet.Addr().Is4() && subnet.Addr().IsLinkLocalUnicast():
		r.wrong(f, "that is link-local, and a pod's route to it would hide services such as a node-local DNS cache: "+
			"give the rail another subnet, such as 192.168.20.0/24")
	case !isIPv4Unicast || subnet.Bits() < minSubnetBits:
		r.wrong(f, "write an IPv4 subnet of /8 or smaller, such as 192.168.20.0/24")
	case subnet != subnet.Masked():
		r.wrong(f, "that is an address: write its subnet, such as "+subnet.Masked().String())
	}
	return subnet
}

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
		needed := earlier.addressesNeeded(n, p)
		if n.BlockSize() < max(needed, 1) {
			r.fault(at, fmt.Sprintf("the podSubnet %s has %d addresses for each adapter of %s, and its pools have %d slots: %s",
				n.Pod, n.BlockSize(), n.Host, needed, fixForSmallBlock(n, needed)))
		}
	}
}

// fixForSmallBlock names only those changes that would make the network valid.
func fixForSmallBlock(n rdma.Network, addresses int) string {
	lowerSlots := func(n rdma.Network) string {
		return fmt.Sprintf("lower rdmaHcaMax, so that they have at most %d", n.BlockSize())
	}
	sizes, fits := podSubnetSizes(n.Host, addresses)
	switch {
	case fits && n.BlockSize() > 0:
		return fmt.Sprintf("take a podSubnet of %s, or %s", sizes, lowerSlots(n))
	case fits:
		return "take a podSubnet of " + sizes
	case n.BlockSize() > 0:
		return lowerSlots(n)
	}
	n.Pod = netip.PrefixFrom(n.Pod.Addr(), minSubnetBits)
	return fmt.Sprintf("take a podSubnet of /%d, and %s", minSubnetBits, lowerSlots(n))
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
	if !host.Addr().IsGlobalUnicast() || host.Bits() > maxHostBits {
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
			addresses += other.addressesNeeded()
		}
	}
	return podSubnetSizes(host, addresses)
}

func describeClash(n, other rdma.Network, otherResource string) string {
	return fmt.Sprintf("the network %s with the podSubnet %s overlaps %s with %s, of %s: "+
		"give each hostSubnet one podSubnet of its own",
		n.Host, n.Pod, other.Host, other.Pod, otherResource)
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
