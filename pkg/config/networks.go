package config

import (
	"fmt"
	"net/netip"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// maxNetworks limits the networks of one pool.
	maxNetworks = 64
	// minSubnetBits is the prefix length of the largest subnet, and maxHostBits that of the smallest hostSubnet of one L2 network.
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
	if fields["hostSubnet"].absent() {
		r.fault(item.StartOffset, `an entry of networks has no hostSubnet: write {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`)
		return rdma.Network{}, false
	}
	n = rdma.Network{Host: r.subnet(fields["hostSubnet"]), Routed: r.flag(fields["routed"], false)}
	if !r.hasFaultSince(start) {
		r.checkShape(item, fields, n)
	}
	if r.hasFaultSince(start) {
		return rdma.Network{}, false
	}
	switch {
	case !fields["podSubnet"].absent():
		n.Pod = r.podSubnet(fields, n)
	case !fields["podRange"].absent():
		n.Range = r.podRange(fields["podRange"], n.Host)
	}
	return n, !r.hasFaultSince(start)
}

// checkShape reports a mix of keys that has no meaning. n has only Host and Routed.
func (r *report) checkShape(item field, fields map[string]field, n rdma.Network) {
	hasPodSubnet, hasPodRange := !fields["podSubnet"].absent(), !fields["podRange"].absent()
	const ownPrefix = "is only for IPv4: remove that key. With IPv6, each pod gets an address in its adapter's own prefix"
	switch {
	case n.IsIPv6() && hasPodSubnet:
		r.fault(fields["podSubnet"].StartOffset, "podSubnet "+ownPrefix)
	case n.IsIPv6() && n.Routed:
		r.fault(fields["routed"].StartOffset, "routed "+ownPrefix+", with that adapter's gateway")
	case hasPodSubnet && hasPodRange:
		r.fault(fields["podRange"].StartOffset, "an entry of networks has both podSubnet and podRange: "+
			"keep podSubnet to give pods a subnet of their own, or podRange to give them addresses in their adapter's subnet")
	case n.Routed && hasPodRange:
		r.fault(fields["routed"].StartOffset, "routed is only for the blocks of a podSubnet: remove it, since pods in a podRange follow their adapter's gateway anyway")
	case n.Routed && !hasPodSubnet:
		r.fault(item.StartOffset, `a routed entry of networks has no podSubnet: add the subnet whose blocks the switches route, such as "podSubnet": "10.64.0.0/16"`)
	case !n.IsIPv6() && !hasPodSubnet && !hasPodRange:
		r.fault(item.StartOffset, `an IPv4 entry of networks has no podSubnet or podRange: add "podSubnet": "10.20.0.0/16" to give pods a subnet of their own, `+
			`or "podRange": "0.0.0.128/25" to give them addresses in their adapter's subnet`)
	}
}

// subnet reads the hostSubnet or the podSubnet of an entry of networks.
func (r *report) subnet(f field) netip.Prefix {
	subnet, err := netip.ParsePrefix(f.scalar())
	address := subnet.Addr()
	switch {
	case address.IsLinkLocalUnicast() && address.Is4():
		r.wrong(f, "that is link-local, and a pod's route to it would hide services such as a node-local DNS cache: "+
			"give the rail another subnet, such as 192.168.20.0/24")
	case address.IsLinkLocalUnicast():
		r.wrong(f, "that is link-local, so no router forwards it: give the rail another prefix, such as fd02::/64")
	case err != nil || address.Is4In6():
		r.wrong(f, "write a subnet, such as 192.168.20.0/24 or fd02::/16")
	case subnet.Bits() < minSubnetBits:
		r.wrong(f, "write a subnet with a prefix length of 8 or more")
	case !address.IsGlobalUnicast():
		r.wrong(f, "no adapter can have such an address: write a subnet that is not for multicast or loopback, and does not start with 0")
	case subnet != subnet.Masked():
		r.wrong(f, "that is an address: write its subnet, such as "+subnet.Masked().String())
	}
	return subnet
}

// podSubnet reads that key for an IPv4 network.
func (r *report) podSubnet(fields map[string]field, n rdma.Network) netip.Prefix {
	start := r.mark()
	subnet := r.subnet(fields["podSubnet"])
	switch {
	case r.hasFaultSince(start):
	case subnet.Addr().Is6():
		r.wrong(fields["podSubnet"], "hostSubnet is IPv4, so write an IPv4 subnet, such as 10.20.0.0/16")
	case n.Host.Overlaps(subnet):
		r.wrong(fields["podSubnet"], "it overlaps hostSubnet: give pods a subnet of their own, or use podRange in its place")
	case n.Host.Bits() > maxHostBits && !n.Routed:
		r.wrong(fields["hostSubnet"], `that is one link of a routed fabric: write the subnet that holds all such links, and add "routed": true`)
	}
	return subnet
}

// podRange reads that key. It has only the last bits of an address, since each adapter can have another subnet.
func (r *report) podRange(f field, host netip.Prefix) netip.Prefix {
	zero, example := netip.IPv4Unspecified(), "0.0.0.16/28"
	if host.Addr().Is6() {
		zero, example = netip.IPv6Unspecified(), "::ff00/120"
	}
	lastBits, err := netip.ParsePrefix(f.scalar())
	switch {
	case err != nil || lastBits.Addr().BitLen() != zero.BitLen():
		r.wrong(f, "write the last bits of the pods' addresses, in the family of hostSubnet, such as "+example)
	case lastBits.Bits() < host.Bits():
		r.wrong(f, fmt.Sprintf("that is larger than the hostSubnet %s: write a part of one adapter's subnet, and a hostSubnet that holds all adapters", host))
	case !rdma.FitsInto(lastBits, host.Bits()):
		meant := netip.PrefixFrom(rdma.WithLastBits(netip.PrefixFrom(zero, host.Bits()), lastBits.Addr()), lastBits.Bits())
		r.wrong(f, "the first bits come from each adapter's subnet: write only the last bits, such as "+meant.Masked().String())
	case lastBits != lastBits.Masked():
		r.wrong(f, "that is an address: write its range, such as "+lastBits.Masked().String())
	case lastBits.Bits() == host.Bits() && host.Addr().Is4():
		r.warn(f.StartOffset, "podRange is the whole hostSubnet, so a pod can take the address of a host that is switched off: write a part that no host has")
	}
	return lastBits
}

// Networks returns those of all pools, also of the pools for other nodes. It has each only once.
func (c *Config) Networks() []rdma.Network {
	var all []rdma.Network
	isListed := map[rdma.Network]bool{}
	for _, p := range c.Pools {
		for _, n := range p.Networks {
			if !isListed[n] {
				all, isListed[n] = append(all, n), true
			}
		}
	}
	return all
}
