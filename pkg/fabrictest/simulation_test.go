package fabrictest_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
)

var seeds = flag.Int("seeds", 0, "how many seeds each simulated fabric gets, in place of a number that suits its size")

// A scenario is a kind of fabric with 8 rails. Each run adds noise to it.
type scenario struct {
	name   string
	nodes  []int
	damage func(f *fabric.Fabric, seed int)
}

func breakFivePercent(f *fabric.Fabric, _ int) { f.BreakSome(0.05, fabric.AllFaults...) }

func cutLeaf(uplink float64, areScattered bool) func(*fabric.Fabric, int) {
	return func(f *fabric.Fabric, seed int) {
		f.Uplink = uplink
		f.CutLeaf(seed%8, min(32, len(f.Nodes)/4), areScattered)
		breakFivePercent(f, seed)
	}
}

var scenarios = []scenario{
	{name: "sound", nodes: []int{2, 3, 4, 63, 64, 1000}, damage: func(*fabric.Fabric, int) {}},
	{name: "5 % bad", nodes: []int{3, 63, 64, 999, 1000}, damage: breakFivePercent},
	{name: "5 % with one fault", nodes: []int{3, 64, 1000}, damage: func(f *fabric.Fabric, seed int) {
		f.BreakSome(0.05, fabric.AllFaults[seed%len(fabric.AllFaults)])
	}},
	{name: "nodes that lack a rail", nodes: []int{5, 64, 1000}, damage: func(f *fabric.Fabric, seed int) {
		for node := seed % 5; node < len(f.Nodes); node += 9 {
			f.RemoveCard(node, (node+seed)%8)
		}
		breakFivePercent(f, seed)
	}},
	{name: "a rack's leaf is cut off", nodes: []int{64, 1000}, damage: cutLeaf(0, false)},
	{name: "a leaf with scattered names is cut off", nodes: []int{64, 1000}, damage: cutLeaf(0, true)},
	{name: "a leaf has a slow uplink", nodes: []int{64, 1000}, damage: cutLeaf(0.5, false)},
}

func TestEachBadPortIsBlamedAndNoSoundOne(t *testing.T) {
	for _, s := range scenarios {
		for _, nodes := range s.nodes {
			t.Run(fmt.Sprint(s.name, " with ", nodes, " nodes"), func(t *testing.T) {
				t.Parallel()
				runs := 14 // each fault, with each link layer
				if nodes > 100 {
					runs = 1
				}
				for seed := range max(runs, *seeds) {
					s.run(t, nodes, seed)
				}
			})
		}
	}
}

func (s scenario) run(t *testing.T, nodes, seed int) {
	t.Helper()
	linkLayer := []rdma.LinkLayer{rdma.InfiniBand, rdma.Ethernet}[(seed+len(s.name))%2]
	f := fabric.New(nodes, 8, linkLayer, uint64(seed))
	f.AddNoise()
	s.damage(f, seed)
	test := fabrictest.New(f.Nodes, fabrictest.Options{Parallel: fabrictest.DefaultParallel})
	batches := f.Run(test)
	for _, mistake := range f.Mistakes(test.Result(nil)) {
		t.Errorf("seed %d: %s", seed, mistake)
	}

	const mostBatches = 5 * 60 / 5 // 5 minutes, with 5 s for each
	if len(batches) > mostBatches {
		t.Errorf("seed %d: it takes %d batches", seed, len(batches))
	}
	for _, batch := range batches {
		expectDisjoint(t, batch, fabrictest.DefaultParallel)
	}
}

func expectDisjoint(t *testing.T, batch []*fabrictest.Transfer, limit int) {
	t.Helper()
	isUsed := map[fabrictest.Subject]bool{}
	for _, transfer := range batch {
		from, to := transfer.From.Subject(), transfer.To.Subject()
		if isUsed[from] || isUsed[to] || from.Node == to.Node {
			t.Fatalf("a batch has a transfer from %s to %s, and another on one of those ports, or they share a node", from, to)
		}
		isUsed[from], isUsed[to] = true, true
	}
	if len(batch) > limit {
		t.Fatalf("a batch has %d transfers", len(batch))
	}
}
