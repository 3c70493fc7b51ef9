package hook

// This file decides the routes and rules of a pod's interfaces. It does no I/O.
//
// The pod's main table stays as it is, and each interface has a table of its own. Two kinds of traffic
// use that table: what has the interface's address as its source, and RDMA. The rules can tell RDMA
// from a socket, since the kernel looks up the route for RDMA with no protocol.

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// firstTable and the index of a parent add up to the number of the routing table for the interface on that parent.
const firstTable = 1_000_000

// mainTable is the number of the table that holds the routes of the cluster's network.
const mainTable = 254

// The priorities of the rules. The main table has 32766.
const (
	// closeTCP keeps TCP from using the interface's address, so that no connection on the rail gets an answer.
	closeTCP = 31000
	// fromAddress sends what has the interface's address out on its own rail, even if other rails have the same subnet.
	fromAddress = 31100
	// toPods sends ping, or with tcpOnRails everything, to the addresses that other pods have on the rail.
	toPods = 31200
	// skipRails makes all other TCP, UDP, SCTP and ping jump to afterRails.
	// That traffic reaches the node and the cluster as if there were no rail.
	skipRails = 31300
	// toOtherNetwork lets RDMA take a route to hostSubnet that another network, such as one of Multus, has put into the main table.
	// It ignores a wider route, such as the default route.
	toOtherNetwork = 31350
	// forRDMA is for what is left, which is mainly rdma_cm with no source address.
	forRDMA = 31400
	// afterRails is only the target of that jump.
	afterRails = 31500
	// fromAddressOfMainTable is the only rule of an interface that the release 3488db8 has made.
	fromAddressOfMainTable = 32000
)

// The numbers of the IP protocols. anyProtocol makes a rule match each of them, and a lookup that has none.
const (
	anyProtocol = 0
	icmp        = 1
	tcp         = 6
	udp         = 17
	sctp        = 132
)

// noSource matches only a lookup that has no source address yet. So it matches no answer
// to a packet, and not the check of the reverse path for a packet that comes from the node.
var noSource = netip.PrefixFrom(netip.IPv4Unspecified(), 32)

// A rule is a routing rule. Its priority tells what it does: closeTCP prohibits,
// skipRails jumps, afterRails does nothing, and the others look up their table.
type rule struct {
	priority int
	// from and to are zero to match any address.
	from, to netip.Prefix
	protocol uint8
	table    int
}

// isFromHook tells the hook's rules from those of other networks.
func (r rule) isFromHook() bool {
	switch r.priority {
	case closeTCP:
		return r.protocol == tcp && r.table == 0
	case skipRails, toOtherNetwork, afterRails:
		return r.from == noSource
	case fromAddress, toPods, forRDMA, fromAddressOfMainTable:
		return r.table >= firstTable
	}
	return false
}

// A podInterface is an address that a pod has on a rail.
type podInterface struct {
	parentIndex int
	network     rdma.Network
	address     netip.Addr
	openTCP     bool
	// inMainTable tells that the release 3488db8 has made the interface, with routes in the pod's main table. It keeps those.
	inMainTable bool
}

func (i podInterface) name() string { return grant.InterfaceName(i.parentIndex) }

func (i podInterface) table() int { return firstTable + i.parentIndex }

// subnets returns those that the interface's table routes.
func (i podInterface) subnets() []netip.Prefix { return []netip.Prefix{i.network.Host, i.network.Pod} }

// label returns that of the address.
func (i podInterface) label() string {
	if i.openTCP {
		return i.name()
	}
	return grant.ClosedLabel
}

// rules returns all that the interface needs. The one that closes TCP comes first, so that the ports are never open.
func (i podInterface) rules() []rule {
	own := netip.PrefixFrom(i.address, i.address.BitLen())
	if i.inMainTable {
		return []rule{{priority: fromAddressOfMainTable, from: own, table: i.table()}}
	}
	var rules []rule
	pods := rule{priority: toPods, from: noSource, to: i.network.Pod, protocol: anyProtocol, table: i.table()}
	if !i.openTCP {
		rules = append(rules, rule{priority: closeTCP, from: own, protocol: tcp})
		pods.protocol = icmp
	}
	return append(rules,
		rule{priority: fromAddress, from: own, table: i.table()},
		pods,
		rule{priority: toOtherNetwork, from: noSource, to: i.network.Host, table: mainTable},
		rule{priority: forRDMA, from: noSource, table: i.table()},
	)
}

// sharedRules returns those that serve all interfaces of a pod. They must be there before the rules of any interface.
func sharedRules() []rule {
	return []rule{
		{priority: afterRails, from: noSource},
		{priority: skipRails, from: noSource, protocol: tcp},
		{priority: skipRails, from: noSource, protocol: udp},
		{priority: skipRails, from: noSource, protocol: icmp},
		{priority: skipRails, from: noSource, protocol: sctp},
	}
}

// needsSharedRules is false for a pod that has only interfaces of the release 3488db8.
func (p plan) needsSharedRules() bool {
	return len(p.added) > 0 || slices.ContainsFunc(p.kept, func(i podInterface) bool { return !i.inMainTable })
}

// hasRule reports whether the pod has a rule with this priority for a source address.
func (p podNetwork) hasRule(priority int, address netip.Addr) bool {
	return slices.ContainsFunc(p.rules, func(r rule) bool { return r.priority == priority && r.from.Addr() == address })
}

// hasOpenTCP tells how the hook has set an address up. Without any rule for that address, TCP counts as closed.
func (p podNetwork) hasOpenTCP(address netip.Addr) bool {
	return slices.Contains(p.routedAddresses(), address) && !p.hasRule(closeTCP, address)
}

// isInMainTable reports whether the release 3488db8 has set an address up. After a rollback, an address can have both rules.
func (p podNetwork) isInMainTable(address netip.Addr) bool {
	return p.hasRule(fromAddressOfMainTable, address) && !p.hasRule(fromAddress, address)
}

// routedAddresses returns each address for which the pod has a table, also if the pod no longer has that address.
func (p podNetwork) routedAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, r := range p.rules {
		if r.priority == fromAddress || r.priority == fromAddressOfMainTable {
			addresses = append(addresses, r.from.Addr())
		}
	}
	return addresses
}

// staleRules returns the rules for interfaces and addresses that the pod no longer has. The kernel leaves those in place.
func (p podNetwork) staleRules() []rule {
	var stale []rule
	for _, r := range p.rules {
		isNeededBy := func(l link) bool { return l.needs(r) }
		if !slices.ContainsFunc(p.links, isNeededBy) {
			stale = append(stale, r)
		}
	}
	return stale
}

// needs reports whether a rule is for this link of the pod.
func (l link) needs(r rule) bool {
	parentIndex, isFromHook := grant.ParseInterfaceName(l.name)
	isForOtherInterface := r.table >= firstTable && r.table != firstTable+parentIndex
	if !isFromHook || isForOtherInterface {
		return false
	}
	_, hasSource := l.addressIn(r.from)
	return hasSource || r.from == noSource
}
