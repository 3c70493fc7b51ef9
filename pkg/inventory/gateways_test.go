package inventory

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// addWire returns a link that has a carrier.
func addWire(t *testing.T, name string, addresses ...string) netlink.Link {
	t.Helper()
	link := rig.AddRaisedLink(t, rig.Veth(name))
	rig.Must(t, netlink.LinkSetUp(rig.Veth(name+"-peer")))
	for _, address := range addresses {
		rig.AddAddress(t, link, address)
	}
	return link
}

func ip(text string) net.IP { return netip.MustParseAddr(text).AsSlice() }

func addRoute(t *testing.T, to string, route netlink.Route) {
	t.Helper()
	_, route.Dst, _ = net.ParseCIDR(to)
	rig.Must(t, netlink.RouteAdd(&route))
}

// change sends a request that the netlink library cannot make.
func change(t *testing.T, command int, header []byte, attributes ...*nl.RtAttr) {
	t.Helper()
	request := nl.NewNetlinkRequest(command, unix.NLM_F_CREATE|unix.NLM_F_ACK)
	for _, attribute := range attributes {
		header = append(header, attribute.Serialize()...)
	}
	request.AddRawData(header)
	_, err := request.Execute(unix.NETLINK_ROUTE, 0)
	rig.Must(t, err)
}

func routeAttribute(kind, value int) *nl.RtAttr {
	return nl.NewRtAttr(kind, nl.Uint32Attr(uint32(value)))
}

// routesOf returns the routes for one address of a link, with the best first.
func routesOf(t *testing.T, link netlink.Link, address string) []string {
	t.Helper()
	all, err := gatewayRoutes(link.Attrs(), prefixes(address))
	rig.Must(t, err)
	routes := all[netip.MustParsePrefix(address)]
	slices.SortStableFunc(routes, func(a, b rdma.Route) int {
		return cmp.Or(a.Rank-b.Rank, a.Cost-b.Cost, a.To.Addr().Compare(b.To.Addr()))
	})
	var texts []string
	for _, r := range routes {
		texts = append(texts, r.String())
	}
	return texts
}

func TestTheGatewaysOfALinkComeFromAllTablesInTheOrderOfTheRules(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		link, other := addWire(t, "eth0", "10.8.0.7/24", "fd02::7/64"), addWire(t, "eth1", "10.8.1.7/24")
		index := link.Attrs().Index
		expectEqual(t, "without a gateway", routesOf(t, link, "10.8.0.7/24"), nil)

		addRoute(t, "0.0.0.0/0", netlink.Route{Gw: ip("10.8.1.1")})
		addRoute(t, "0.0.0.0/0", netlink.Route{Gw: ip("10.8.0.1"), Table: 100})
		addRoute(t, "0.0.0.0/0", netlink.Route{Gw: ip("10.8.0.2"), Table: 1000})
		addRoute(t, "10.9.0.0/16", netlink.Route{Priority: 9, LinkIndex: index, Via: &netlink.Via{AddrFamily: netlink.FAMILY_V6, Addr: ip("fe80::1")}})
		addRoute(t, "10.10.0.0/16", netlink.Route{Priority: 5, MultiPath: []*netlink.NexthopInfo{
			{LinkIndex: other.Attrs().Index, Gw: ip("10.8.1.1")}, {LinkIndex: index, Gw: ip("10.8.0.3")},
		}})
		addRoute(t, "10.11.0.0/16", netlink.Route{Type: unix.RTN_BLACKHOLE})
		rule := netlink.NewRule()
		rule.Src, _ = netlink.ParseIPNet("10.8.0.7/32")
		rule.Table = 1000
		rig.Must(t, netlink.RuleAdd(rule))
		expectEqual(t, "the IPv4 routes", routesOf(t, link, "10.8.0.7/24"), []string{
			"default via 10.8.0.2 table 1000", "10.10.0.0/16 via 10.8.0.3", "10.9.0.0/16 via fe80::1", "default via 10.8.0.1 table 100",
		})

		// These are as from three routers, which advertise a low, a medium and a high preference.
		for i, preference := range []byte{3, 0, 1} {
			header := &nl.RtMsg{RtMsg: unix.RtMsg{Family: unix.AF_INET6, Dst_len: 64, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_RA, Type: unix.RTN_UNICAST}}
			change(t, unix.RTM_NEWROUTE, header.Serialize(), routeAttribute(unix.RTA_OIF, index), nl.NewRtAttr(unix.RTA_PREF, []byte{preference}),
				nl.NewRtAttr(unix.RTA_DST, ip(fmt.Sprintf("fd03:%d::", i+1))), nl.NewRtAttr(unix.RTA_GATEWAY, ip("fe80::1")))
		}
		addRoute(t, "::/0", netlink.Route{LinkIndex: index, Gw: ip("fd02::1"), Priority: 1025})
		expectEqual(t, "the IPv6 routes", routesOf(t, link, "fd02::7/64"), []string{
			"fd03:3::/64 via fe80::1", "fd03:2::/64 via fe80::1", "fd03:1::/64 via fe80::1", "default via fd02::1",
		})
	})
}

