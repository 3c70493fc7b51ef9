//go:build e2e

package fabric

import (
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A cable joins one rail of a node to the router, which is this machine.
type cable struct {
	node node
	rail int
}

var cables = []cable{{nodeA, 0}, {nodeA, 1}, {nodeB, 0}, {nodeB, 1}}

// link names the node's end, and port the router's.
func (c cable) link() string { return fmt.Sprint("rail", c.rail) }
func (c cable) port() string { return c.node.port(c.link()) }

// useRouter takes the cables out of their switches until the test ends. The rail 1 of each node is then in a VRF with the table 101.
func useRouter(t *testing.T) {
	t.Helper()
	run(t, "", "sh", "-ec", "echo 1 | tee /proc/sys/net/ipv4/ip_forward /proc/sys/net/ipv6/conf/all/forwarding")
	for _, c := range cables {
		run(t, "", "ip", "link", "set", c.port(), "nomaster")
		t.Cleanup(func() {
			run(t, "", "sh", "-ec", fmt.Sprintf("ip address flush %[1]s scope global; ip link set %[1]s master %[2]s", c.port(), c.link()))
			c.node.shell(t, fmt.Sprintf("ip address flush %[1]s to 10.8.0.0/16; ip address flush %[1]s to fd02::/16; ip -6 route flush dev %[1]s proto ra", c.link()))
		})
	}
	for _, n := range nodes {
		n.shell(t, "ip link add name backend up type vrf table 101; ip link set rail1 master backend")
		t.Cleanup(func() { n.shell(t, "ip link delete backend") })
	}
}

// parents returns what explain says on a node.
func (n node) parents(t *testing.T) []report.Parent {
	t.Helper()
	plugin := run(t, "", "kubectl", "get", "pods", "--namespace", "kube-system", "--field-selector", "spec.nodeName="+n.name, "--output", "name")
	output := run(t, "", "kubectl", "exec", "--namespace", "kube-system", strings.TrimSpace(plugin), "--", "k8s-rdma-shared-dp", "explain", "--output", "json")
	var explanation report.Explanation
	rig.Must(t, json.Unmarshal([]byte(output), &explanation))
	return explanation.Pools[0].Parents
}

// routerAddress is for the routed IPv4 fabric.
func routerAddress(c cable) string { return fmt.Sprintf("10.8.%d.%d", c.rail, 2*c.node.number) }

// Each link is a /31. The router is strict on the rail 0, so it ignores ARP from the pods there.
func TestARoutedIPv4Fabric(t *testing.T) {
	useRouter(t)
	for _, c := range cables {
		own := fmt.Sprintf("10.8.%d.%d", c.rail, 2*c.node.number+1)
		run(t, "", "sh", "-ec", fmt.Sprintf("ip address add %[1]s/31 dev %[2]s; echo %[3]d >/proc/sys/net/ipv4/conf/%[2]s/arp_ignore", routerAddress(c), c.port(), 2-2*c.rail))
		c.node.shell(t, fmt.Sprintf("ip address add %s/31 dev %s; ip route add default via %s dev %[2]s table 10%[4]d", own, c.link(), routerAddress(c), c.rail))
		if c.rail == 0 {
			c.node.shell(t, "ip rule add from "+own+" table 100")
		}
	}
	f := fabric{
		networks:  "[{hostSubnet: 10.8.0.0/24, podSubnet: 10.60.0.0/16, routed: true}, {hostSubnet: 10.8.1.0/24, podSubnet: 10.61.0.0/16, routed: true}]",
		inTask:    ":routed:",
		addressOn: func(n node, rail int) string { return fmt.Sprintf(`10\.6%d\.%d\.\d+`, rail, 2*n.number+1) },
	}
	f.install(t, thisChart)
	for _, n := range nodes {
		for _, parent := range n.parents(t) {
			run(t, "", "sh", "-ec", "ip route add "+parent.SwitchRoute)
		}
	}
	t.Run("kubectl rdma test", testKubectlOnTheRoutedFabric)
	left, right := f.startPair(t)
	t.Log("\n" + left.routing("-4"))
	expectIn(t, left.shell("echo permanent: $(/usr/bin/ip neighbour show nud permanent | cut -d' ' -f1)."), "permanent: 10.8.0.2.")
	testAcrossTheRouter(t, left, right, "-4")

	t.Run("a pod hears of a new gateway", func(t *testing.T) {
		nodeB.shell(t, "ip -4 route replace default via inet6 fe80::1 dev rail0 table 100")
		await(t, "right: rail0 no longer uses the gateway 10.8.0.4", "get", "events", "--field-selector", "reason=AddressChanged",
			"--output", `jsonpath={range .items[*]}{.involvedObject.name}: {.message}{end}`)
		await(t, "AddressChanged", "get", "node", "b", "--output", `jsonpath={.status.conditions[?(@.type=="RDMAHealthy")].reason}`)
	})
	t.Run("a restart gives it that gateway, which is a link-local IPv6 address", func(t *testing.T) {
		port := cable{nodeB, 0}.port()
		run(t, "", "ip", "address", "add", "fe80::1/64", "dev", port, "nodad")
		right.restart(t)
		expectIn(t, right.routing("-4"), "default via inet6 fe80::1")
		expectData(t, withRDMACM, right.on(0), left.on(0))
	})
}

// Each link has a /64. The rail 0 gets its address and its gateway from a router advertisement.
func TestAnIPv6Fabric(t *testing.T) {
	useRouter(t)
	prefixOf := func(c cable) string { return fmt.Sprintf("fd02:%d:%d:1:", c.rail+1, c.node.number) }
	for _, c := range cables {
		run(t, "", "ip", "address", "add", prefixOf(c)+":1/64", "dev", c.port(), "nodad")
		if c.rail == 0 {
			advertise(t, c.port(), netip.MustParsePrefix(prefixOf(c)+":/64"))
		} else {
			c.node.shell(t, fmt.Sprintf("ip address add %[1]s:7/64 dev rail1 nodad; ip route add fd02::/16 via %[1]s:1 dev rail1 table 101", prefixOf(c)))
		}
	}
	f := fabric{
		networks: `[{hostSubnet: "fd02::/16"}]`, inTask: ":ipv6:", hasOneNetwork: true,
		addressOn: func(n node, rail int) string { return prefixOf(cable{n, rail}) + "[0-9a-f:]+" },
	}
	f.install(t, thisChart)
	t.Run("kubectl rdma test passes", func(t *testing.T) {
		limitRates(t)
		rdmaTest(t, "--pool roce --across-rails").expect(0, "2 nodes: 2 passed.")
	})
	left, right := f.startPair(t)
	t.Log("\n" + left.routing("-6"))
	// The second adapter has more addresses of the host, so no one GID index serves both rails.
	t.Run("NCCL moves data with both rails in its list", func(t *testing.T) {
		rig.Must(t, os.RemoveAll(meeting+"/address"))
		job := fmt.Sprint("timeout ", patientSeconds, " ", throughExec, "--preset nccl -- nccl-send ")
		receiver := right.start(job + "receive address")
		expectIn(t, left.shell(job+"send address")+receiver(), "do not have the same index", "moved 262144 bytes status 0")
	})
	t.Run("Open MPI moves data over both rails, as in the manual's example", func(t *testing.T) {
		expectMPI(t, left, right, "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any "+throughExec+"--preset ucx --")
	})
	t.Run("Open MPI runs over TCP with the manual's options", func(t *testing.T) {
		expectMPI(t, left, right, "--mca btl ^ofi --mca btl_tcp_if_include eth0")
	})
	t.Run("TCP is closed on the rail, and ping is open", func(t *testing.T) { testClosedPorts(t, left, right) })
	testAcrossTheRouter(t, left, right, "-6")
}

// advertise sends one router advertisement, which is good for an hour.
func advertise(t *testing.T, port string, prefix netip.Prefix) {
	t.Helper()
	link, err := net.InterfaceByName(port)
	rig.Must(t, err)
	socket, err := unix.Socket(unix.AF_INET6, unix.SOCK_RAW, unix.IPPROTO_ICMPV6)
	rig.Must(t, err)
	defer unix.Close(socket)
	rig.Must(t, unix.SetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_MULTICAST_HOPS, 255))

	// The layout is that of RFC 4861, sections 4.2 and 4.6.2. The prefix is on the link, and is for SLAAC.
	hour := []byte{0, 0, 3600 >> 8, 3600 & 0xff}
	header := slices.Concat([]byte{134, 0, 0, 0}, hour, make([]byte, 8))
	option := slices.Concat([]byte{3, 4, byte(prefix.Bits()), 0xc0}, hour, hour, make([]byte, 4), prefix.Addr().AsSlice())
	allNodes := &unix.SockaddrInet6{Addr: netip.IPv6LinkLocalAllNodes().As16(), ZoneId: uint32(link.Index)}
	rig.Must(t, unix.Sendto(socket, append(header, option...), 0, allNodes))
}

