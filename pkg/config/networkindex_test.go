package config

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestIndexFindsTheSameClashAsAComparisonWithEachNetwork(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	randomSubnet := func() netip.Prefix {
		address := netip.AddrFrom4([4]byte{10, 0, byte(random.IntN(256)), 0})
		return netip.PrefixFrom(address, 19+random.IntN(6)).Masked()
	}
	for range 200 {
		index := newNetworkIndex()
		var added []rdma.Network
		for range 12 {
			n := rdma.Network{Host: randomSubnet(), Pod: randomSubnet()}
			if len(added) > 0 && random.IntN(4) == 0 {
				n = added[random.IntN(len(added))]
			}
			var want rdma.Network
			if i := slices.IndexFunc(added, n.Clashes); i >= 0 {
				want = added[i]
			}
			got, found := index.firstClash(n)
			if got.Network != want || found != want.Host.IsValid() {
				t.Fatalf("among %v, %v clashes with %v (%t), want %v", added, n, got.Network, found, want)
			}
			index.add(Pool{Networks: []rdma.Network{n}})
			added = append(added, n)
		}
	}
}

// mostNetworks returns a config with as many pools and networks as the limits allow.
// Either all pools share the same networks, or each pool has its own.
func mostNetworks(shared bool) []byte {
	var entries []string
	for p := range maxPools {
		owner := p
		if shared {
			owner = 0
		}
		var networks []string
		for n := range maxNetworks {
			networks = append(networks,
				fmt.Sprintf(`{"hostSubnet":"9.%d.%d.0/30","podSubnet":"8.%d.%d.0/22"}`, owner, n, owner, 4*n))
		}
		entries = append(entries, entry(fmt.Sprint("p", p), `"networks": [`+strings.Join(networks, ",")+"]"))
	}
	return []byte(pools(entries...))
}

func BenchmarkParseWithTheMostNetworks(b *testing.B) {
	for _, shared := range []bool{false, true} {
		b.Run(fmt.Sprint("shared=", shared), func(b *testing.B) {
			data := mostNetworks(shared)
			for b.Loop() {
				if _, problems := Parse("c.json", data); len(problems) > 0 {
					b.Fatal(problems[0])
				}
			}
		})
	}
}

func BenchmarkRenumberedWithTheMostNetworks(b *testing.B) {
	c, _ := Parse("c.json", mostNetworks(false))
	for b.Loop() {
		if renumbered := c.Renumbered(c); len(renumbered) > 0 {
			b.Fatal(renumbered[0])
		}
	}
}
