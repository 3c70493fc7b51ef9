package pool

// This file judges whether the pods on a parent link would get an address, and reach the other nodes.

import (
	"fmt"
	"net/netip"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// obstacleOn tells why a parent can give no pod a working interface. It returns zero if the parent can.
func (b builder) obstacleOn(d rdma.Device, parent rdma.Parent) Problem {
	link, way := parent.Netdev.Name, parent.Way
	hasLostGateway := b.adapters[d.Key].hasLostGateway(parent)
	problem := Problem{Cause: Withheld, History: b.historyOf(d, hasLostGateway)}
	switch {
	case parent.Room(way.Gateways...) == 0:
		problem.Fact, problem.Fix = describeNoRoom(parent)
		problem.History = NeverHad // an edit of podRange can cause this
	case !parent.LeavesLink() || len(way.Gateways) > 0:
		return Problem{}
	case len(way.Rivals) > 0:
		problem.Fact, problem.Fix = describeRivals(parent)
	case hasLostGateway:
		problem.Fact = fmt.Sprintf("%s has lost its route to %s", link, parent.Host)
		problem.Fix = "add that route again, or send the plugin SIGHUP to accept the change"
	case parent.Routed:
		problem.Fact = fmt.Sprintf("%s has no gateway, which a routed network needs", link)
		problem.Fix = fmt.Sprintf("give the host a route to %s through the switch on that link", parent.Host)
	default:
		return Problem{} // the rail may be one L2 network
	}
	return problem
}

func describeNoRoom(parent rdma.Parent) (fact, fix string) {
	has := fmt.Sprintf("%s has %s", parent.Netdev.Name, parent.Netdev.Describe(parent.Address))
	switch {
	case parent.HasBlocks():
		return fmt.Sprintf("%s, whose block %s has only reserved addresses", has, parent.Addresses()), "take a larger podSubnet"
	case isOneLink(parent.Address) && parent.IsIPv6():
		return has + ", whose prefix has no room for pods", "give the link a /64 that the switch routes to it, or use hostNetwork"
	case isOneLink(parent.Address):
		return has + ", whose subnet has no room for pods",
			`use podSubnet with "routed": true if the switch can route a block to the host, or use hostNetwork`
	}
	return fmt.Sprintf("%s, whose subnet has no room for the podRange %s", has, parent.Range),
		fmt.Sprintf("write a podRange that lies inside a /%d", max(parent.Address.Bits(), parent.Host.Bits()))
}

func describeRivals(parent rdma.Parent) (fact, fix string) {
	first, second := parent.Way.Rivals[0], parent.Way.Rivals[1]
	fact = fmt.Sprintf("%s has two gateways to the fabric (%s, and %s), and a pod gets only one", parent.Netdev.Name, first, second)
	if parent.Netdev.Hides(parent.Address) {
		fact = fmt.Sprintf("%s has two gateways to the fabric (to %s in table %d, and to %s in table %d), and a pod gets only one",
			parent.Netdev.Name, first.To, first.Table, second.To, second.Table)
	}
	return fact, "remove one of those routes, or add a rule that sends the link's address to a table with one gateway"
}

// reachWarnings tells of each parent that serves pods, but not as well as the config may expect.
func (b builder) reachWarnings(members []Member) []string {
	var warnings []string
	for _, m := range members {
		for _, parent := range m.Parents {
			link := parent.Netdev.Name
			if len(parent.Way.Rivals) > 0 {
				fact, fix := describeRivals(parent)
				warnings = append(warnings, fact+", so pods get no gateway: "+fix)
			} else if parent.LeavesLink() && len(parent.Way.Gateways) == 0 {
				warnings = append(warnings, fmt.Sprintf("%s has no gateway, so its pods reach only %s: give the host a route to %s on that link, "+
					"or write one entry for each subnet if the rails are separate L2 networks", link, parent.Subnet(), parent.Host))
			}
		}
		warnings = append(warnings, b.gidWarnings(m)...)
	}
	return append(warnings, b.rangeWarnings(members)...)
}

// rangeWarnings tells of each range that is too small for this node alone. Several adapters can share one, and then each needs addresses from it.
func (b builder) rangeWarnings(members []Member) []string {
	var warnings []string
	links := map[netip.Prefix]map[string]bool{}
	for _, m := range members {
		for _, parent := range m.Parents {
			if links[parent.Addresses()] == nil {
				links[parent.Addresses()] = map[string]bool{}
			}
			links[parent.Addresses()][parent.Netdev.Name] = true
		}
	}
	for _, m := range members {
		for _, parent := range m.Parents {
			sharers := len(links[parent.Addresses()])
			if parent.Netdev.Hides(parent.Address) && parent.IsIPv6() {
				sharers = 1 // a snapshot does not tell the prefixes of its links apart
			}
			room, needed := parent.Room(parent.Way.Gateways...), sharers*b.entry.AddressesNeeded()
			if !parent.HasBlocks() && room < needed {
				warnings = append(warnings, fmt.Sprintf("the range %s has room for %d pods, and the pool's slots on this node can need %d: "+
					"lower rdmaHcaMax, or take a larger range", parent.Addresses(), room, needed))
			}
		}
	}
	return warnings
}

// gidWarnings tells of each port whose GID table is too small for the addresses of the pool's pods.
func (b builder) gidWarnings(m Member) []string {
	var warnings []string
	for _, port := range m.Ports {
		perPod := addressesPerPod(m.Parents, port)
		if perPod == 0 || port.GIDRoom == 0 {
			continue
		}
		pods := max(port.GIDRoom-addressesOfHost(m.Device, port), 0) / perPod
		if pods < b.entry.AddressesNeeded() {
			warnings = append(warnings, fmt.Sprintf("the GID table of %s port %d has room for %d pods, and the pool has %d slots: lower rdmaHcaMax",
				m.Device.Name, port.Number, pods, b.entry.AddressesNeeded()))
		}
	}
	return warnings
}

// addressesPerPod counts the addresses that a pod has on a port. To reach an IPv6 neighbour, it also needs a link-local one.
func addressesPerPod(parents []rdma.Parent, port rdma.Port) int {
	count := 0
	needsLinkLocal := map[int]bool{}
	for _, parent := range parents {
		if parent.Port != port.Number {
			continue
		}
		count++
		if parent.IsIPv6() || parent.Way.Gateway().Is6() {
			needsLinkLocal[parent.Netdev.Index] = true
		}
	}
	return count + len(needsLinkLocal)
}

// addressesOfHost counts the addresses that the host is known to have on a port.
func addressesOfHost(d rdma.Device, port rdma.Port) int {
	count := 1 // each port has a link-local GID
	for _, n := range d.Netdevs {
		if d.MayCarry(port.Number, n) {
			count += len(n.Addresses) + len(n.Leases)
		}
	}
	return count
}
