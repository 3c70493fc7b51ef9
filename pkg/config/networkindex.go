package config

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A networkIndex holds the networks of some pools, and finds those that clash with another network.
// A config can have 16,384 networks, so comparing each with each would take many seconds.
type networkIndex struct {
	// networks has each network once, in the order of the file.
	networks []indexedNetwork
	position map[rdma.Network]int
	// ipv4 and ipv6 lead from each hostSubnet and podSubnet to a position in networks.
	ipv4, ipv6 subnetTree
}

// An indexedNetwork is a network with the pools that use it.
type indexedNetwork struct {
	rdma.Network
	firstResource string
	// addresses tells, for each resource, how many addresses it needs on each adapter.
	addresses map[string]int
}

func newNetworkIndex() *networkIndex {
	return &networkIndex{position: map[rdma.Network]int{}}
}

// add puts the networks of a pool into the index.
func (x *networkIndex) add(p Pool) {
	resource := p.Resource()
	for _, n := range p.Networks {
		if _, known := x.position[n]; !known {
			x.insert(n, resource)
		}
		// Only one entry of a resource applies on a node, so the largest entry counts.
		addresses := x.networks[x.position[n]].addresses
		addresses[resource] = max(addresses[resource], p.AddressesNeeded())
	}
}

func (x *networkIndex) insert(n rdma.Network, resource string) {
	position := len(x.networks)
	x.networks = append(x.networks, indexedNetwork{Network: n, firstResource: resource, addresses: map[string]int{}})
	x.position[n] = position
	for _, subnet := range n.Subnets() {
		x.treeFor(n).add(subnet, position)
	}
}

func (x *networkIndex) treeFor(n rdma.Network) *subnetTree {
	if n.IsIPv6() {
		return &x.ipv6
	}
	return &x.ipv4
}

// firstClash returns the first network of the index that clashes with n.
func (x *networkIndex) firstClash(n rdma.Network) (clash indexedNetwork, found bool) {
	isClash := func(position int) bool { return n.Clashes(x.networks[position].Network) }
	var overlapping [][]int
	for _, subnet := range n.Subnets() {
		overlapping = append(overlapping, x.treeFor(n).overlapping(subnet)...)
	}
	var clashes []int
	for _, positions := range overlapping {
		// This search ends early: a network that overlaps n clashes with it, unless it is n itself.
		if i := slices.IndexFunc(positions, isClash); i >= 0 {
			clashes = append(clashes, positions[i])
		}
	}
	if len(clashes) == 0 {
		return indexedNetwork{}, false
	}
	return x.networks[slices.Min(clashes)], true
}

// addressesNeeded returns how many addresses each adapter needs on a network, if one more pool uses that network.
func (x *networkIndex) addressesNeeded(n rdma.Network, added Pool) int {
	position, known := x.position[n]
	if !known {
		return added.AddressesNeeded()
	}
	byResource := x.networks[position].addresses
	total := 0
	for _, addresses := range byResource {
		total += addresses
	}
	counted := byResource[added.Resource()] // by an earlier entry of the same resource
	return total - counted + max(counted, added.AddressesNeeded())
}

// AddressesNeeded returns how many addresses the pool needs on each adapter. Each API has its own slots.
func (p Pool) AddressesNeeded() int { return p.Slots * len(p.APIs) }

// A subnetTree stands for one subnet, and its root for all addresses. It keeps a number with each subnet that is added.
// Two subnets overlap only if one contains the other, so a search follows one path from the root.
type subnetTree struct {
	// halves are nil until a subnet is added there.
	halves [2]*subnetTree
	// exactly has the numbers that were added with this very subnet, and inside those that came with a part of it.
	exactly, inside []int
}

func (t *subnetTree) add(subnet netip.Prefix, number int) {
	node := t
	for depth := range subnet.Bits() {
		node.inside = append(node.inside, number)
		half := bitAt(subnet.Addr(), depth)
		if node.halves[half] == nil {
			node.halves[half] = &subnetTree{}
		}
		node = node.halves[half]
	}
	node.exactly = append(node.exactly, number)
}

// overlapping returns the numbers of all subnets that overlap this one. Each list is in the order of adding.
func (t *subnetTree) overlapping(subnet netip.Prefix) [][]int {
	var lists [][]int
	node := t
	for depth := range subnet.Bits() {
		if len(node.exactly) > 0 {
			lists = append(lists, node.exactly)
		}
		node = node.halves[bitAt(subnet.Addr(), depth)]
		if node == nil {
			return lists
		}
	}
	return append(lists, node.exactly, node.inside)
}

// bitAt returns one bit of an address. The highest bit has the depth 0.
func bitAt(address netip.Addr, depth int) byte {
	return address.AsSlice()[depth/8] >> (7 - depth%8) & 1
}
