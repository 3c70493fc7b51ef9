package hook

// This file decides the routes and rules of a pod's interfaces. It does no I/O.
//
// The pod's main table stays as it is, and each interface has a table of its own. Two kinds of traffic
// use that table: what has the interface's address as its source, and RDMA. The rules can tell RDMA
// from a socket, since the kernel looks up the route for RDMA with no protocol.

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// firstTable and the index of a parent add up to the number of the routing table for the interface on that parent.
const firstTable = 1_000_000

// The priorities of the rules. The main table has 32766.
const (
	// closeTCP keeps TCP from using the interface's address, so that no connection on the rail gets an answer.
	closeTCP = grant.ClosingPriority
	// fromAddress sends what has the interface's address out on its own rail, even if other rails have the same subnet.
	fromAddress = 31100
	// toNode keeps the node's own addresses out of toPods, so that the pod reaches its node through the cluster's network.
	toNode = 31150
	// toPods sends ping, or with tcpOnRails everything, to the addresses that other pods have on the rail.
	toPods = 31200
	// skipRails makes all other TCP, UDP, SCTP and ping jump to afterRails.
	// That traffic reaches the node and the cluster as if there were no rail.
	skipRails = 31300
	// For IPv6, fromAddress is only for destinations in hostSubnet. fromIPv6Address then sends RDMA to all others.
	// It comes after skipRails, since the kernel gives the rail's address to any IPv6 socket for which the cluster's network has no route.
	fromIPv6Address = 31320
	// toOtherNetwork lets RDMA take a route to hostSubnet that another network, such as one of Multus, has put into the main table.
	// It ignores a wider route, such as the default route.
	toOtherNetwork = 31350
	// forRDMA is for what is left, which is mainly rdma_cm with no source address. It takes a rail that needs no gateway for that.
	forRDMA = 31400
	// throughGateway takes the gateway of a rail whose network has the destination.
	throughGateway = 31420
	// beforeAnyGateway gives the main table its turn, apart from its default route. throughAnyGateway then leads to the other rails.
	// IPv6 has neither, since a program that asks the kernel for an IPv6 route looks like RDMA.
	beforeAnyGateway, throughAnyGateway = 31440, 31450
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
	icmpv6      = 58
	sctp        = 132
)

// noSource matches only a lookup that has no source address yet. So it matches no answer
// to a packet, and not the check of the reverse path for a packet that comes from the node.
var noSource = netip.PrefixFrom(netip.IPv4Unspecified(), 32)

// anyIPv6Source takes the place of noSource in the IPv6 rules that lead away from the rails.
var anyIPv6Source = netip.PrefixFrom(netip.IPv6Unspecified(), 0)

// A rule is a routing rule. Its priority tells what it does: closeTCP prohibits,
// toNode and skipRails jump, afterRails does nothing, and the others look up their table.
type rule struct {
	priority int
	// from also tells the address family. to is zero to match any address.
	from, to netip.Prefix
	protocol uint8
	table    int
}

// isForNoAddress reports whether a rule names none of the pod's addresses.
func (r rule) isForNoAddress() bool { return r.from == noSource || r.from == anyIPv6Source }

// isFromHook tells the hook's rules from those of other networks.
func (r rule) isFromHook() bool {
	switch r.priority {
	case closeTCP:
		return r.protocol == tcp && r.table == 0
	case toNode, skipRails, afterRails:
		return r.isForNoAddress() && r.table == 0
	case toOtherNetwork, beforeAnyGateway:
		return r.isForNoAddress() && r.table == rdma.MainTable
	case fromAddress, toPods, fromIPv6Address, forRDMA, throughGateway, throughAnyGateway, fromAddressOfMainTable:
		return r.table >= firstTable
	}
	return false
}

// A podInterface is an address that a pod has on a rail.
type podInterface struct {
	parentIndex int
	network     rdma.Network
	address     netip.Addr
	// linkSubnet is the parent's own subnet. It is set only if the network has no blocks.
	linkSubnet netip.Prefix
	// gateway may be zero. parentAddress is set only with a gateway.
	gateway, parentAddress netip.Addr
	openTCP                bool
	// sharesHostSubnet tells that the pod has another network inside hostSubnet. That one keeps the sockets with no source address.
	sharesHostSubnet bool
	// inMainTable tells that the release 3488db8 has made the interface, with routes in the pod's main table. It keeps those.
	inMainTable bool
}

func (i podInterface) name() string { return grant.InterfaceName(i.parentIndex) }

func (i podInterface) table() int { return firstTable + i.parentIndex }

// subnet returns the one that gives the address its prefix length.
func (i podInterface) subnet() netip.Prefix { return cmp.Or(i.network.Pod, i.linkSubnet) }

