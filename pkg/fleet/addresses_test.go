package fleet

import (
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestTwoNodesWithOneAddressOrBlockAreAProblem(t *testing.T) {
	address := func(text string) func(testNode) {
		return func(n testNode) { n.port(0).Addresses = []netip.Addr{netip.MustParseAddr(text)} }
	}
	block := func(n testNode) { n.Pools[0].Parents = []report.Parent{{Device: "mlx5_0", Block: "10.20.1.0/24"}} }
	both := func(changes ...func(testNode)) func(*Fleet) {
		return func(f *Fleet) {
			for _, change := range changes {
				f.each(change, 1, 2)
			}
			f.n(2).Model = "R2" // the kind does not matter
		}
	}
	sameAddress := []string{
		"n1 DuplicateAddress mlx5_0 has the address fd00::1, which is also on n2: give each node an address of its own",
		"n2 DuplicateAddress mlx5_0 has the address fd00::1, which is also on n1: give each node an address of its own",
	}
	runCases(t, map[string]fleetCase{
		"an address":               {nodes: 2, change: both(address("fd00::1")), want: sameAddress},
		"an address and its block": {nodes: 2, change: both(address("fd00::1"), block), want: sameAddress},
		"a block": {nodes: 2, change: both(block), want: []string{
			"n1 DuplicateAddress mlx5_0 has the block 10.20.1.0/24, which is also on n2: check the networks of both nodes' configs",
			"n2 DuplicateAddress mlx5_0 has the block 10.20.1.0/24, which is also on n1: check the networks of both nodes' configs",
		}},
		"all nodes": {change: func(f *Fleet) { f.each(address("10.9.9.9")) }, want: []string{
			"5 nodes DuplicateAddress for example on n1: mlx5_0 has the address 10.9.9.9, which is also on n2 (and 3 more): " +
				"give each node an address of its own. Nodes: n1, n2, n3, n4, n5",
		}},
		"a link-local address":     {nodes: 2, change: both(address("169.254.0.2"))},
		"a port that is down":      {nodes: 2, change: both(address("10.9.9.9"), func(n testNode) { n.port(0).State = "DOWN" })},
		"an adapter in no pool":    {nodes: 2, change: both(address("10.9.9.9"), func(n testNode) { n.Pools[0] = poolOf("rdma/ib", 4, "mlx5_1") })},
		"links without a block":    {nodes: 2, change: both(func(n testNode) { n.Pools[0].Parents = []report.Parent{{Device: "mlx5_0"}} })},
		"one bond of two adapters": {change: func(f *Fleet) { f.n(1).port(1).Addresses = f.n(1).port(0).Addresses }},
	})
}
