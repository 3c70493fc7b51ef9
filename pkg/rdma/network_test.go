package rdma

import (
	"net/netip"
	"testing"
)

func TestEachParentOwnsABlockOfItsOwn(t *testing.T) {
	for _, c := range [][4]string{
		{"192.168.20.0/24", "10.20.0.0/16", "192.168.20.7", "10.20.7.0/24"},
		{"192.168.20.0/22", "10.20.0.0/16", "192.168.21.3", "10.20.64.192/26"},
		{"192.168.20.128/25", "10.20.0.128/25", "192.168.20.254", "10.20.0.254/32"},
	} {
		n := Network{netip.MustParsePrefix(c[0]), netip.MustParsePrefix(c[1])}
		if got := n.Block(netip.MustParseAddr(c[2])); got.String() != c[3] || n.BlockSize() != 1<<(32-got.Bits()) {
			t.Errorf("%v: got %v of %d addresses", c, got, n.BlockSize())
		}
	}
}