func testAcrossTheRouter(t *testing.T, left, right pod, family string) {
	t.Helper()
	tests := []struct {
		name     string
		run      transfer
		from, to end
	}{
		{name: "NCCL on one rail", run: withNCCL, from: left.on(0), to: right.on(0)},
		{name: "NCCL between two rails", run: withNCCL, from: left.on(1), to: right.on(0)},
		{name: "rdma_cm on one rail", run: withRDMACM, from: left.on(1), to: right.on(1)},
		{name: "rdma_cm between two rails", run: withRDMACM, from: left.on(0), to: right.on(1)},
	}
	for _, test := range tests {
		t.Run(test.name+" moves data", func(t *testing.T) { expectData(t, test.run, test.from, test.to) })
	}
	t.Run("UCX on one rail moves data", func(t *testing.T) { expectData(t, withUCX, right.on(0), left.on(0)) })

	routes := regexp.MustCompile(`default via \S+ dev \S+ table \d+`).FindAllString(left.routing(family), -1)
	if len(routes) != 2 {
		t.Fatalf("the pod has the gateways %q, want one on each rail", routes)
	}
	for _, route := range routes {
		left.node.shell(t, "ip -all netns exec ip "+family+" route delete "+route) // left is the node's only pod with a network
	}
	for _, test := range tests {
		t.Run(test.name+" fails without the gateway", func(t *testing.T) { expectNoData(t, test.run, test.from, test.to) })
	}
	t.Run("a restart gives the gateway back", func(t *testing.T) {
		left.restart(t)
		expectData(t, withRDMACM, left.on(0), right.on(1))
	})
}
