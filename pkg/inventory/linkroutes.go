package inventory

// This file asks the kernel for the routes that leave by one link. It parses them itself,
// since the netlink library knows no nexthop objects, and cannot ask for only one link's routes.

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// rtaNexthopID is RTA_NH_ID, the attribute of a route that names its nexthop object.
const rtaNexthopID = 30

// A hop is one next hop of a route. Its gateway is zero if the destination is on the link.
type hop struct {
	linkIndex int
	gateway   netip.Addr
}

// routeAttributes are those of a route or a nexthop object, by their type.
type routeAttributes map[uint16]syscall.NetlinkRouteAttr

// attributesOf takes what follows the header of a message. The kernel sends none that cannot be parsed.
func attributesOf(data []byte) routeAttributes {
	parsed, _ := nl.ParseRouteAttrAsMap(data)
	return parsed
}

// number returns 0 for an attribute that is missing.
func (a routeAttributes) number(kind uint16) int {
	if len(a[kind].Value) < 4 {
		return 0
	}
	return int(binary.NativeEndian.Uint32(a[kind].Value))
}

// address returns zero for an attribute that is missing.
func (a routeAttributes) address(kind uint16) netip.Addr {
	address, _ := netip.AddrFromSlice(a[kind].Value)
	return address
}

// gateway returns that of a route, or of one hop of a multipath route. An IPv4 route can have an IPv6 gateway.
func (a routeAttributes) gateway() netip.Addr {
	const familySize = 2
	if via := a[unix.RTA_VIA].Value; len(via) > familySize {
		address, _ := netip.AddrFromSlice(via[familySize:])
		return address
	}
	return a.address(unix.RTA_GATEWAY)
}

// routesBy returns one route for each next hop on a link, from all tables of an address family. They have no Rank.
func routesBy(linkIndex int, family uint8) ([]rdma.Route, error) {
	messages, err := retryDump(func() ([][]byte, error) { return dumpRoutes(linkIndex, family) })
	if err != nil {
		return nil, err
	}
	objects := sync.OnceValues(nexthopObjects)
	var routes []rdma.Route
	for _, message := range messages {
		header, a := nl.DeserializeRtMsg(message), attributesOf(message[unix.SizeofRtMsg:])
		if header.Family != family || header.Type != unix.RTN_UNICAST || header.Flags&unix.RTM_F_CLONED != 0 {
			continue
		}
		hops := hopsOf(a)
		if id := a.number(rtaNexthopID); id != 0 && len(hops) == 0 { // the sysctl nexthop_compat_mode is 0
			byID, err := objects()
			if err != nil {
				return nil, err
			}
			hops = byID[id]
		}
		for _, h := range hops {
			if h.linkIndex == linkIndex {
				routes = append(routes, rdma.Route{To: destinationOf(header, a), Gateway: h.gateway, Table: a.number(unix.RTA_TABLE), Cost: costOf(a)})
			}
		}
	}
	return routes, nil
}

// dumpRoutes asks for the routes of one link, since a node can have a great many others. A kernel before 4.20 sends them all.
func dumpRoutes(linkIndex int, family uint8) ([][]byte, error) {
	socket, err := nl.Subscribe(unix.NETLINK_ROUTE) // without a group, this only opens a socket
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	_ = unix.SetsockoptInt(socket.GetFd(), unix.SOL_NETLINK, unix.NETLINK_GET_STRICT_CHK, 1)

	request := nl.NewNetlinkRequest(unix.RTM_GETROUTE, unix.NLM_F_DUMP)
	request.Sockets = map[int]*nl.SocketHandle{unix.NETLINK_ROUTE: {Socket: socket}}
	request.AddData(&nl.RtMsg{RtMsg: unix.RtMsg{Family: family}})
	request.AddData(nl.NewRtAttr(unix.RTA_OIF, nl.Uint32Attr(uint32(linkIndex))))
	return request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWROUTE)
}

func destinationOf(header *nl.RtMsg, a routeAttributes) netip.Prefix {
	switch {
	case header.Dst_len > 0:
		return netip.PrefixFrom(a.address(unix.RTA_DST), int(header.Dst_len))
	case header.Family == unix.AF_INET:
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}

// costOf orders routes by their metric, and then by the preference that an IPv6 router has advertised.
func costOf(a routeAttributes) int {
	const high, low = "\x01", "\x03"
	cost := 3 * a.number(unix.RTA_PRIORITY)
	switch string(a[unix.RTA_PREF].Value) {
	case high:
		return cost
	case low:
		return cost + 2
	}
	return cost + 1
}

// hopsOf returns the next hops that a route lists itself.
func hopsOf(route routeAttributes) []hop {
	if linkIndex := route.number(unix.RTA_OIF); linkIndex != 0 {
		return []hop{{linkIndex: linkIndex, gateway: route.gateway()}}
	}
	var hops []hop
	for rest := route[unix.RTA_MULTIPATH].Value; len(rest) >= unix.SizeofRtNexthop; {
		header := nl.DeserializeRtNexthop(rest).RtNexthop
		if header.Flags&unix.RTNH_F_DEAD == 0 {
			hops = append(hops, hop{linkIndex: int(header.Ifindex), gateway: attributesOf(rest[unix.SizeofRtNexthop:header.Len]).gateway()})
		}
		rest = rest[header.Len:]
	}
	return hops
}

// nexthopObjects returns the hops of each nexthop object, and of each group of such objects, by ID.
func nexthopObjects() (map[int][]hop, error) {
	const headerSize, memberSize = 8, 8 // of struct nhmsg and struct nexthop_grp
	messages, err := retryDump(func() ([][]byte, error) {
		request := nl.NewNetlinkRequest(unix.RTM_GETNEXTHOP, unix.NLM_F_DUMP)
		request.AddRawData(make([]byte, headerSize))
		return request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWNEXTHOP)
	})
	hops, groups := map[int][]hop{}, map[int][]byte{}
	for _, message := range messages {
		a := attributesOf(message[headerSize:])
		if members, isGroup := a[unix.NHA_GROUP]; isGroup {
			groups[a.number(unix.NHA_ID)] = members.Value
		} else {
			hops[a.number(unix.NHA_ID)] = []hop{{linkIndex: a.number(unix.NHA_OIF), gateway: a.address(unix.NHA_GATEWAY)}}
		}
	}
	for id, members := range groups {
		for member := range slices.Chunk(members, memberSize) {
			hops[id] = append(hops[id], hops[int(binary.NativeEndian.Uint32(member))]...)
		}
	}
	return hops, err
}
