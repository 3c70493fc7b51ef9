package hook

// This file decides which interfaces a pod gets. It does no I/O.

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A request is for one interface. It can come from several tasks: two pools can
// have the same adapter, and the adapters of a bond have the same parent.
type request struct {
	grant.Interface
	// names are the CDI names of those tasks.
	names []string
}

// requestsOf returns one request for each interface that the tasks ask for.
func requestsOf(tasks []grant.Task) []request {
	var requests []request
	for _, task := range tasks {
		if task.Interface == nil {
			continue
		}
		i := slices.IndexFunc(requests, func(r request) bool { return r.isFor(*task.Interface) })
		if i < 0 {
			i = len(requests)
			requests = append(requests, request{Interface: *task.Interface})
		}
		requests[i].names = append(requests[i].names, task.Name)
		requests[i].OpenTCP = requests[i].OpenTCP || task.Interface.OpenTCP
	}
	return requests
}

func (r request) isFor(other grant.Interface) bool {
	return r.Network == other.Network && slices.Contains(r.ports(), other.Port)
}

// ports returns those that can have the interface's GID.
func (r request) ports() []grant.Port { return append([]grant.Port{r.Port}, r.BondedPorts...) }

// failed returns an error as the failure of the request's tasks.
func (r request) failed(err error) *failure {
	f := failureOf(err, r.names...)
	f.fact = fmt.Sprintf("no interface on %s: %s", cmp.Or(r.Device, r.Key), f.fact)
	return f
}

// A plan tells what to do in a pod's network.
type plan struct {
	// kept are the interfaces that the pod has. They are mended, and never fail a start.
	kept []podInterface
	// links are the ipvlans to make. added are the interfaces that need an address, and are usually on those links.
	links []newLink
	added []newInterface
}

// A newLink is an ipvlan to make.
type newLink struct {
	// request is the first that needs the link.
	request     request
	parentIndex int
	// index is the one that the link gets in the pod.
	index    int
	settings ipvlanSettings
}

// A newInterface is one whose address is still to be found.
type newInterface struct {
	podInterface
	request request
	// block has the addresses that it can get. former is one that the pod had there before, or zero.
	block  netip.Prefix
	former netip.Addr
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
	var p plan
	var parentless []request
	for _, r := range requests {
		parentIndex, parentAddress, hasParent := f.parentOf(r)
		if !hasParent {
			parentless = append(parentless, r)
			continue
		}
		if existing, hasIt := f.pod.existing(parentIndex, r.Network); hasIt {
			p.kept = append(p.kept, existing)
			continue
		}
		if err := f.pod.checkSubnetIsFree(r.Pod); err != nil {
			return plan{}, r.failed(err)
		}
		p.added = append(p.added, f.pod.newInterface(r, parentIndex, parentAddress))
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

	links, err := f.newLinks(p.added)
	p.links = links
	return p, err
}

// parentOf returns the index and the address of a request's parent. The host may have changed since the CDI spec was written.
func (f facts) parentOf(r request) (index int, address netip.Addr, ok bool) {
	parent, _ := linkNamed(f.host, r.Parent)
	for _, own := range parent.addresses {
		if own.Masked() == r.Host {
			return parent.index, own.Addr(), true
		}
	}
	return 0, netip.Addr{}, false
}

// existing returns the pod's interface on a parent, if that has an address in the network.
func (p podNetwork) existing(parentIndex int, network rdma.Network) (podInterface, bool) {
	l, _ := p.interfaceOn(parentIndex)
	address, hasAddress := l.addressIn(network.Pod)
	return podInterface{
		parentIndex: parentIndex,
		network:     network,
		address:     address,
		openTCP:     p.hasOpenTCP(address),
		inMainTable: p.isInMainTable(address),
	}, hasAddress
}

// otherInterface returns one that the pod has in a network, on any parent, and that is not among those taken.
func (p podNetwork) otherInterface(network rdma.Network, taken []podInterface) (podInterface, bool) {
	for _, l := range p.links {
		parentIndex, isFromHook := grant.ParseInterfaceName(l.name)
		existing, hasAddress := p.existing(parentIndex, network)
		if isFromHook && hasAddress && !slices.Contains(taken, existing) {
			return existing, true
		}
	}
	return podInterface{}, false
}

// checkSubnetIsFree refuses a podSubnet in which another network has given the pod an address.
func (p podNetwork) checkSubnetIsFree(podSubnet netip.Prefix) error {
	for _, l := range p.links {
		if address, isInside := l.addressIn(podSubnet); isInside && !l.isFromHook() {
			return &failure{
				cause: grant.SubnetInUse,
				fact:  fmt.Sprintf("the pod already has the address %s in the podSubnet %s", address, podSubnet),
				fix:   "give networks a podSubnet that nothing else uses, and not the one of the cluster's own network",
			}
		}
	}
	return nil
}

// newInterface follows the rules that the pod has in the same network. They stay when a parent
// is deleted. So a pod gets back its address, and an edit of tcpOnRails does not reach a running pod.
func (p podNetwork) newInterface(r request, parentIndex int, parentAddress netip.Addr) newInterface {
	n := newInterface{
		podInterface: podInterface{parentIndex: parentIndex, network: r.Network, openTCP: r.OpenTCP},
		request:      r,
		block:        r.Block(parentAddress),
	}
	for _, address := range p.routedAddresses() {
		if r.Pod.Contains(address) {
			n.openTCP = p.hasOpenTCP(address)
		}
		if n.block.Contains(address) {
			n.former = address
		}
	}
	return n
}

// newLinks returns the ipvlans that the pod lacks for these interfaces. Each takes the settings that its parent has.
func (f facts) newLinks(added []newInterface) ([]newLink, error) {
	var links []newLink
	var parents []int
	index := 0
	for _, n := range added {
		_, exists := f.pod.interfaceOn(n.parentIndex)
		if exists || slices.Contains(parents, n.parentIndex) {
			continue
		}
		index = f.nextIndex(index)
		parents = append(parents, n.parentIndex)
		links = append(links, newLink{request: n.request, parentIndex: n.parentIndex, index: index})
	}
	if len(links) == 0 {
		return nil, nil
	}

	settings := f.ipvlanSettings(parents)
	for i, l := range links {
		links[i].settings = settings[l.parentIndex] // without other ipvlans, that is l2 and bridge
		if mode := links[i].settings.mode; mode != modeL2 {
			return nil, l.request.failed(&failure{
				cause: grant.WrongMode,
				fact:  fmt.Sprintf("%s has ipvlans in mode %s, in which RDMA cannot work, and all of its ipvlans share one mode", l.request.Parent, mode),
				fix:   "give the other network the mode l2, or another parent",
			})
		}
	}
	return links, nil
}

// nextIndex returns an index for a new link that makes the kernel list it after the pod's
// other links, and after the index last. Many programs take the first interface for their own traffic.
//
// Linux 6.9 and later list addresses by the index of their link, and earlier kernels by its lowest byte.
// So the new index ends in 0xff. If eth0's does too, an earlier kernel lists the new link first, and only the address's label helps.
func (f facts) nextIndex(last int) int {
	const lowestByte = 0xff
	// The kernel refuses an index that a link of the host has, and other pods may get their links meanwhile.
	const roomForHost = 1024
	for _, l := range f.pod.links {
		last = max(last, l.index)
	}
	for _, l := range f.host {
		last = max(last, l.index+roomForHost)
	}
	return (last + 1) | lowestByte
}
