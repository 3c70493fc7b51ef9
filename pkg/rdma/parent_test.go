package rdma

import (
	"net/netip"
	"reflect"
	"testing"
)

func TestAParentIsANetdevOfThePortInTheHostSubnet(t *testing.T) {
	n := network("192.168.20.0/24", "10.20.0.0/16")
	const port = 2
	for _, c := range []struct {
		name       string
		ports      int
		role       Role
		netdevPort int
		address    string
		want       bool
	}{
		{name: "the port's own netdev", ports: 2, role: Own, netdevPort: port, address: "192.168.20.7/24", want: true},
		{name: "a VLAN above it", ports: 2, role: Upper, netdevPort: port, address: "192.168.20.7/24", want: true},
		{name: "a netdev of an unknown port", ports: 2, role: Own, netdevPort: 0, address: "192.168.20.7/24", want: true},
		{name: "any netdev of the only port", ports: 1, role: Own, netdevPort: 1, address: "192.168.20.7/24", want: true},
		{name: "a wider prefix", ports: 2, role: Own, netdevPort: port, address: "192.168.20.7/12", want: true},
		{name: "a netdev of another port", ports: 2, role: Own, netdevPort: 1, address: "192.168.20.7/24"},
		{name: "a representor", ports: 1, role: Representor, netdevPort: port, address: "192.168.20.7/24"},
		{name: "another subnet", ports: 2, role: Own, netdevPort: port, address: "192.168.21.7/12"},
		{name: "a narrower prefix", ports: 2, role: Own, netdevPort: port, address: "192.168.20.7/25"},
	} {
		t.Run(c.name, func(t *testing.T) {
			netdev := Netdev{Name: "eth1", Role: c.role, Port: c.netdevPort, Addresses: []netip.Prefix{prefix("172.16.0.1/24"), prefix(c.address)}}
			d := Device{Ports: make([]Port, c.ports), Netdevs: []Netdev{{Name: "eth0", Port: port}, netdev}}
			parent, found := n.ParentOf(d, port, nil)
			if found != c.want {
				t.Fatalf("found is %t, want %t", found, c.want)
			}
			want := Parent{Placement: Placement{Network: n, Address: prefix(c.address)}, Port: port, Netdev: netdev}
			if found && !reflect.DeepEqual(parent, want) {
				t.Errorf("got %+v, want %+v", parent, want)
			}
		})
	}
}

var (
	routedNetwork = Network{Host: prefix("10.8.0.0/22"), Pod: prefix("10.64.0.0/16"), Routed: true}
	ipv6Network   = Network{Host: prefix("fd02::/16")}
	upperHalf     = ranged("172.17.0.0/16", "0.0.0.16/28")
)

func TestAPlacementTellsWhichAddressesPodsGet(t *testing.T) {
	for _, c := range []struct {
		name             string
		network          Network
		address, gateway string
		wantAddresses    string
		wantRoom         int
		wantLeavesLink   bool
	}{
		{name: "a block", network: network("192.168.20.0/24", "10.20.0.0/16"), address: "192.168.20.7/24", wantAddresses: "10.20.7.0/24", wantRoom: 256},
		{name: "a routed block", network: routedNetwork, address: "10.8.0.3/31", wantAddresses: "10.64.0.192/26", wantRoom: 64, wantLeavesLink: true},
		{name: "the first block", network: routedNetwork, address: "10.8.0.0/31", wantAddresses: "10.64.0.0/26", wantRoom: 63, wantLeavesLink: true},
		{name: "the last block", network: routedNetwork, address: "10.8.3.255/32", wantAddresses: "10.64.255.192/26", wantRoom: 63, wantLeavesLink: true},
		{name: "a range with the broadcast address", network: upperHalf, address: "172.17.1.34/27", wantAddresses: "172.17.1.48/28", wantRoom: 15, wantLeavesLink: true},
		{name: "a range in the middle", network: upperHalf, address: "172.17.1.2/16", wantAddresses: "172.17.0.16/28", wantRoom: 16},
		{
			name: "a range with the parent and its gateway", network: upperHalf, address: "172.17.1.18/24", gateway: "172.17.1.17",
			wantAddresses: "172.17.1.16/28", wantRoom: 14, wantLeavesLink: true,
		},
		{name: "a link that is wider than hostSubnet", network: upperHalf, address: "172.17.1.2/12", wantAddresses: "172.17.0.16/28", wantRoom: 16},
		{name: "a range with bits of the subnet", network: upperHalf, address: "172.17.1.2/28", wantLeavesLink: true},
		{name: "a range that is larger than the subnet", network: ranged("172.17.0.0/16", "0.0.0.0/26"), address: "172.17.1.2/27", wantLeavesLink: true},
		{name: "a /31", network: ranged("172.17.0.0/16", "0.0.0.0/31"), address: "172.17.1.2/31", wantAddresses: "172.17.1.2/31", wantLeavesLink: true},
		{name: "IPv6", network: ipv6Network, address: "fd02:1::7/64", wantAddresses: "fd02:1::/64", wantRoom: ManyAddresses - 2, wantLeavesLink: true},
		{name: "IPv6 on a /126", network: ipv6Network, address: "fd02:1::2/126", gateway: "fd02:1::1", wantAddresses: "fd02:1::/126", wantRoom: 1, wantLeavesLink: true},
		{name: "IPv6 on a /127 of a snapshot", network: ipv6Network, address: "fd02:1::/127", wantAddresses: "fd02:1::/127", wantLeavesLink: true},
		{name: "IPv6 on a /127", network: ipv6Network, address: "fd02:1::3/127", wantAddresses: "fd02:1::2/127", wantLeavesLink: true},
		{
			name: "IPv6 with a range", network: ranged("fd02::/16", "::f:ff00/124"), address: "fd02:1::7/64",
			wantAddresses: "fd02:1::f:ff00/124", wantRoom: 16, wantLeavesLink: true,
		},
	} {
		p := Placement{Network: c.network, Address: prefix(c.address)}
		wantAddresses, _ := netip.ParsePrefix(c.wantAddresses)
		gateway, _ := netip.ParseAddr(c.gateway)
		if p.Addresses() != wantAddresses || p.Room(gateway, gateway) != c.wantRoom || p.LeavesLink() != c.wantLeavesLink {
			t.Errorf("%s: got %s, with room for %d, and it leaves the link: %t", c.name, p.Addresses(), p.Room(gateway), p.LeavesLink())
		}
	}
}

