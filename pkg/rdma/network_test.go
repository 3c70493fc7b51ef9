package rdma

import (
	"net/netip"
	"reflect"
	"testing"
)

func network(host, pod string) Network {
	return Network{Host: netip.MustParsePrefix(host), Pod: netip.MustParsePrefix(pod)}
}

func TestEachParentOwnsABlockOfItsOwn(t *testing.T) {
	for _, c := range []struct {
		host, pod, parent string
		wantBlock         string
		wantSize          int
	}{
		{host: "192.168.20.0/24", pod: "10.20.0.0/16", parent: "192.168.20.7", wantBlock: "10.20.7.0/24", wantSize: 256},
		{host: "192.168.20.0/22", pod: "10.20.0.0/16", parent: "192.168.21.3", wantBlock: "10.20.64.192/26", wantSize: 64},
		{host: "10.1.0.128/25", pod: "10.20.0.128/25", parent: "10.1.0.254", wantBlock: "10.20.0.254/32", wantSize: 1},
	} {
		n := network(c.host, c.pod)
		if got := n.Block(netip.MustParseAddr(c.parent)); got.String() != c.wantBlock {
			t.Errorf("in %v, %s has the block %v, want %s", n, c.parent, got, c.wantBlock)
		}
		if got := n.BlockSize(); got != c.wantSize {
			t.Errorf("%v has blocks of %d addresses, want %d", n, got, c.wantSize)
		}
	}
}

func TestAPodRangeSmallerThanTheHostSubnetHasNoBlocks(t *testing.T) {
	if got := network("192.168.20.0/24", "10.20.0.0/25").BlockSize(); got != 0 {
		t.Errorf("got blocks of %d addresses", got)
	}
}

func TestDifferentNetworksClashIfAnyOfTheirRangesOverlap(t *testing.T) {
	n := network("192.168.20.0/24", "10.20.0.0/16")
	for _, c := range []struct {
		name  string
		other Network
		want  bool
	}{
		{name: "the same network", other: n, want: false},
		{name: "separate ranges", other: network("192.168.21.0/24", "10.21.0.0/16"), want: false},
		{name: "overlapping pod ranges", other: network("192.168.21.0/24", "10.20.128.0/17"), want: true},
		{name: "overlapping host subnets", other: network("192.168.20.0/23", "10.21.0.0/16"), want: true},
		{name: "hosts in the pod range", other: network("10.20.1.0/24", "10.21.0.0/16"), want: true},
		{name: "pods in the host subnet", other: network("172.16.0.0/24", "192.168.0.0/16"), want: true},
	} {
		if got := n.Clashes(c.other); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}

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
		{name: "a netdev of another port", ports: 2, role: Own, netdevPort: 1, address: "192.168.20.7/24"},
		{name: "a representor", ports: 1, role: Representor, netdevPort: port, address: "192.168.20.7/24"},
		{name: "another subnet", ports: 2, role: Own, netdevPort: port, address: "192.168.21.7/24"},
		{name: "another prefix length", ports: 2, role: Own, netdevPort: port, address: "192.168.20.7/25"},
	} {
		t.Run(c.name, func(t *testing.T) {
			address := netip.MustParsePrefix(c.address)
			netdev := Netdev{
				Name: "eth1", Role: c.role, Port: c.netdevPort,
				Addresses: []netip.Prefix{netip.MustParsePrefix("172.16.0.1/24"), address},
			}
			d := Device{Ports: make([]Port, c.ports), Netdevs: []Netdev{{Name: "eth0", Port: port}, netdev}}
			parent, found := n.ParentOf(d, port)
			if found != c.want {
				t.Fatalf("found is %t, want %t", found, c.want)
			}
			want := Parent{Network: n, Port: port, Netdev: netdev, Address: address.Addr()}
			if found && !reflect.DeepEqual(parent, want) {
				t.Errorf("got %+v, want %+v", parent, want)
			}
		})
	}
}
