package fabrictest_test

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestASoundFabricTakesTheBatchesThatAreAnnounced(t *testing.T) {
	for _, c := range []struct{ nodes, parallel, batches int }{
		{nodes: 2, parallel: 512, batches: 2},
		{nodes: 3, parallel: 512, batches: 3},
		{nodes: 64, parallel: 512, batches: 2},
		{nodes: 65, parallel: 512, batches: 3},
		{nodes: 64, parallel: 30, batches: 9},
	} {
		f := newFixture(t, c.nodes, 4, rdma.InfiniBand)
		f.options.Parallel = c.parallel
		f.run().expectFindings().expectTransfers(4 * c.nodes)
		if announced := f.options.Batches(c.nodes, 4*c.nodes); len(f.batches) != c.batches || announced != c.batches {
			t.Errorf("%+v takes %d batches, and announces %d", c, len(f.batches), announced)
		}
		for _, batch := range f.batches {
			expectDisjoint(t, batch, c.parallel)
		}
	}
}

func TestEachPortSendsToOnePartnerAndReceivesFromAnother(t *testing.T) {
	f := newFixture(t, 11, 1, rdma.InfiniBand)
	f.Nodes[0], f.Nodes[10] = f.Nodes[10], f.Nodes[0]
	sendsTo := map[fabrictest.Subject]fabrictest.Subject{}
	for _, transfer := range f.run().result.Transfers {
		sendsTo[transfer.From] = transfer.To
	}
	for node := range 11 {
		if got := sendsTo[port(node, 0)]; got != port((node+1)%11, 0) {
			t.Errorf("the node %d sends to %s", node, got)
		}
	}
}

func TestASmallBatchLoadsFewNodes(t *testing.T) {
	f := newFixture(t, 8, 4, rdma.InfiniBand)
	f.options.Parallel = 4
	for _, transfer := range f.run().batches[0] {
		if transfer.From.Node != "gpu-0" || transfer.To.Node != "gpu-1" {
			t.Errorf("the first batch has a transfer from %s", transfer.From.Node)
		}
	}
}

func TestATransferThatIsNotRecordedIsPlannedAgain(t *testing.T) {
	test := fabrictest.New(newFixture(t, 2, 1, rdma.InfiniBand).Nodes, fabrictest.Options{Parallel: 1})
	if first, second := test.Next(), test.Next(); first[0].From != second[0].From {
		t.Errorf("%s sends first, and then %s", first[0].From.Node, second[0].From.Node)
	}
}

func TestAcrossRailsEachPortAlsoSendsToAnotherRail(t *testing.T) {
	f := newFixture(t, 4, 3, rdma.Ethernet)
	f.options.AcrossRails, f.AreRailsJoined = true, true
	f.run().expectFindings().expectTransfers(30)
	crossed := map[string]int{}
	for _, transfer := range f.result.Transfers[18:] {
		crossed[transfer.From.Device+" "+transfer.To.Device]++
	}
	if len(crossed) != 6 || crossed["mlx5_0 mlx5_1"] != 2 || f.options.Batches(4, 12) != 6 {
		t.Errorf("the transfers between rails are %v", crossed)
	}

	f.onPath(port(0, 0), port(1, 1), 4, congested)
	f.run().expectFindings().expectTransfers(34)
	f.onPath(port(0, 0), port(1, 1), always, noAnswer)
	f.run().expectFindings("path rail 0 gpu-0 mlx5_0, gpu-1 mlx5_1 1 of 2 paths to rail 1 fail or are slow, with no data").expectTransfers(32)
	f.onPath(port(0, 0), port(1, 1), always, blocked)
	f.run().expectFindings("untested rail 0 gpu-0 mlx5_0, gpu-1 mlx5_1 the way to rail 1 was not tested: no greeting").expectTransfers(30)
}

func TestRailsThatAreNotJoinedGiveALineForEachPair(t *testing.T) {
	f := newFixture(t, 4, 3, rdma.Ethernet)
	f.options.AcrossRails = true
	for i := range f.Nodes {
		f.Nodes[i].Ports[2].LinkLayer = rdma.InfiniBand
	}
	f.run().expectFindings("path rail 0 8 ports 4 of 4 paths to rail 1 fail or are slow", "path rail 1 8 ports 4 of 4 paths to rail 0 fail or are slow")
}

func TestAFabricInManyPartsEndsAndBlamesNoPort(t *testing.T) {
	const nodes, leaves = 120, 40
	f := newFixture(t, nodes, 1, rdma.Ethernet)
	leafOf := map[fabrictest.Subject]int{}
	for node := range nodes {
		leafOf[port(node, 0)] = node / 2 % leaves // two neighbours, and some have others far away
	}
	leafOf[port(7, 0)] = leaves - 1
	f.measure = func(from, to fabrictest.Subject) (fabrictest.Measurement, bool) {
		return noAnswer, leafOf[from] != leafOf[to]
	}
	f.run()
	for _, finding := range f.result.Findings {
		if finding.Verdict == fabrictest.Failed {
			t.Errorf("it blames %s", finding.Subjects)
		}
	}
	if !f.result.Verdict.IsProblem() || len(f.result.Notes) != 2 || len(f.batches) > f.options.MostBatches(2) {
		t.Errorf("after %d batches, it says:\n%s", len(f.batches), f.result.Text(false))
	}
}
