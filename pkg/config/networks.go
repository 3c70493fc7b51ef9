package config

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func (r *report) networks(f field) (networks []rdma.Network) {
	const most = 64
	if len(f.items()) > most {
		r.fault(f.StartOffset, fmt.Sprintf("more than the limit of %d networks: remove some", most))
		return nil
	}
	for _, item := range f.items() {
		before := r.faults
		fields := r.object(item, networkSection)
		if r.faults > before {
			continue
		}
		n := rdma.Network{Host: r.subnet(item, fields, "hostSubnet"), Pod: r.subnet(item, fields, "podSubnet")}
		switch {
		case r.faults > before:
		case n.Host.Bits() > 30:
			r.wrong(fields["hostSubnet"], "that is one link of a routed fabric, and networks needs the nodes of a rail in one subnet: use Multus")
		case n.Host.Overlaps(n.Pod):
			r.wrong(fields["podSubnet"], "it overlaps hostSubnet: give pods a subnet of their own")
		case !slices.Contains(networks, n):
			networks = append(networks, n)
		}
	}
	return networks
}

func (r *report) subnet(item field, fields map[string]field, key string) netip.Prefix {
	f := fields[key]
	subnet, err := netip.ParsePrefix(f.scalar())
	switch {
	case f.absent():
		r.fault(item.StartOffset, "an entry of networks has no "+key+`: write {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`)
	case err != nil || !subnet.Addr().Is4() || subnet.Bits() < 8 || !subnet.Addr().IsGlobalUnicast():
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
			r.fault(at, fmt.Sprintf("the podSubnet %s has %d addresses for each adapter of %s, "+
				"and its pools have %d slots: take a larger podSubnet, or lower rdmaHcaMax",
				n.Pod, n.BlockSize(), n.Host, needed))
		}
	}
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
