package pool

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	withRouted = `"networks": [{"hostSubnet": "10.8.0.0/22", "podSubnet": "10.64.0.0/16", "routed": true}], `
	withRange  = `"networks": [{"hostSubnet": "172.17.0.0/16", "podRange": "0.0.0.16/28"}], `
	withIPv6   = `"networks": [{"hostSubnet": "fd02::/16"}], `
)

// behind makes a RoCE adapter whose interface has an address, and a default route through each of some gateways.
// Those routes are in the tables 100, 101 and so on, to which no rule leads.
func behind(address string, gateways ...string) change {
	return func(d *rdma.Device) {
		addressed(address)(d)
		own := netip.MustParsePrefix(address)
		var routes []rdma.Route
		for i, gateway := range gateways {
			routes = append(routes, rdma.Route{To: netip.PrefixFrom(own.Addr(), 0).Masked(), Gateway: netip.MustParseAddr(gateway), Table: 100 + i})
		}
		if len(routes) > 0 {
			d.Netdevs[0].Routes = map[netip.Prefix][]rdma.Route{own: routes}
		}
	}
}

func TestAParentIsWithheldOnlyIfItsPodsCouldNotWork(t *testing.T) {
	recorded := func(d *rdma.Device) { d.Netdevs[0].IsRecorded = true }
	for _, c := range []struct {
		name, keys              string
		changes                 []change
		wantReason, wantWarning string
	}{
		{name: "routed", keys: withRouted, changes: []change{behind("10.8.0.3/31", "10.8.0.2")}},
		{name: "a range", keys: withRange, changes: []change{behind("172.17.1.2/27", "172.17.1.1")}},
		{name: "a range on one L2 network", keys: withRange, changes: []change{behind("172.17.1.2/16")}},
		{name: "IPv6", keys: withIPv6, changes: []change{behind("fd02:1::7/64", "fe80::1")}},
		{name: "routed without a gateway", keys: withRouted, changes: []change{behind("10.8.0.3/31")}, wantReason: "eth0 has no gateway, which a routed network needs"},
		{name: "IPv6 without a gateway", keys: withIPv6, changes: []change{behind("fd02:1::7/64")}, wantWarning: "eth0 has no gateway, so its pods reach only fd02:1::/64"},
		{
			name: "two gateways", keys: withRange, changes: []change{behind("172.17.1.2/27", "172.17.1.1", "172.17.1.3")},
			wantReason: "two gateways to the fabric (default via 172.17.1.1 table 100, and default via 172.17.1.3 table 101)",
		},
		{
			name: "two gateways in a snapshot", keys: withRange, changes: []change{behind("172.17.1.0/27", "0.0.0.1", "0.0.0.2"), recorded},
			wantReason: "two gateways to the fabric (to 0.0.0.0/0 in table 100, and to 0.0.0.0/0 in table 101)",
		},
		{
			name: "two gateways on one L2 network", keys: withNetwork, changes: []change{behind("192.168.20.7/24", "192.168.20.1", "192.168.20.2")},
			wantWarning: "and a pod gets only one, so pods get no gateway",
		},
		{name: "a range on a /31", keys: withRange, changes: []change{behind("172.17.1.3/31", "172.17.1.2")}, wantReason: `no room for pods: use podSubnet with "routed": true`},
		{name: "IPv6 on a /127", keys: withIPv6, changes: []change{behind("fd02::3/127", "fd02::2")}, wantReason: "no room for pods: give the link a /64"},
		{
			name: "a range outside the subnet", keys: withRange, changes: []change{behind("172.17.1.2/28", "172.17.1.1")},
			wantReason: "eth0 has 172.17.1.2/28, whose subnet has no room for the podRange 0.0.0.16/28: write a podRange that lies inside a /28",
		},
		{
			name: "a block of one reserved address", keys: `"rdmaHcaMax": 1, "networks": {"hostSubnet": "10.8.0.0/24", "podSubnet": "10.64.0.0/24", "routed": true}`,
			changes: []change{behind("10.8.0.0/31", "10.8.0.1")}, wantReason: "whose block 10.64.0.0/32 has only reserved addresses",
		},
		{name: "a range that is just enough", keys: withRange + `"rdmaHcaMax": 15`, changes: []change{behind("172.17.1.2/27", "172.17.1.1")}},
		{
			name: "a range that loses its broadcast address", keys: withRange + `"rdmaHcaMax": 16`, changes: []change{behind("172.17.1.2/27", "172.17.1.1")},
			wantWarning: "the range 172.17.1.16/28 has room for 15 pods, and the pool's slots on this node can need 16",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, c.keys).settle(activeHost(1, c.changes...))
			expectText(t, "the warnings", warningsOf(n.pool()), c.wantWarning)
			if c.wantReason == "" {
				expect(t, "the members", len(n.expect("", nobody).pool().Members), 1)
			} else {
				expectText(t, "the verdict", n.expect("", ofConfig(Withheld)).pool().Verdicts[0].Reason, c.wantReason)
			}
		})
	}
}

