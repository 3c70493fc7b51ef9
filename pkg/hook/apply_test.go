package hook

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// addVeth stands in for an ipvlan, which not every kernel has. The tests in test/softroce have real ones.
func addVeth(t *testing.T, name string, addresses ...string) {
	t.Helper()
	l := rig.AddRaisedLink(t, rig.Veth(name))
	rig.Must(t, netlink.LinkSetUp(rig.Veth(name+"-peer")))
	for _, a := range addresses {
		rig.AddAddress(t, l, a)
	}
}

// nodeAddresses are on rails that the pods of the tests may lack.
var nodeAddresses = []netip.Addr{address("192.168.20.7"), address("172.17.8.2"), address("fd02:8::7")}

// newPod makes the test's own namespace that of a pod with the cluster's network and some interfaces.
func newPod(t *testing.T, interfaces ...podInterface) {
	t.Helper()
	addVeth(t, "eth0", "10.244.0.5/24")
	rig.Must(t, netlink.RouteAdd(&netlink.Route{Gw: net.IPv4(10, 244, 0, 1)}))
	p := plan{kept: interfaces, ofHost: nodeAddresses}
	rig.Must(t, addRules(p.sharedRules()))
	for _, i := range interfaces {
		rig.AddLink(t, rig.Veth(i.name()))
		rig.Must(t, netlink.LinkSetUp(rig.Veth(i.name()+"-peer")))
		l, err := setUp(i.name(), p.ipv6On(i.parentIndex))
		rig.Must(t, err)
		c := claimant{newInterface: newInterface{podInterface: i}, link: l}
		a := c.addressOf(i.address)
		a.Flags |= unix.IFA_F_NODAD
		rig.Must(t, netlink.AddrAdd(l, a))
		rig.Must(t, route(l, i))
	}
}

// A lookup is what the kernel asks its rules.
type lookup struct {
	from, to string
	protocol uint8
}

// way returns the link that a lookup leads to, or its error.
func (l lookup) way(t *testing.T) string {
	t.Helper()
	request := nl.NewNetlinkRequest(unix.RTM_GETROUTE, 0)
	header := unix.RtMsg{Family: unix.AF_INET, Dst_len: 32, Src_len: 32}
	if address(l.to).Is6() {
		header = unix.RtMsg{Family: unix.AF_INET6, Dst_len: 128, Src_len: 128}
	}
	request.AddData(&nl.RtMsg{RtMsg: header})
	request.AddData(nl.NewRtAttr(unix.RTA_DST, address(l.to).AsSlice()))
	request.AddData(nl.NewRtAttr(unix.RTA_SRC, address(l.from).AsSlice()))
	if l.protocol != anyProtocol { // without it, an IPv4 lookup is for UDP
		request.AddData(nl.NewRtAttr(unix.RTA_IP_PROTO, nl.Uint8Attr(l.protocol)))
	}
	answers, err := request.Execute(unix.NETLINK_ROUTE, unix.RTM_NEWROUTE)
	if err != nil {
		return err.Error()
	}
	attributes, err := nl.ParseRouteAttrAsMap(answers[0][unix.SizeofRtMsg:])
	rig.Must(t, err)
	found, err := netlink.LinkByIndex(int(nl.NativeEndian().Uint32(attributes[unix.RTA_OIF].Value)))
	rig.Must(t, err)
	return found.Attrs().Name
}

// sourceForRDMA returns the source address that the kernel chooses for a protocol which no rule names.
// The rules treat that as they treat the lookup of ib_core, which has no protocol.
func sourceForRDMA(t *testing.T, to string) string {
	t.Helper()
	const experimental = 253
	socket, err := net.Dial("ip:"+strconv.Itoa(experimental), to) //nolint:noctx // It sends nothing.
	rig.Must(t, err)
	defer socket.Close()
	return socket.LocalAddr().String()
}