// onLink returns the subnets that the interface reaches without a gateway.
func (i podInterface) onLink() []netip.Prefix {
	switch i.network.Shape() {
	case rdma.ShapeL2:
		return i.network.Subnets()
	case rdma.ShapeRouted:
		return []netip.Prefix{i.network.BlockAround(i.address)}
	}
	return []netip.Prefix{i.linkSubnet}
}

// needsIPv6 reports whether the link must speak IPv6. An IPv4 interface can have an IPv6 gateway.
func (i podInterface) needsIPv6() bool { return i.network.IsIPv6() || i.gateway.Is6() }

// isOutsideGatewaySubnet reports whether an IPv4 gateway is in another subnet. It may then ignore the interface's ARP.
func (i podInterface) isOutsideGatewaySubnet() bool {
	return i.gateway.Is4() && !i.linkSubnet.Contains(i.gateway)
}

// label returns that of the address. An IPv6 address can have none.
func (i podInterface) label() string {
	switch {
	case i.network.IsIPv6():
		return ""
	case i.openTCP:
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
	if !i.openTCP {
		rules = append(rules, rule{priority: closeTCP, from: own, protocol: tcp})
	}
	if i.network.IsIPv6() {
		rules = append(rules,
			rule{priority: fromAddress, from: own, to: i.network.Host, table: i.table()},
			rule{priority: fromIPv6Address, from: own, table: i.table()})
	} else {
		rules = append(rules, rule{priority: fromAddress, from: own, table: i.table()})
	}
	return append(rules, i.rulesForNoSource(own)...)
}

// rulesForNoSource returns those for a lookup that has no source address yet.
//
// An IPv6 rule cannot name that case. But it can ask for the interface's own address, and also match if there is none yet.
func (i podInterface) rulesForNoSource(own netip.Prefix) []rule {
	toRail, awayFromRail, ping := noSource, noSource, uint8(icmp)
	if i.network.IsIPv6() {
		toRail, awayFromRail, ping = own, anyIPv6Source, icmpv6
	}
	var rules []rule
	if !i.sharesHostSubnet {
		pods := rule{priority: toPods, from: toRail, to: i.network.Pods(), protocol: ping, table: i.table()}
		if i.openTCP {
			pods.protocol = anyProtocol
		}
		rules = append(rules, pods)
	}
	rules = append(rules,
		rule{priority: toOtherNetwork, from: awayFromRail, to: i.network.Host, table: rdma.MainTable},
		rule{priority: forRDMA, from: toRail, table: i.table()})
	if !i.gateway.IsValid() {
		return rules
	}
	for _, subnet := range i.network.Subnets() {
		rules = append(rules, rule{priority: throughGateway, from: toRail, to: subnet, table: i.table()})
	}
	if i.network.IsIPv6() {
		return rules
	}
	return append(rules,
		rule{priority: beforeAnyGateway, from: noSource, table: rdma.MainTable},
		rule{priority: throughAnyGateway, from: noSource, table: i.table()})
}

// sharedRules returns those that serve all interfaces of one address family. They must be there before the rules of any interface.
func sharedRules(isIPv6 bool) []rule {
	from, ping := noSource, uint8(icmp)
	if isIPv6 {
		from, ping = anyIPv6Source, icmpv6
	}
	return []rule{
		{priority: afterRails, from: from},
		{priority: skipRails, from: from, protocol: tcp},
		{priority: skipRails, from: from, protocol: udp},
		{priority: skipRails, from: from, protocol: ping},
		{priority: skipRails, from: from, protocol: sctp},
	}
}

// interfaces returns those that the pod will have. The new ones have no address yet.
func (p plan) interfaces() []podInterface {
	all := slices.Clone(p.kept)
	for _, n := range p.added {
		all = append(all, n.podInterface)
	}
	return all
}

// sharedRules returns those of each family that the pod will have. An interface of the release 3488db8 needs none.
func (p plan) sharedRules() []rule {
	var rules []rule
	for _, isIPv6 := range []bool{false, true} {
		needsThem := func(i podInterface) bool { return i.network.IsIPv6() == isIPv6 && !i.inMainTable }
		if slices.ContainsFunc(p.interfaces(), needsThem) {
			rules = append(rules, sharedRules(isIPv6)...)
		}
	}
	return append(rules, p.rulesToNode()...)
}

// rulesToNode returns one for each address of the host in a subnet that also has the pods of a rail.
func (p plan) rulesToNode() []rule {
	const most = 128 // kube-proxy can give a host the address of each Service
	interfaces := p.interfaces()
	var rules []rule
	for _, address := range p.ofHost {
		hasPodsAround := func(i podInterface) bool { return !i.network.HasBlocks() && i.network.Host.Contains(address) }
		if !slices.ContainsFunc(interfaces, hasPodsAround) || len(rules) == most {
			continue
		}
		r := rule{priority: toNode, from: noSource, to: netip.PrefixFrom(address, address.BitLen())}
		if address.Is6() {
			r.from = anyIPv6Source
		}
		rules = append(rules, r)
	}
	return rules
}
