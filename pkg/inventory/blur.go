package inventory

// This file hides the IP addresses of a host, and keeps what is needed to check an entry of networks against a snapshot.

import (
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// blurAddress drops the last bits of an address, and keeps its prefix length.
func blurAddress(address netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(rdma.Blur(address).Addr(), address.Bits())
}

// blurAddresses has each result only once.
func blurAddresses(addresses []netip.Prefix) []netip.Prefix {
	var blurred []netip.Prefix
	for _, address := range addresses {
		if !slices.Contains(blurred, blurAddress(address)) {
			blurred = append(blurred, blurAddress(address))
		}
	}
	return blurred
}

// blurRoutes returns the routes of a netdev, with a stand-in for each gateway. Routes to single hosts become one to their subnet.
func blurRoutes(n rdma.Netdev) map[netip.Prefix][]rdma.Route {
	standIns := map[netip.Addr]netip.Addr{}
	lastStandIn := netip.IPv4Unspecified()
	blurred := map[netip.Prefix][]rdma.Route{}
	for _, address := range slices.Concat(n.Addresses, n.Leases) {
		var routes []rdma.Route
		isListed := map[rdma.Route]bool{}
		for _, r := range n.Routes[address] {
			if !standIns[r.Gateway].IsValid() {
				lastStandIn = lastStandIn.Next()
				standIns[r.Gateway] = lastStandIn
			}
			r.Gateway = standIns[r.Gateway]
			if region := rdma.Blur(r.To); region.Bits() < r.To.Bits() {
				r.To = region
			}
			if !isListed[r] {
				routes, isListed[r] = append(routes, r), true
			}
		}
		if len(routes) > 0 {
			blurred[blurAddress(address)] = routes
		}
	}
	return blurred
}
