package inventory

// This file finds the routes through a gateway that each address of a link can take.

import (
	"errors"
	"math"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// unreached is the rank of a table to which no rule leads for an address.
const unreached = math.MaxInt32

func familyOf(address netip.Addr) uint8 {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// gatewayRoutes returns the value for [rdma.Netdev.Routes]. It is nil if the link has no gateway.
func gatewayRoutes(link *netlink.LinkAttrs, addresses []netip.Prefix) (map[netip.Prefix][]rdma.Route, error) {
	var all map[netip.Prefix][]rdma.Route
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		ofFamily := slices.DeleteFunc(slices.Clone(addresses), func(a netip.Prefix) bool { return familyOf(a.Addr()) != family })
		if len(ofFamily) == 0 {
			continue
		}
		routes, err := routesBy(link.Index, family)
		if err != nil {
			return nil, err
		}
		routes = slices.DeleteFunc(routes, func(r rdma.Route) bool { return !r.Gateway.IsValid() })
		if len(routes) == 0 {
			continue
		}
		rules, err := listRules(family)
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = map[netip.Prefix][]rdma.Route{}
		}
		for _, address := range ofFamily {
			all[address] = ranked(routes, tablesFor(address.Addr(), link, rules))
		}
	}
	return all, nil
}

// listRules returns the host's routing rules, in the order of their priority.
func listRules(family uint8) ([]netlink.Rule, error) {
	rules, err := retryDump(func() ([]netlink.Rule, error) { return netlink.RuleList(int(family)) })
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EAFNOSUPPORT) {
		return nil, nil // this kernel has only the main table
	}
	return rules, err
}

// tablesFor returns the tables in which the host looks, in turn, for what it sends from an address of a link.
func tablesFor(address netip.Addr, link *netlink.LinkAttrs, rules []netlink.Rule) []int {
	if vrf, isInVRF := link.Slave.(*netlink.VrfSlave); isInVRF {
		return []int{int(vrf.Table)}
	}
	var tables []int
	for _, rule := range rules {
		if appliesTo(rule, address, link.Name) {
			tables = append(tables, rule.Table)
		}
	}
	return tables
}

// appliesTo reports whether a rule matches all that the host itself sends from an address of a link.
func appliesTo(rule netlink.Rule, address netip.Addr, link string) bool {
	switch {
	case rule.Invert:
		return false
	case rule.Src != nil && !rule.Src.Contains(address.AsSlice()):
		return false // it is for another address
	case rule.OifName != "" && rule.OifName != link:
		return false // it is for another link
	case rule.IifName != "" && rule.IifName != "lo":
		return false // it is for packets that the host forwards
	}
	filtersByHeader := rule.Tos != 0 || rule.IPProto != 0
	filtersBySender := rule.Mark != 0 || rule.UIDRange != nil
	return !filtersByHeader && !filtersBySender
}

// ranked returns a copy of the routes, in which each has the position of its table as its Rank.
func ranked(routes []rdma.Route, tables []int) []rdma.Route {
	routes = slices.Clone(routes)
	for i, r := range routes {
		routes[i].Rank = slices.Index(tables, r.Table)
		if routes[i].Rank < 0 {
			routes[i].Rank = unreached
		}
	}
	return routes
}
