package pool

// This file follows the address and the gateway of each parent link. Pods get theirs from those, and keep them.
// So after a change, older pods have addresses that another node may own now, or that no router leads to.

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// PodAddresses tell which addresses the running pods have on the host's adapters.
type PodAddresses struct {
	// Visible are those in the GID tables. MLNX_OFED and DOCA do not show them.
	Visible []netip.Addr
	// Networks are those on which running pods were given interfaces.
	Networks []rdma.Network
}

// An origin is what pods have been given on one parent link.
type origin struct {
	// Address is the parent's own. Gateway may be zero.
	Address netip.Prefix `json:"address"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
	// ChangedAt is when new pods stopped getting the same. It is zero until then.
	ChangedAt time.Time `json:"changedAt,omitzero"`
	// Pods are the addresses that pods had then, as far as they were visible.
	Pods []netip.Addr `json:"pods,omitempty"`
}

func originOf(parent rdma.Parent) origin {
	return origin{Address: parent.Address, Gateway: parent.Way.Gateway()}
}

// origins is keyed by [parentKey].
type origins map[string]origin

func parentKey(m Member, parent rdma.Parent) string {
	return networkKey(m, parent.Port, parent.Network)
}

func networkKey(m Member, port int, network rdma.Network) string {
	return portKey(m.Device, port) + " " + network.Host.String()
}

// addresses returns the value for [poolMemory.Parents].
func (all origins) addresses() map[string]netip.Addr {
	addresses := map[string]netip.Addr{}
	for key, o := range all {
		addresses[key] = o.Address.Addr()
	}
	return addresses
}

// formerOrigins returns those in the pool's memory. The release 3488db8 saves only the addresses, which are all that a block needs.
func (p poolMemory) formerOrigins() origins {
	all := origins{}
	for key, address := range p.Parents {
		all[key] = origin{Address: netip.PrefixFrom(address, 0)}
	}
	maps.Copy(all, p.Origins)
	return all
}

// followedOrigins is the result of [builder.followOrigins].
type followedOrigins struct {
	origins origins
	// problems has one for each change that harms running pods.
	problems []DeviceProblem
	// needsPods tells that a link has changed, and that pods from before may still run.
	needsPods bool
}

// followOrigins compares each parent link with what its older pods were given. A link that is away keeps its entry.
func (b builder) followOrigins(s selection) followedOrigins {
	result := followedOrigins{origins: b.before.formerOrigins()}
	for _, m := range slices.Concat(s.members, s.withheld.parentless) {
		for _, port := range m.Ports {
			for _, network := range b.entry.Networks {
				key := networkKey(m, port.Number, network)
				next, fact := b.followOrigin(result.origins[key], network, m, port)
				result.origins[key] = next
				result.needsPods = result.needsPods || !next.ChangedAt.IsZero()
				if fact != "" {
					problem := Problem{Cause: Renumbered, Subject: m.Device.Key, Fact: fact, Fix: "drain the node"}
					result.problems = append(result.problems, optional(m.Device, []Problem{problem})...)
				}
			}
		}
	}
	maps.DeleteFunc(result.origins, func(_ string, o origin) bool { return !o.Address.IsValid() })
	return result
}

// followOrigin returns the origin of the oldest pods that may run on one port and network. It is zero if there can be none.
// fact tells what harms those pods, or is empty.
func (b builder) followOrigin(before origin, network rdma.Network, m Member, port rdma.Port) (next origin, fact string) {
	var current origin
	isServed := func(parent rdma.Parent) bool { return parent.Port == port.Number && parent.Network == network }
	if i := slices.IndexFunc(m.Parents, isServed); i >= 0 {
		current = originOf(m.Parents[i])
	}
	if !before.Address.IsValid() || current.continues(before, network) {
		return current, ""
	}
	harm := before.harmOn(network, m.Device, port)
	if harm.fact == "" && !current.Address.IsValid() {
		return origin{Address: before.Address, Gateway: before.Gateway}, "" // no pod starts here for now
	}

	// Also a change that does no harm yet is followed, so that it is known when the older pods have ended.
	next = before
	next.ChangedAt = notAfter(cmp.Or(before.ChangedAt, b.now), b.now)
	if b.in.PodAddresses == nil {
		return next, ""
	}
	older, mayHaveOlder := b.in.PodAddresses.olderThan(before, network)
	if !mayHaveOlder {
		return current, ""
	}
	next.Pods = older
	if harm.isLoss && b.now.Before(next.ChangedAt.Add(briefTime)) {
		return next, "" // a network manager or a routing daemon may be restarting
	}
	return next, harm.fact
}

// continues reports whether new pods get all that the pods of an earlier origin have got.
func (o origin) continues(earlier origin, network rdma.Network) bool {
	keepsGateway := !earlier.Gateway.IsValid() || o.Gateway == earlier.Gateway
	return o.Address.IsValid() && keepsGateway && o.subnetOfPods(network) == earlier.subnetOfPods(network)
}

// olderThan returns the addresses that running pods have from an origin. If the driver hides addresses, any pod on the network may have one.
func (a *PodAddresses) olderThan(o origin, network rdma.Network) (addresses []netip.Addr, mayExist bool) {
	if !slices.ContainsFunc(a.Visible, network.Pods().Contains) {
		return nil, slices.Contains(a.Networks, network)
	}
	given := o.subnetOfPods(network)
	for _, address := range a.Visible {
		isNewer := o.Pods != nil && !slices.Contains(o.Pods, address)
		if given.Contains(address) && !isNewer {
			addresses = append(addresses, address)
		}
	}
	return addresses, len(addresses) > 0
}

// subnetOfPods returns the block, or else the link's own subnet. An edit of podRange does not change it.
func (o origin) subnetOfPods(network rdma.Network) netip.Prefix {
	if network.HasBlocks() {
		return network.Block(o.Address.Addr())
	}
	return o.Address.Masked()
}

// A harm is something that older pods need, and that their link no longer has. The zero value is none.
type harm struct {
	fact string
	// isLoss tells that nothing has taken its place.
	isLoss bool
}

// harmOn compares an origin with the links of a port.
func (o origin) harmOn(network rdma.Network, d rdma.Device, port rdma.Port) harm {
	// A dead link is a problem of its own. Without a gateway, the pods of a block need nothing but the link.
	canLose := port.State == rdma.Active && (o.Gateway.IsValid() || !network.HasBlocks())
	parent, hasParent := network.ParentOf(d, port.Number, nil)
	if !hasParent {
		if !canLose || slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Pending }) {
			return harm{}
		}
		return harm{fact: fmt.Sprintf("%s no longer has the address %s, on which older pods depend", d.Name, o.Address.Addr()), isLoss: true}
	}

	link := parent.Netdev
	givesSameSubnet := func(p rdma.Placement) bool {
		return origin{Address: p.Address}.subnetOfPods(network) == o.subnetOfPods(network)
	}
	placements := network.PlacementsOn(link)
	i := slices.IndexFunc(placements, givesSameSubnet)
	switch {
	case i < 0 && network.HasBlocks():
		return harm{fact: fmt.Sprintf("%s has the address %s, and older pods have addresses from the block of %s",
			link.Name, parent.Address.Addr(), o.Address.Addr())}
	case i < 0:
		return harm{fact: fmt.Sprintf("%s has the subnet %s, and older pods have addresses in %s", link.Name, parent.Subnet(), o.Address.Masked())}
	}

	// Any route through the gateway will do. An edit can make another gateway the best one, and no edit may blame the node.
	routes := link.Routes[placements[i].Address]
	stillUsesGateway := slices.ContainsFunc(routes, func(r rdma.Route) bool { return r.Gateway == o.Gateway })
	if !o.Gateway.IsValid() || stillUsesGateway || len(routes) == 0 && !canLose {
		return harm{}
	}
	return harm{fact: fmt.Sprintf("%s no longer uses the gateway %s, which older pods were given", link.Name, o.Gateway), isLoss: len(routes) == 0}
}

// NeedsPodAddresses reports whether a parent link has changed, so that [Input.PodAddresses] must be read. s may be nil.
func (s *Snapshot) NeedsPodAddresses() bool {
	return s != nil && slices.ContainsFunc(s.Pools, func(p *Pool) bool { return p.needsPodAddresses })
}
