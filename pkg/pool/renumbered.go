package pool

// This file follows the address and the gateway of each parent link. Pods get theirs from those, and keep them.
// So after a change, older pods have addresses that another node may own now, or that no router leads to.

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// PodAddresses tell which addresses the running pods have on the host's adapters.
type PodAddresses struct {
	// Visible are those in the GID tables. MLNX_OFED and DOCA do not show them.
	Visible []netip.Addr
	// Foreign are those of Visible that are not on an interface of the hook.
	Foreign []netip.Addr
	// Networks are those on which running pods were given interfaces.
	Networks []rdma.Network
}

// on returns the visible addresses that a network has given out. An adapter's own subnet also has others, such as a virtual IP of the host.
func (a *PodAddresses) on(network rdma.Network) []netip.Addr {
	isOther := func(address netip.Addr) bool {
		return !network.Pods().Contains(address) || !network.HasBlocks() && slices.Contains(a.Foreign, address)
	}
	return slices.DeleteFunc(slices.Clone(a.Visible), isOther)
}

// origins has, by [parentKey], those from which running pods may be. The oldest comes first.
type origins map[string][]origin

func parentKey(m Member, parent rdma.Parent) string {
	return networkKey(m, parent.Port, parent.Network)
}

func networkKey(m Member, port int, network rdma.Network) string {
	return portKey(m.Device, port) + " " + network.Host.String()
}

// addresses returns the value for [poolMemory.Parents].
func (all origins) addresses() map[string]netip.Addr {
	addresses := map[string]netip.Addr{}
	for key, list := range all {
		addresses[key] = list[0].Address.Addr()
	}
	return addresses
}

// formerOrigins returns those in the pool's memory. The release 3488db8 saves only the addresses, which are all that a block needs.
func (p poolMemory) formerOrigins() origins {
	all := origins{}
	for key, address := range p.Parents {
		all[key] = []origin{{Address: netip.PrefixFrom(address, 0)}}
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
				next, fact := b.followLink(result.origins[key], network, m, port)
				result.origins[key] = next
				result.needsPods = result.needsPods || slices.ContainsFunc(next, origin.hasEnded)
				if fact != "" {
					problem := Problem{Cause: Renumbered, Subject: m.Device.Key, Fact: fact, Fix: "drain the node"}
					result.problems = append(result.problems, optional(m.Device, []Problem{problem})...)
				}
			}
		}
	}
	maps.DeleteFunc(result.origins, func(_ string, list []origin) bool { return len(list) == 0 })
	return result
}

// followLink returns the origins from which pods may run on one port and network. fact tells what harms some of those pods, or is empty.
func (b builder) followLink(before []origin, network rdma.Network, m Member, port rdma.Port) (next []origin, fact string) {
	current, isServed := currentOrigin(network, m, port)
	isCurrent := func(o origin) bool { return isServed && o.givesSameAs(current, network) }
	isUndone := slices.ContainsFunc(before, func(o origin) bool { return isCurrent(o) && o.hasEnded() })

	var ofEarlier []netip.Addr
	for _, o := range before {
		if isCurrent(o) {
			ofEarlier = append(ofEarlier, o.Pods...)
			continue
		}
		harm := o.harmOn(network, m.Device, port)
		if !isServed && harm.fact == "" && !o.hasEnded() {
			next = append(next, o) // no pod starts here for now, so nothing has taken its place
			continue
		}

		// Also a change that does no harm yet is followed, so that it is known when its pods have ended.
		pods, mayHavePods := b.podsOf(o, network, ofEarlier)
		if isUndone {
			mayHavePods = len(pods) > 0 // after an undo, a guess is not enough to keep the node unhealthy
		}
		if !mayHavePods {
			continue
		}
		o.EndedAt, o.Pods = notAfter(cmp.Or(o.EndedAt, b.now), b.now), pods
		next, ofEarlier = append(next, o), append(ofEarlier, pods...)

		mayComeBack := harm.isLoss && b.now.Before(o.EndedAt.Add(briefTime)) // a network manager or a routing daemon may be restarting
		if b.in.PodAddresses != nil && !mayComeBack {
			fact = cmp.Or(fact, harm.fact)
		}
	}
	if isServed {
		next = append(next, current)
	}
	return next, fact
}

// currentOrigin returns what new pods get on one port and network.
func currentOrigin(network rdma.Network, m Member, port rdma.Port) (o origin, isServed bool) {
	for _, parent := range m.Parents {
		if parent.Port == port.Number && parent.Network == network {
			return origin{Address: parent.Address, Gateway: parent.Way.Gateway()}, true
		}
	}
	return origin{}, false
}

// podsOf returns the addresses of the running pods from an origin that has ended. ofEarlier are those of older origins.
// If the driver hides addresses, any pod on the network may be from that origin.
func (b builder) podsOf(o origin, network rdma.Network, ofEarlier []netip.Addr) (addresses []netip.Addr, mayExist bool) {
	pods := b.in.PodAddresses
	if pods == nil {
		return o.Pods, true
	}
	visible := pods.on(network)
	if len(visible) == 0 {
		return nil, slices.Contains(pods.Networks, network)
	}
	for _, address := range visible {
		isNewer := o.Pods != nil && !slices.Contains(o.Pods, address)
		if o.subnetOfPods(network).Contains(address) && !isNewer && !slices.Contains(ofEarlier, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, len(addresses) > 0
}

// NeedsPodAddresses reports whether a parent link has changed, so that [Input.PodAddresses] must be read. s may be nil.
func (s *Snapshot) NeedsPodAddresses() bool {
	return s != nil && slices.ContainsFunc(s.Pools, func(p *Pool) bool { return p.needsPodAddresses })
}
