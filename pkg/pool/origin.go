package pool

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An origin is what the pods on one parent link were given for some time.
type origin struct {
	// Address is the parent's own. Gateway may be zero.
	Address netip.Prefix `json:"address"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	// EndedAt is when new pods stopped getting the same. It is zero until then.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Pods are the addresses of its pods that still run, once it has ended, and as far as they are visible.
	Pods []netip.Addr `json:"pods,omitempty"`
}

func (o origin) hasEnded() bool { return !o.EndedAt.IsZero() }

// subnetOfPods returns the block, or else the link's own subnet. An edit of podRange does not change it.
func (o origin) subnetOfPods(network rdma.Network) netip.Prefix {
	if network.HasBlocks() {
		return network.Block(o.Address.Addr())
	}
	return o.Address.Masked()
}

func (o origin) givesSameAs(other origin, network rdma.Network) bool {
	return o.Gateway == other.Gateway && o.subnetOfPods(network) == other.subnetOfPods(network)
}

// A harm is something that the pods of an origin need, and that their link no longer has. The zero value is none.
type harm struct {
	fact string
	// isLoss tells that nothing has taken its place.
	isLoss bool
}

// harmOn compares an origin with the links of a port.
func (o origin) harmOn(network rdma.Network, d rdma.Device, port rdma.Port) harm {
	// A dead link is a problem of its own. Without a gateway, the pods of a block need nothing but the link.
	isPending := slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Pending })
	isKnownToBeUp := port.State == rdma.Active && !isPending
	needsMoreThanLink := o.Gateway.IsValid() || !network.HasBlocks()
	canLose := isKnownToBeUp && needsMoreThanLink

	link, hasSubnet := o.linkOn(network, d, port)
	parent, hasParent := network.ParentOf(d, port.Number, nil)
	switch {
	case hasSubnet:
		return o.harmToGateway(link, canLose)
	case hasParent && network.HasBlocks():
		return harm{fact: fmt.Sprintf("%s has the address %s, and older pods have addresses from the block of %s",
			parent.Netdev.Name, parent.Address.Addr(), o.Address.Addr())}
	case hasParent:
		return harm{fact: fmt.Sprintf("%s has the subnet %s, and older pods have addresses in %s", parent.Netdev.Name, parent.Subnet(), o.Address.Masked())}
	case canLose:
		return harm{fact: fmt.Sprintf("%s no longer has the address %s, on which older pods depend", d.Name, o.Address.Addr()), isLoss: true}
	}
	return harm{}
}

// linkOn returns the link of a port that still has the origin's subnet, if only as a deprecated one.
func (o origin) linkOn(network rdma.Network, d rdma.Device, port rdma.Port) (rdma.Netdev, bool) {
	givesSameSubnet := func(p rdma.Placement) bool {
		return origin{Address: p.Address}.subnetOfPods(network) == o.subnetOfPods(network)
	}
	for _, link := range d.Netdevs {
		link.Leases = slices.Concat(link.Leases, link.Deprecated)
		if d.MayCarry(port.Number, link) && slices.ContainsFunc(network.PlacementsOn(link), givesSameSubnet) {
			return link, true
		}
	}
	return rdma.Netdev{}, false
}

// harmToGateway accepts any route through the gateway. An edit can make another gateway the best one, and no edit may blame the node.
func (o origin) harmToGateway(link rdma.Netdev, canLose bool) harm {
	if !o.Gateway.IsValid() || link.UsesGateway(o.Gateway) {
		return harm{}
	}
	isLoss := len(link.Routes) == 0
	if isLoss && !canLose {
		return harm{}
	}
	return harm{fact: fmt.Sprintf("%s no longer uses the gateway %s, which older pods were given", link.Name, o.Gateway), isLoss: isLoss}
}
