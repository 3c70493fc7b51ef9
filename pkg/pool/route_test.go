package pool

import (
	"fmt"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestWhichAdapterIsTheUplink(t *testing.T) {
	below := func(upper string) change {
		return withNetdevs(rdma.Netdev{Name: upper, Role: rdma.Upper, LinkLayer: rdma.Ethernet})
	}
	byIPoIB := func(d *rdma.Device) { d.Netdevs[0].LinkLayer = rdma.InfiniBand }
	// The host has the RoCE adapters mlx5_0 to mlx5_2, with the interfaces eth0 to eth2.
	for _, c := range []struct {
		name string
		// interfaces have a default route each, and the first has the best. routes are further routes.
		interfaces []string
		routes     []rdma.DefaultRoute
		changes    map[string]change
		wantUplink []string
	}{
		{name: "its own interface", interfaces: []string{"eth1"}, wantUplink: []string{"mlx5_1"}},
		{
			name: "a VLAN", interfaces: []string{"vlan7"},
			changes: map[string]change{"mlx5_0": below("vlan7")}, wantUplink: []string{"mlx5_0"},
		},
		{
			name: "a bond of two adapters", interfaces: []string{"bond0"},
			changes:    map[string]change{"mlx5_0": below("bond0"), "mlx5_1": below("bond0")},
			wantUplink: []string{"mlx5_0", "mlx5_1"},
		},
		{
			name: "two routes on one adapter", interfaces: []string{"eth0", "vlan7"},
			changes: map[string]change{"mlx5_0": below("vlan7")}, wantUplink: []string{"mlx5_0"},
		},
		{name: "a spare route on another card", interfaces: []string{"eth0", "usb0"}, wantUplink: []string{"mlx5_0"}},
		{name: "only a spare route on an adapter", interfaces: []string{"eno1", "eth0"}},
		{name: "routes on several adapters", interfaces: []string{"eth0", "eth1"}},
		{name: "a route that cannot be traced", interfaces: []string{"br-ex"}},
		{
			name: "equal routes, one on an adapter", routes: []rdma.DefaultRoute{{Netdev: "eno1"}, {Netdev: "eth0"}},
			wantUplink: []string{"mlx5_0"},
		},
		{name: "no route"},
		{
			name: "a software device", interfaces: []string{"eth0"},
			changes: map[string]change{"mlx5_0": ofKind(rdma.Software)},
		},
		{
			name: "IPoIB on an adapter's other port", interfaces: []string{"eth0"},
			changes: map[string]change{"mlx5_0": byIPoIB},
		},
		{name: "the same name in a pod", routes: []rdma.DefaultRoute{{Netdev: "eth0", HardwareAddress: "02:99"}}},
		{
			name: "an uplink that lacks its file", interfaces: []string{"eth0"},
			changes: map[string]change{"mlx5_0": withoutFile(rdma.Uverbs)}, wantUplink: []string{"mlx5_0"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			host := activeHost(3, roce, func(d *rdma.Device) {
				if apply := c.changes[d.Name]; apply != nil {
					apply(d)
				}
			})
			host.DefaultRoutes = c.routes
			p := settledPool(t, withholds+`"selectors": {"rdmaDevices": "*"}`, routed(host, c.interfaces...))
			isUplink := func(name string) bool { return slices.Contains(c.wantUplink, name) }
			wantMembers := slices.DeleteFunc([]string{"mlx5_0", "mlx5_1", "mlx5_2"}, isUplink)
			expect(t, "the members", namesOf(p.Members), wantMembers)
			for _, verdict := range p.Verdicts {
				expect(t, verdict.Device+" is the uplink", verdict.Uplink, isUplink(verdict.Device))
			}
			expectNoFaultOfTheNode(t, p)
		})
	}
}

func TestTheUplinkIsFoundOnceInEachBoot(t *testing.T) {
	one, two := activeHost(1, roce), activeHost(2, roce)
	renamed := activeHost(2, roce)
	renamed.Devices[0].Netdevs[0].Name = "mgmt"
	first, second, both := []string{"mlx5_0"}, []string{"mlx5_1"}, []string{"mlx5_0", "mlx5_1"}
	type scan struct {
		host        rdma.Host
		wantMembers []string
	}
	for name, scans := range map[string][]scan{
		"the route fails over to another adapter": {
			{host: routed(two, "eth0"), wantMembers: second},
			{host: routed(two, "eth1"), wantMembers: second},
			{host: two, wantMembers: second},
		},
		"the route fails over from a card without RDMA": {
			{host: routed(two, "eno1"), wantMembers: both},
			{host: routed(two, "eth1"), wantMembers: both},
		},
		"its interface is renamed": {
			{host: routed(two, "eth0"), wantMembers: second},
			{host: routed(renamed, "mgmt"), wantMembers: second},
		},
		"its RDMA driver loads late": {
			{host: routed(one, "eth1"), wantMembers: first},
			{host: routed(two, "eth1"), wantMembers: first},
		},
		"the first route comes late": {
			{host: two, wantMembers: both},
			{host: routed(two, "eth0"), wantMembers: second},
		},
		"it goes away": {
			{host: routed(two, "eth1"), wantMembers: first},
			{host: one, wantMembers: first},
		},
		"two adapters with routes come one after another": {
			{host: routed(one, "eth0", "eth1"), wantMembers: nil},
			{host: routed(two, "eth0", "eth1"), wantMembers: both},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var s *Snapshot
			for i, scan := range scans {
				s = build(s, input(t, withholds, scan.host), atSecond(float64(i)))
				expect(t, fmt.Sprint("the members after scan ", i), namesOf(s.Pools[0].Members), scan.wantMembers)
				expectNoFaultOfTheNode(t, s.Pools[0])
			}
			p := settleWith(s.Memory.AfterReboot(), input(t, withholds, routed(two, "eth1"))).Pools[0]
			expect(t, "the members after a reboot with the route on eth1", namesOf(p.Members), first)
			expectNoFaultOfTheNode(t, p)
		})
	}
}

