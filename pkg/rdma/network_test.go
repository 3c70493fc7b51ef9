package rdma

import (
	"net/netip"
	"testing"
)

var prefix = netip.MustParsePrefix

func ranged(host, lastBits string) Network {
	return Network{Host: prefix(host), Range: prefix(lastBits)}
}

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

func TestEachShapeHasItsNameAndItsWords(t *testing.T) {
	l2 := network("10.8.0.0/22", "10.64.0.0/16")
	routed := l2
	routed.Routed = true
	for _, c := range []struct {
		network        Network
		shape          Shape
		pods, wantText string
	}{
		{network: l2, shape: "l2", pods: "10.64.0.0/16", wantText: "10.8.0.0/22 with the podSubnet 10.64.0.0/16"},
		{network: routed, shape: "routed", pods: "10.64.0.0/16", wantText: "10.8.0.0/22 with the routed podSubnet 10.64.0.0/16"},
		{network: ranged("fd02::/16", "::10/124"), shape: "podRange", pods: "fd02::/16", wantText: "fd02::/16 with the podRange ::10/124"},
		{network: Network{Host: prefix("fd02::/16")}, shape: "ipv6", pods: "fd02::/16", wantText: "fd02::/16 with random addresses"},
	} {
		if n := c.network; n.Shape() != c.shape || n.Pods() != prefix(c.pods) || n.String() != c.wantText {
			t.Errorf("%v has the shape %s, and its pods are in %s", n, n.Shape(), n.Pods())
		}
	}
}

func TestTheSizeOfASubnetHasALimit(t *testing.T) {
	for subnet, want := range map[string]int{"10.0.0.1/32": 1, "0.0.0.0/2": 1 << 30, "0.0.0.0/1": ManyAddresses, "::10/124": 16, "fd02::/64": ManyAddresses} {
		if got := SizeOf(prefix(subnet)); got != want {
			t.Errorf("%s has %d addresses, want %d", subnet, got, want)
		}
	}
}