func TestAGatewayCanBeInANexthopObject(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		link, other := addWire(t, "eth0", "10.8.0.7/24"), addWire(t, "eth1", "10.8.1.7/24")
		for i, l := range []netlink.Link{link, other} {
			change(t, unix.RTM_NEWNEXTHOP, []byte{unix.AF_INET, 0, 0, 0, 0, 0, 0, 0}, routeAttribute(unix.NHA_ID, i+1),
				routeAttribute(unix.NHA_OIF, l.Attrs().Index), nl.NewRtAttr(unix.NHA_GATEWAY, ip(fmt.Sprintf("10.8.%d.1", i))))
		}
		var group []byte
		for _, word := range []uint32{2, 0, 1, 0} { // each member has an ID and a weight
			group = binary.NativeEndian.AppendUint32(group, word)
		}
		change(t, unix.RTM_NEWNEXTHOP, make([]byte, 8), routeAttribute(unix.NHA_ID, 3), nl.NewRtAttr(unix.NHA_GROUP, group))
		for id := 1; id <= 3; id++ {
			header := &nl.RtMsg{RtMsg: unix.RtMsg{Family: unix.AF_INET, Dst_len: 8, Table: unix.RT_TABLE_MAIN, Type: unix.RTN_UNICAST}}
			change(t, unix.RTM_NEWROUTE, header.Serialize(), nl.NewRtAttr(unix.RTA_DST, []byte{byte(20 + id), 0, 0, 0}), routeAttribute(rtaNexthopID, id))
		}
		for _, mode := range []string{"1", "0"} {
			rig.Must(t, os.WriteFile("/proc/sys/net/ipv4/nexthop_compat_mode", []byte(mode), 0o644))
			expectEqual(t, "with nexthop_compat_mode "+mode, routesOf(t, link, "10.8.0.7/24"), []string{"21.0.0.0/8 via 10.8.0.1", "23.0.0.0/8 via 10.8.0.1"})
		}
	})
}

func TestOnlyARuleForAllTrafficOfAnAddressLeadsToItsTable(t *testing.T) {
	_, own, _ := net.ParseCIDR("10.8.0.0/24")
	_, other, _ := net.ParseCIDR("10.8.1.0/24")
	rules := []netlink.Rule{
		{Table: 1, Src: own}, {Table: 2, OifName: "eth0"}, {Table: 3, IifName: "lo"}, {Table: 4},
		{Table: 5, Src: other}, {Table: 6, OifName: "eth1"}, {Table: 7, IifName: "eth0"}, {Table: 8, Src: own, Invert: true},
		{Table: 9, Mark: 1}, {Table: 10, Tos: 4}, {Table: 11, IPProto: 6}, {Table: 12, UIDRange: &netlink.RuleUIDRange{}},
	}
	address := netip.MustParseAddr("10.8.0.7")
	expectEqual(t, "the tables", tablesFor(address, &netlink.LinkAttrs{Name: "eth0"}, rules), []int{1, 2, 3, 4})
	expectEqual(t, "in a VRF", tablesFor(address, &netlink.LinkAttrs{Name: "eth0", Slave: &netlink.VrfSlave{Table: 20}}, rules), []int{20})
}

func TestANewGatewayInTheKernelIsAnEventIfThePlanAsksForThat(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		link := addWire(t, "eth0", "10.8.0.7/24")
		w := NewWatcher("/", slog.New(slog.DiscardHandler))
		w.SetPlan(Plan{FollowGateways: true})
		expectEqual(t, "the plan itself is an event", takeSignal(w.gatewayEvents), true)
		w.SetPlan(Plan{FollowGateways: true})
		expectEqual(t, "the same plan is an event", takeSignal(w.gatewayEvents), false)

		w.links.Store(&linkSet{indexes: map[int]bool{link.Attrs().Index: true}})
		tried := wake.NewSignal()
		go w.followGateways(t.Context(), tried.Notify) // both end with the process
		go w.paceGateways(t.Context())
		<-tried
		addRoute(t, "0.0.0.0/0", netlink.Route{Gw: ip("10.8.0.1"), Table: 100})
		rig.Await(t, "an event", func() bool { return takeSignal(w.events) })
	})
}

func TestTheRouteOfAPodIsNoEvent(t *testing.T) {
	links := &linkSet{indexes: map[int]bool{7: true}}
	for _, c := range []struct {
		name      string
		kind      uint16
		attribute *nl.RtAttr
		want      bool
	}{
		{name: "a route by a device's netdev", kind: unix.RTM_DELROUTE, attribute: routeAttribute(unix.RTA_OIF, 7), want: true},
		{name: "a route with a nexthop object", kind: unix.RTM_NEWROUTE, attribute: routeAttribute(rtaNexthopID, 1), want: true},
		{name: "a rule", kind: unix.RTM_NEWRULE, attribute: routeAttribute(unix.FRA_TABLE, 100), want: true},
		{name: "a new route to a pod", kind: unix.RTM_NEWROUTE, attribute: routeAttribute(unix.RTA_OIF, 8)},
		{name: "a blackhole that goes", kind: unix.RTM_DELROUTE, attribute: routeAttribute(unix.RTA_TABLE, 254)},
	} {
		message := syscall.NetlinkMessage{Header: syscall.NlMsghdr{Type: c.kind}, Data: append(make([]byte, unix.SizeofRtMsg), c.attribute.Serialize()...)}
		expectEqual(t, c.name, links.mayChangeGateway(message), c.want)
	}
}
