package hook

// This file decides which interfaces a pod gets. It does no I/O.

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A plan tells what to do in a pod's network.
type plan struct {
	// kept are the interfaces that the pod has. They are mended, and never fail a start.
	kept []podInterface
	// links are the ipvlans to make. added are the interfaces that need an address, and are usually on those links.
	links []newLink
	added []newInterface
	// ofHost are all addresses of the host.
	ofHost []netip.Addr
}

// A newInterface is one whose address is still to be found.
type newInterface struct {
	podInterface
	request request
	// It can get the addresses of block, except those that are reserved. former is one that the pod had there before, or zero.
	block    netip.Prefix
	reserved []netip.Addr
	former   netip.Addr
}

// mayCollide reports whether a pod of another node could take the same address at the same moment.
// A block belongs to one node, and two random addresses in a large prefix are never the same.
func (n newInterface) mayCollide() bool {
	return n.network.Range.IsValid() || !n.network.HasBlocks() && rdma.SizeOf(n.block) < rdma.ManyAddresses
}

// with returns the interface once it has an address.
func (n newInterface) with(address netip.Addr) podInterface {
	i := n.podInterface
	i.address = address
	return i
}

// addedByLink returns the new interfaces, in one list for each link.
func (p plan) addedByLink() [][]newInterface {
	var lists [][]newInterface
	for _, n := range p.added {
		i := slices.IndexFunc(lists, func(list []newInterface) bool { return list[0].parentIndex == n.parentIndex })
		if i < 0 {
			i, lists = len(lists), append(lists, nil)
		}
		lists[i] = append(lists[i], n)
	}
	return lists
}

// names returns the CDI names of the tasks for which the plan makes an interface.
func (p plan) names() []string {
	var names []string
	for _, n := range p.added {
		names = append(names, n.request.names...)
	}
	return names
}

// makePlan returns an error if one of the interfaces that the pod lacks cannot be made.
func makePlan(requests []request, f facts) (plan, error) {
	p := plan{ofHost: f.ofHost}
	var parentless, withoutCarrier []request
	for _, r := range requests {
		parent, hasParent := f.parentOf(r)
		if !hasParent {
			parentless = append(parentless, r)
			continue
		}
		if existing, hasIt := f.pod.existing(parent.index, r.Network); hasIt {
			p.kept = append(p.kept, existing.following(parent))
			continue
		}
		if err := f.pod.checkSubnetIsFree(r.Pod); err != nil {
			return plan{}, r.failed(err)
		}
		n := f.newInterface(r, parent, p.added)
		if n.mayCollide() && parent.lacksCarrier { // no probe would get an answer
			withoutCarrier = append(withoutCarrier, r)
			continue
		}
		p.added = append(p.added, n)
	}

	// A parent that has lost its address, or its RDMA device, keeps its ipvlans.
	for _, r := range parentless {
		if existing, hasIt := f.pod.otherInterface(r.Network, p.kept); hasIt {
			p.kept = append(p.kept, existing)
			continue
		}
		// An adapter that is gone may have been in a bond, whose interface the pod has through another adapter.
		isOnNetwork := func(i podInterface) bool { return i.network == r.Network }
		if r.Device == "" && slices.ContainsFunc(p.kept, isOnNetwork) {
			continue
		}
		fact := fmt.Sprintf("the adapter is gone, or no longer has an address in %s. This is a fault of the node", r.Host)
		return plan{}, r.failed(&failure{cause: grant.NoParent, fact: fact})
	}

	// One dead rail does not stop a pod that has others.
	if len(withoutCarrier) > 0 && len(p.added)+len(p.kept) == 0 {
		r := withoutCarrier[0]
		return plan{}, r.failed(noCarrier(r.Parent))
	}

	links, err := f.newLinks(p.added)
	p.links = links
	return p, err
}

func noCarrier(parent string) *failure {
	return &failure{
		cause: grant.NoCarrier,
		fact:  parent + " has no carrier, so the hook cannot check whether an address is free. This is a fault of the node",
	}
}

// A parent is the host's link for one request.
type parent struct {
	link
	placement rdma.Placement
	gateway   netip.Addr
}