func TestTheKernelTakesTheRailOnlyForRDMA(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		newPod(t, closedInterface)
		const none, own, cluster, node, peer = "0.0.0.0", "10.20.7.9", "10.244.0.5", "192.168.20.7", "10.20.8.1"
		for _, c := range []struct {
			name   string
			lookup lookup
			want   string
		}{
			{name: "the answer to kubelet's probe", lookup: lookup{from: cluster, to: node, protocol: tcp}, want: "eth0"},
			{name: "TCP to the node", lookup: lookup{from: none, to: node, protocol: tcp}, want: "eth0"},
			{name: "UDP to the node", lookup: lookup{from: none, to: node, protocol: udp}, want: "eth0"},
			{name: "ping to the node", lookup: lookup{from: none, to: node, protocol: icmp}, want: "eth0"},
			{name: "DNS to a Service in podSubnet", lookup: lookup{from: none, to: peer, protocol: udp}, want: "eth0"},
			{name: "TCP to a Service in podSubnet", lookup: lookup{from: none, to: peer, protocol: tcp}, want: "eth0"},
			{name: "ping to another pod's rail", lookup: lookup{from: none, to: peer, protocol: icmp}, want: "rdmapod4"},
			{name: "UDP from the rail's address", lookup: lookup{from: own, to: node, protocol: udp}, want: "rdmapod4"},
			{name: "the answer to TCP on the rail", lookup: lookup{from: own, to: peer, protocol: tcp}, want: "permission denied"},
		} {
			expect(t, c.name, c.lookup.way(t), c.want)
		}
		expect(t, "the source for RDMA to a pod", sourceForRDMA(t, peer), own)
		expect(t, "the source for RDMA to a host", sourceForRDMA(t, node), own)
		expect(t, "the source for anything else", sourceForRDMA(t, "192.0.2.1"), cluster)

		main, err := netlink.RouteList(nil, netlink.FAMILY_V4)
		rig.Must(t, err)
		expect(t, "the routes in the main table", len(main), 2)
	})
}

func TestRDMAKeepsTheRouteOfAnotherNetworkInHostSubnet(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		newPod(t, closedInterface)
		rig.Must(t, netlink.RouteAdd(&netlink.Route{Dst: ipNet(prefix("192.168.20.0/23")), Gw: net.IPv4(10, 244, 0, 1)}))
		expect(t, "the source beside a wider route", sourceForRDMA(t, "192.168.20.98"), "10.20.7.9")
		addVeth(t, "net1", "192.168.20.99/24")
		expect(t, "the source beside Multus", sourceForRDMA(t, "192.168.20.98"), "192.168.20.99")
		expect(t, "the source for other pods", sourceForRDMA(t, "10.20.8.1"), "10.20.7.9")
	})
}

func TestTCPOnRailsReachesOtherPodsAndLeavesTheNodeAlone(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		newPod(t, openInterface)
		expect(t, "to a pod", lookup{from: "0.0.0.0", to: "10.20.8.1", protocol: tcp}.way(t), "rdmapod4")
		expect(t, "an answer", lookup{from: "10.20.7.9", to: "192.168.20.8", protocol: tcp}.way(t), "rdmapod4")
		expect(t, "to the node", lookup{from: "0.0.0.0", to: "192.168.20.7", protocol: tcp}.way(t), "eth0")
	})
}

func podRules(t *testing.T) []rule {
	t.Helper()
	pod, err := observePod()
	rig.Must(t, err)
	return pod.rules
}

func inOrder(rules ...[]rule) []rule {
	return slices.SortedStableFunc(slices.Values(slices.Concat(rules...)), func(a, b rule) int { return a.priority - b.priority })
}