func TestAGatewayThatTheFabricNeedsIsTheNodesOnceItHasHadOne(t *testing.T) {
	with, without := activeHost(1, behind("fd02:1::7/64", "fe80::1")), activeHost(1, behind("fd02:1::7/64"))
	n := newNode(t, withIPv6)
	n.in.PodAddresses = &PodAddresses{}
	n.settle(with).settle(without).expect("once it is lost", ofNode(Withheld))
	expectText(t, "the verdict", n.pool().Verdicts[0].Reason, "eth0 has lost its route to fd02::/16")
	accepted := *n
	expect(t, "the members after SIGHUP", len(accepted.sighup().expect("after SIGHUP", nobody).pool().Members), 1)
	n.settle(with).expect("once it is back", nobody)
	n.edit(`"networks": {"hostSubnet": "fd02::/16", "podRange": "0:0:0:1::/64"}`).expect("after an edit that leaves no room", ofConfig(Withheld, Emptied))
	n.edit(withIPv6).reboot().settle(without).expect("while the host boots", nobody)
	n.wait(returnTime).expect("after that", ofNode(Withheld))

	n = newNode(t, withNetwork).settle(activeHost(1, behind("192.168.20.7/24", "192.168.20.1")))
	expect(t, "the members on one L2 network", len(n.settle(activeHost(1, behind("192.168.20.7/24"))).pool().Members), 1)
}

func TestADeadLinkWithoutItsRouteIsReportedAsDead(t *testing.T) {
	p := settledPool(t, withRouted, hostWith(down("mlx5_0", behind("10.8.0.3/31"))))
	expectText(t, "the verdict", p.Verdicts[0].Reason, "withheld, since mlx5_0 port 1 is DOWN")
	p = settledPool(t, withRouted, hostWith(down("mlx5_0", behind("10.8.0.3/31", "10.8.0.2"))))
	expect(t, "the members while the link has its route", len(p.Members), 1)
}

func TestAPortTakesOneNetworkOfEachFamilyAndEachCountsInItsGIDTable(t *testing.T) {
	const l2, second = `{"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`, `{"hostSubnet": "192.168.21.0/24", "podSubnet": "10.21.0.0/16"}`
	const ipv6 = `{"hostSubnet": "fd02::/64"}`
	for _, c := range []struct {
		networks, gateway string
		wantParents       int
		wantWarning       string
	}{
		{networks: l2 + "," + second, gateway: "192.168.20.1", wantParents: 1},
		{networks: l2, gateway: "fe80::1", wantParents: 1, wantWarning: "has room for 61 pods, and the pool has 123 slots"},
		{networks: ipv6, gateway: "192.168.20.1", wantParents: 1, wantWarning: "the GID table of mlx5_0 port 1 has room for 61 pods"},
		{networks: l2 + "," + ipv6 + "," + second, gateway: "fe80::1", wantParents: 2, wantWarning: "has room for 41 pods"},
	} {
		host := activeHost(1, behind("192.168.20.7/24", c.gateway), func(d *rdma.Device) {
			d.Ports[0].GIDRoom = 127
			d.Netdevs[0].Addresses = append(d.Netdevs[0].Addresses, netip.MustParsePrefix("192.168.21.7/24"))
			d.Netdevs[0].Leases = []netip.Prefix{netip.MustParsePrefix("fd02::7/64")}
		})
		p := settledPool(t, `"rdmaHcaMax": 123, "networks": [`+c.networks+`]`, host)
		expect(t, "the parents for "+c.networks, len(p.Members[0].Parents), c.wantParents)
		expectText(t, "the warnings for "+c.networks, warningsOf(p), c.wantWarning)
	}
}

func TestAdaptersInOneSubnetShareTheirRange(t *testing.T) {
	host := hostWith(active("mlx5_0", behind("172.17.1.2/16")), active("mlx5_1", behind("172.17.1.3/16")))
	expectText(t, "the warnings with 8 slots", warningsOf(settledPool(t, withRange+`"rdmaHcaMax": 8`, host)), "")
	expectText(t, "the warnings with 9 slots", warningsOf(settledPool(t, withRange+`"rdmaHcaMax": 9`, host)), "has room for 16 pods, and the pool's slots on this node can need 18")
}

func TestAnEditThatLeavesARouteUnusedDoesNotBlameTheNode(t *testing.T) {
	onlyTo := func(subnet string) change {
		return func(d *rdma.Device) {
			d.Netdevs[0].Routes[d.Netdevs[0].Addresses[0]][0].To = netip.MustParsePrefix(subnet)
		}
	}
	n := newNode(t, withRouted).settle(activeHost(1, behind("10.8.0.3/31", "10.8.0.2"), onlyTo("10.64.0.0/16")))
	n.edit(strings.Replace(withRouted, "10.64.", "10.65.", 1)).expect("with another podSubnet", ofConfig(Withheld, Emptied))

	twoRanges := strings.Replace(withRange, "}]", `}, {"hostSubnet": "172.18.0.0/16", "podRange": "0.0.0.16/28"}]`, 1)
	n = newNode(t, twoRanges).settle(activeHost(1, behind("172.17.1.2/27", "172.17.1.1"), onlyTo("172.18.0.0/16")))
	n.in.PodAddresses = visible("172.17.1.17")
	expect(t, "the members without the other entry", len(n.edit(withRange).expect("without the other entry", nobody).pool().Members), 1)
}

func TestASnapshotDoesNotTellWhetherIPv6LinksShareARange(t *testing.T) {
	const keys = `"rdmaHcaMax": 9, "networks": {"hostSubnet": "fd02::/16", "podRange": "::10/124"}`
	recorded := func(d *rdma.Device) { d.Netdevs[0].IsRecorded = true }
	expectText(t, "the warnings for a snapshot", warningsOf(settledPool(t, keys, activeHost(2, behind("fd02::/64", "0.0.0.1"), recorded))), "")
	expectText(t, "the warnings for a host", warningsOf(settledPool(t, keys, activeHost(2, behind("fd02::7/64", "fe80::1")))), "can need 18")
}
