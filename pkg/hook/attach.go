package hook

// This file sets up one link of the pod, and gives it its routes. All of it must run in the pod's namespace.

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A sysctl is a setting of a link. Its path has %s for the link's name.
type sysctl struct{ path, value string }

var (
	// ipv4Sysctls let several rails share a subnet.
	ipv4Sysctls = []sysctl{
		{"ipv4/conf/%s/arp_ignore", "1"},
		{"ipv4/conf/%s/arp_announce", "2"},
		{"ipv4/conf/%s/rp_filter", "2"},
		{"ipv4/conf/%s/accept_local", "1"},
	}
	// ipv6Sysctls end by turning IPv6 on, which some CNI plugins turn off in the whole pod.
	ipv6Sysctls = map[ipv6Use][]sysctl{
		withoutIPv6: {{"ipv6/conf/%s/disable_ipv6", "1"}},
		withIPv6: {
			// A router advertisement, or a link-local address that the kernel makes, would add routes to the main table.
			{"ipv6/conf/%s/accept_ra", "0"},
			{"ipv6/conf/%s/addr_gen_mode", "1"},
			// The kernel probes for an address at once, and then announces it.
			{"ipv6/conf/%s/accept_dad", "1"},
			{"ipv6/conf/%s/dad_transmits", "1"},
			{"ipv6/conf/%s/router_solicitation_delay", "0"},
			{"ipv6/conf/%s/ndisc_notify", "1"},
			{"ipv6/conf/%s/disable_ipv6", "0"},
		},
	}
)

var linkLocalSubnet = netip.MustParsePrefix("fe80::/64")

func setUp(name string, ipv6 ipv6Use) (netlink.Link, error) {
	l, err := netlink.LinkByName(name)
	if err != nil {
		return nil, fmt.Errorf("find %s: %w", name, err)
	}
	for _, setting := range slices.Concat(ipv4Sysctls, ipv6Sysctls[ipv6]) {
		err := os.WriteFile("/proc/sys/net/"+fmt.Sprintf(setting.path, name), []byte(setting.value), 0o644)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a kernel may lack IPv6
			return nil, err
		}
	}
	if err := netlink.LinkSetUp(l); err != nil {
		return nil, fmt.Errorf("set %s up: %w", name, err)
	}
	if ipv6 == withIPv6 {
		return l, addLinkLocal(l)
	}
	return l, nil
}

// addLinkLocal gives a link such an address, unless it has one. Without it, the kernel finds no neighbour for RDMA.
func addLinkLocal(l netlink.Link) error {
	addresses, err := netlink.AddrList(l, netlink.FAMILY_V6)
	if slices.ContainsFunc(addresses, func(a netlink.Addr) bool { return a.IP.IsLinkLocalUnicast() }) {
		return nil
	}
	if ignoreInterruption(err) == nil {
		address := netip.PrefixFrom(randomAddressIn(linkLocalSubnet), linkLocalSubnet.Bits())
		err = netlink.AddrAdd(l, &netlink.Addr{IPNet: ipNet(address), Flags: unix.IFA_F_NOPREFIXROUTE | unix.IFA_F_NODAD})
	}
	if err != nil {
		return fmt.Errorf("add a link-local address: %w", err)
	}
	return nil
}

// route adds those rules and routes of an interface that the pod lacks.
func route(l netlink.Link, i podInterface) error {
	if err := addRules(i.rules()); err != nil {
		return fmt.Errorf("add its routing rules: %w", err)
	}
	for _, subnet := range i.onLink() {
		r := routeOf(l, i, subnet)
		r.Scope = netlink.SCOPE_LINK
		if err := netlink.RouteReplace(r); err != nil {
			return fmt.Errorf("add its route to %s: %w", subnet, err)
		}
	}
	if !i.gateway.IsValid() {
		return nil
	}
	if err := netlink.RouteReplace(defaultRouteOf(l, i)); err != nil {
		return fmt.Errorf("add its route through %s: %w", i.gateway, err)
	}
	return nil
}

func routeOf(l netlink.Link, i podInterface, to netip.Prefix) *netlink.Route {
	return &netlink.Route{Dst: ipNet(to), Table: i.table(), LinkIndex: l.Attrs().Index, Src: i.address.AsSlice()}
}

func defaultRouteOf(l netlink.Link, i podInterface) *netlink.Route {
	r := routeOf(l, i, netip.PrefixFrom(i.address, 0).Masked())
	if i.gateway.BitLen() == i.address.BitLen() {
		r.Gw = i.gateway.AsSlice()
	} else {
		r.Via = &netlink.Via{AddrFamily: netlink.FAMILY_V6, Addr: i.gateway.AsSlice()}
	}
	// For IPv6 the flag is used only if it is needed, since the kernel then refuses a gateway to which the main table has a route.
	isKnownToBeOnLink := i.gateway.IsLinkLocalUnicast() || i.linkSubnet.Contains(i.gateway)
	if i.gateway.Is4() || !isKnownToBeOnLink {
		r.SetFlag(netlink.FLAG_ONLINK)
	}
	return r
}