func TestARestartMendsAnInterfaceAndRemovesStaleRules(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		newPod(t, closedInterface)
		want := inOrder(sharedRules(false), closedInterface.rules())
		expect(t, "the rules", podRules(t), want)
		other := rule{priority: fromAddress, from: prefix("192.0.2.1/32"), table: 100}
		gone := podInterface{parentIndex: 9, network: first, address: address("10.20.7.1")}
		rig.Must(t, addRules(append(gone.rules(), other)))
		rig.Must(t, deleteRule(sharedRules(false)[1]))
		rig.Must(t, netlink.LinkSetDown(rig.Veth("rdmapod4"))) // its routes go too

		own, err := netns.Get()
		rig.Must(t, err)
		f, err := observe(nil, own, own)
		rig.Must(t, err)
		p, err := makePlan(requestsOf([]grant.Task{task(4, first)}), f)
		rig.Must(t, err)
		rig.Must(t, apply(p, own, f.pod, time.Now()))

		rail, err := netlink.LinkByName("rdmapod4")
		rig.Must(t, err)
		rig.Must(t, netlink.RouteAdd(&netlink.Route{Dst: ipNet(first.Host), LinkIndex: rail.Attrs().Index, Scope: netlink.SCOPE_LINK}))
		rig.Must(t, apply(p, own, f.pod, time.Now()))
		expect(t, "the way to the node after a rollback and an upgrade", lookup{from: "0.0.0.0", to: "192.168.20.7", protocol: tcp}.way(t), "eth0")

		got := podRules(t)
		expect(t, "the number of rules afterwards", len(got), len(want))
		expect(t, "the rules that it lacks", slices.DeleteFunc(want, func(r rule) bool { return slices.Contains(got, r) }), nil)
		expect(t, "the way to a pod", sourceForRDMA(t, "10.20.8.1"), "10.20.7.9")
		rig.Must(t, deleteRule(other)) // it is still there
	})
}

func TestAFailureLeavesThePodAsItWas(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		stale := podInterface{parentIndex: 9, network: first, address: address("10.20.7.1")}.rules()
		rig.Must(t, addRules(stale))
		newPod(t, closedInterface)
		undo(plan{links: []newLink{{parentIndex: 4}, {parentIndex: 5}}}, podNetwork{rules: stale})
		expect(t, "the rules", podRules(t), stale)
		_, err := netlink.LinkByName("rdmapod4")
		_, isGone := errors.AsType[netlink.LinkNotFoundError](err)
		expect(t, "the link is gone", isGone, true)
	})
}

func TestRDMATakesTheGatewayOfTheRightRail(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		secondRange, unnumbered := rangedInterface, routedInterface
		secondRange.parentIndex, secondRange.address, secondRange.linkSubnet = 5, address("172.17.2.20"), prefix("172.17.2.0/27")
		secondRange.gateway, secondRange.parentAddress = address("172.17.2.1"), address("172.17.2.2")
		unnumbered.parentIndex, unnumbered.gateway = 6, address("fe80::1")
		newPod(t, rangedInterface, secondRange, unnumbered)
		addVeth(t, "net1", "192.168.50.9/24")
		for to, want := range map[string]string{
			"172.17.2.21":  "172.17.2.20", // on the link of the second rail
			"172.17.9.21":  "172.17.1.20",
			"10.64.9.1":    "10.64.3.9",
			"10.8.0.9":     "10.64.3.9",
			"10.99.0.1":    "172.17.1.20", // on a rail of which the pod knows nothing
			"192.168.50.1": "192.168.50.9",
		} {
			expect(t, "the source for RDMA to "+to, sourceForRDMA(t, to), want)
		}
		secondRange.openTCP = true
		rig.Must(t, addRules(secondRange.rules()))
		for l, want := range map[lookup]string{
			{from: "172.17.2.20", to: "172.17.1.21", protocol: udp}: "rdmapod5",
			{from: "0.0.0.0", to: "172.17.9.21", protocol: tcp}:     "rdmapod5", // only that rail has TCP open
			{from: "0.0.0.0", to: "172.17.8.2", protocol: tcp}:      "eth0",     // the node
			{from: "0.0.0.0", to: "192.0.2.1", protocol: tcp}:       "eth0",
			{from: "0.0.0.0", to: "10.64.9.1", protocol: udp}:       "eth0",
		} {
			expect(t, fmt.Sprintf("%+v", l), l.way(t), want)
		}
	})
}