func TestAdaptersWithDefaultRoutesStayWhileOneIsAway(t *testing.T) {
	before := settle(input(t, withholds, routed(activeHost(2, roce), "eth0", "eth1")))
	s := build(before, input(t, withholds, routed(activeHost(1, roce), "eth0", "eth1")), atSecond(1))
	expect(t, "the members", namesOf(s.Pools[0].Members), []string{"mlx5_0"})
}

func TestWhileAHostBootsTheOrderOfItsRoutesDoesNotChooseTheUplink(t *testing.T) {
	management := rdma.DefaultRoute{Netdev: "eth0", Metric: 100}
	rail := rdma.DefaultRoute{Netdev: "eth1", Metric: 200}
	railByIPv6 := rdma.DefaultRoute{Netdev: "eth1", Metric: 1024, IPv6: true}
	spare := rdma.DefaultRoute{Netdev: "usb0", Metric: 900}
	type routes = []rdma.DefaultRoute
	withoutManagement := []string{"mlx5_1"}
	for _, c := range []struct {
		name        string
		first       rdma.DefaultRoute
		then        routes
		second      float64
		wantMembers []string
	}{
		{name: "IPv4 comes after IPv6", first: railByIPv6, then: routes{management}, wantMembers: withoutManagement},
		{
			name: "the best route comes last", first: spare, then: routes{management, spare},
			wantMembers: withoutManagement,
		},
		{
			name: "several adapters get one", first: rail, then: routes{management, rail},
			wantMembers: []string{"mlx5_0", "mlx5_1"},
		},
		{name: "the route moves", first: management, then: routes{rail, spare}, wantMembers: withoutManagement},
		{name: "only IPv6 is left", first: management, then: routes{railByIPv6}, wantMembers: withoutManagement},
		{name: "no route is left", first: management, wantMembers: withoutManagement},
		{
			name: "a route comes after the boot", first: management, then: routes{management, rail}, second: 120,
			wantMembers: withoutManagement,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			in := input(t, withholds, activeHost(2, roce))
			in.BootTime, in.Host.DefaultRoutes = atSecond(0), routes{c.first}
			s := build(nil, in, atSecond(0))
			in.Host.DefaultRoutes = c.then
			p := build(s, in, atSecond(c.second)).Pools[0]
			expect(t, "the members", namesOf(p.Members), c.wantMembers)
			expectNoFaultOfTheNode(t, p)
		})
	}
}