func TestWhichAddressesOfALinkANetworkTakes(t *testing.T) {
	list := func(texts ...string) (all []netip.Prefix) {
		for _, text := range texts {
			all = append(all, prefix(text))
		}
		return all
	}
	narrow := Network{Host: prefix("10.8.0.4/30"), Pod: prefix("10.64.0.0/16"), Routed: true}
	for _, c := range []struct {
		name    string
		network Network
		link    Netdev
		want    []netip.Prefix
	}{
		{name: "a block takes no lease", network: routedNetwork, link: Netdev{Leases: list("10.8.0.3/31")}},
		{name: "a range takes one", network: upperHalf, link: Netdev{Leases: list("172.17.1.2/27")}, want: list("172.17.1.2/27")},
		{
			name: "a prefix with room comes first", network: ipv6Network,
			link: Netdev{Addresses: list("10.8.0.3/31", "fd02::3/127"), Leases: list("fd02:1::7/64")}, want: list("fd02:1::7/64", "fd02::3/127"),
		},
		{name: "an address beside hostSubnet", network: narrow, link: Netdev{Addresses: list("10.8.0.0/31")}},
		{name: "a snapshot may hide one inside", network: narrow, link: Netdev{Addresses: list("10.8.0.0/31"), IsRecorded: true}, want: list("10.8.0.0/31")},
		{name: "a snapshot with a whole address", network: narrow, link: Netdev{Addresses: list("10.8.0.1/31"), IsRecorded: true}},
	} {
		var got []netip.Prefix
		for _, p := range c.network.PlacementsOn(c.link) {
			got = append(got, p.Address)
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestABlurHidesAnAddressAndTellsItsNetwork(t *testing.T) {
	for address, want := range map[string]string{
		"10.224.5.7/12": "10.224.5.0/24", "172.17.1.34/27": "172.17.1.32/27", "10.8.0.19/31": "10.8.0.16/28", "10.8.0.19/32": "10.8.0.16/28",
		"fd02:1:2:3456::7/64": "fd02:1:2:3400::/56", "fd02::1:3/127": "fd02::/56",
	} {
		if got := Blur(prefix(address)); got != prefix(want) {
			t.Errorf("%s gives %s, want %s", address, got, want)
		}
	}
}

func TestAHiddenAddressIsNotShownAsIfItWereKnown(t *testing.T) {
	for address, want := range map[string]string{"10.8.0.16/31": "a /31 in 10.8.0.16/28", "10.8.0.17/31": "10.8.0.17/31", "10.8.0.0/24": "10.8.0.0/24"} {
		if got := (Netdev{IsRecorded: true}).Describe(prefix(address)); got != want {
			t.Errorf("%s gives %q", address, got)
		}
	}
}