func TestIPv6TakesTheRailOnlyForRDMA(t *testing.T) {
	rig.InOwnNetwork(t, func() {
		other := ipv6Interface
		other.parentIndex, other.address, other.linkSubnet = 5, address("fd02:2::9"), prefix("fd02:2::/64")
		other.gateway, other.parentAddress = address("fd02:2::1"), address("fd02:2::7")
		rig.Must(t, os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0o644)) // as some CNI plugins do
		newPod(t, ipv6Interface, other)
		main, err := netlink.RouteList(nil, netlink.FAMILY_V6)
		rig.Must(t, err)
		expect(t, "the routes in the main table", main, nil)
		const none, own, cluster, peer, outside = "::", "fd02:1::9", "fd44::5", "fd02:9::1", "2001:db8::1"
		_, err = net.Dial("udp", "["+outside+"]:53") //nolint:noctx // It sends nothing.
		expect(t, "UDP to the outside fails while the cluster has no IPv6", errors.Is(err, unix.ENETUNREACH), true)

		rig.Must(t, os.WriteFile("/proc/sys/net/ipv6/conf/eth0/disable_ipv6", []byte("0"), 0o644))
		eth0, err := netlink.LinkByName("eth0")
		rig.Must(t, err)
		rig.Must(t, netlink.AddrAdd(eth0, &netlink.Addr{IPNet: ipNet(prefix(cluster + "/64")), Flags: unix.IFA_F_NODAD}))
		rig.Must(t, netlink.RouteAdd(&netlink.Route{Gw: net.ParseIP("fd44::1")}))
		expect(t, "the source for RDMA", sourceForRDMA(t, peer), own)
		expect(t, "the source for RDMA on the second link", sourceForRDMA(t, "fd02:2::8"), "fd02:2::9")
		expect(t, "the source for anything else", sourceForRDMA(t, outside), cluster)

		open := other
		open.openTCP = true
		rig.Must(t, addRules(open.rules()))
		for _, c := range []struct {
			name   string
			lookup lookup
			want   string
		}{
			{name: "RDMA between rails", lookup: lookup{from: "fd02:2::9", to: "fd02:1::8"}, want: "rdmapod5"},
			{name: "RDMA to another network", lookup: lookup{from: own, to: outside}, want: "rdmapod4"},
			{name: "UDP from the rail's address", lookup: lookup{from: own, to: peer, protocol: udp}, want: "rdmapod4"},
			{name: "the answer to TCP on a closed rail", lookup: lookup{from: own, to: peer, protocol: tcp}, want: "permission denied"},
			{name: "the answer to a node on the rail", lookup: lookup{from: cluster, to: peer, protocol: tcp}, want: "eth0"},
			{name: "TCP to a pod takes the open rail", lookup: lookup{from: none, to: peer, protocol: tcp}, want: "rdmapod5"},
			{name: "TCP to the node", lookup: lookup{from: none, to: "fd02:8::7", protocol: tcp}, want: "eth0"},
			{name: "ping to a pod", lookup: lookup{from: none, to: peer, protocol: icmpv6}, want: "rdmapod4"},
			{name: "UDP to the outside", lookup: lookup{from: none, to: outside, protocol: udp}, want: "eth0"},
		} {
			expect(t, c.name, c.lookup.way(t), c.want)
		}

		p := plan{kept: []podInterface{ipv6Interface, other}, ofHost: nodeAddresses}
		mend(p)
		removeStaleRules(nil)
		expect(t, "the number of rules after a restart", len(podRules(t)), len(p.sharedRules())+len(ipv6Interface.rules())+len(other.rules())) // one is the same, and open has added one
		addresses, err := netlink.AddrList(rig.Veth("rdmapod4"), netlink.FAMILY_V6)
		rig.Must(t, err)
		expect(t, "its own address and a link-local one", len(addresses), 2)
	})
}