// parentOf looks at the link's addresses again, since the host may have changed since the CDI spec was written.
func (f facts) parentOf(r request) (parent, bool) {
	l, _ := linkNamed(f.host, r.Parent)
	placements := r.PlacementsOn(rdma.Netdev{Addresses: l.addresses, Leases: l.leases})
	if len(placements) == 0 || placements[0].Room() == 0 {
		return parent{}, false
	}
	return parent{link: l, placement: placements[0], gateway: r.Gateway}, true
}

// existing returns the pod's interface on a parent, if that has an address in the network.
func (p podNetwork) existing(parentIndex int, network rdma.Network) (podInterface, bool) {
	l, _ := p.interfaceOn(parentIndex)
	address, hasAddress := l.addressIn(network.Pods())
	i := p.blankInterface(parentIndex, network, address.Masked())
	i.address = address.Addr()
	i.openTCP = p.hasOpenTCP(i.address)
	i.inMainTable = p.isInMainTable(i.address)
	return i, hasAddress
}

// blankInterface returns one that still lacks its address, which will be in a subnet.
func (p podNetwork) blankInterface(parentIndex int, network rdma.Network, subnet netip.Prefix) podInterface {
	i := podInterface{parentIndex: parentIndex, network: network}
	if !network.HasBlocks() {
		i.linkSubnet = subnet
		_, i.sharesHostSubnet = p.foreignAddressIn(network.Host)
	}
	return i
}

// following returns the interface with what it takes from its parent. A parent that has moved to another subnet has nothing for it.
func (i podInterface) following(p parent) podInterface {
	if i.inMainTable || i.subnet() != p.placement.Subnet() {
		return i
	}
	i.gateway = p.gateway
	if i.gateway.IsValid() {
		i.parentAddress = p.placement.Address.Addr()
	}
	return i
}

// otherInterface returns one that the pod has in a network, on any parent, and that is not among those taken.
func (p podNetwork) otherInterface(network rdma.Network, taken []podInterface) (podInterface, bool) {
	for _, l := range p.links {
		parentIndex, isFromHook := grant.ParseInterfaceName(l.name)
		existing, hasAddress := p.existing(parentIndex, network)
		isSame := func(i podInterface) bool { return i.parentIndex == parentIndex && i.network == network }
		if isFromHook && hasAddress && !slices.ContainsFunc(taken, isSame) {
			return existing, true
		}
	}
	return podInterface{}, false
}

// checkSubnetIsFree refuses a podSubnet in which another network has given the pod an address.
func (p podNetwork) checkSubnetIsFree(podSubnet netip.Prefix) error {
	address, isInUse := p.foreignAddressIn(podSubnet)
	if !isInUse {
		return nil
	}
	return &failure{
		cause: grant.SubnetInUse,
		fact:  fmt.Sprintf("the pod already has the address %s in the podSubnet %s", address, podSubnet),
		fix:   "give networks a podSubnet that nothing else uses, and that is not the cluster's pod network",
	}
}

// newInterface follows the rules that the pod has in the same network. They stay when a parent
// is deleted. So a pod gets back its address, and an edit of tcpOnRails does not reach a running pod.
// others are the new interfaces that the plan has so far.
func (f facts) newInterface(r request, p parent, others []newInterface) newInterface {
	n := newInterface{
		podInterface: f.pod.blankInterface(p.index, r.Network, p.placement.Subnet()).following(p),
		request:      r,
		block:        p.placement.Addresses(),
		reserved:     append(p.placement.Reserved(p.gateway), f.ofHost...), // the host does not answer its own probes
	}
	n.openTCP = r.OpenTCP
	for _, address := range f.pod.routedAddresses() {
		if r.Pods().Contains(address) {
			n.openTCP = f.pod.hasOpenTCP(address)
		}
		// Several rails can share one subnet, so the address may be that of another rail.
		isFormerOfOther := slices.ContainsFunc(others, func(other newInterface) bool { return other.former == address })
		if n.block.Contains(address) && !isFormerOfOther && !f.pod.has(address) {
			n.former = address
		}
	}
	return n
}
