package fabrictest_test

import (
	"math/bits"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
)

func TestEachFaultOfAPortIsNamedWithItsEvidence(t *testing.T) {
	for fault, want := range map[fabric.Fault]string{
		fabric.Dead:           "failed rail 0 gpu-2 mlx5_0 it sends and receives no data in 6 transfers (the writes get no answer). Its partners are good: gpu-1, gpu-3, gpu-4. Check its adapter, its cable and its switch port\n",
		fabric.CannotSend:     "failed rail 0 gpu-2 mlx5_0 it sends no data in 3 transfers",
		fabric.CannotReceive:  "failed rail 0 gpu-2 mlx5_0 it receives no data in 3 transfers",
		fabric.Slow:           "slow rail 0 gpu-2 mlx5_0 it sends and receives at most 234 Gb/s in 10 transfers (the rail's median is 390 Gb/s; the MTU was 4096)",
		fabric.ReceivesSlowly: "slow rail 0 gpu-2 mlx5_0 it receives at most 234 Gb/s in 5 transfers",
		fabric.WrongRail:      "failed rail 0 gpu-2 mlx5_0 it reaches rail 1, and not its own",
	} {
		f := newFixture(t, 6, 2, rdma.InfiniBand)
		f.Break(port(2, 0), fault)
		if !f.run().expectFindings(want).result.Verdict.IsProblem() {
			t.Errorf("%s gives the wrong exit code", fault)
		}
	}
}

func TestASlowLinkIsPartOfTheEvidence(t *testing.T) {
	f := newFixture(t, 3, 1, rdma.InfiniBand)
	f.Break(port(0, 0), fabric.SendsSlowly)
	f.Nodes[0].Ports[0].RateGbps = 200
	f.run().expectFindings("slow rail 0 gpu-0 mlx5_0 it sends at most 234 Gb/s in 6 transfers (the rail's median is 390 Gb/s; the MTU was 4096). " +
		"Its partners are good: gpu-1, gpu-2. Its link runs at 200 Gb/s, and most run at 400 Gb/s.")
}

func TestAPortIsSlowBelowFourFifthsOfTheMedian(t *testing.T) {
	for gbps, isSlow := range map[float64]bool{312: false, 311: true} {
		f := newFixture(t, 5, 1, rdma.InfiniBand)
		f.measure = func(from, _ fabrictest.Subject) (fabrictest.Measurement, bool) {
			return fabrictest.Measurement{Gbps: gbps}, from == port(1, 0)
		}
		if f.run().result.Verdict.IsProblem() != isSlow {
			t.Errorf("at %g Gb/s it says:\n%s", gbps, f.result.Text(false))
		}
	}
}

func TestMinGbpsFindsAPortAndAWholeRail(t *testing.T) {
	f := newFixture(t, 5, 1, rdma.InfiniBand)
	f.measure = func(from, _ fabrictest.Subject) (fabrictest.Measurement, bool) {
		return fabrictest.Measurement{Gbps: 340}, from == port(1, 0)
	}
	f.options.MinGbps = 350
	f.run().expectFindings("slow rail 0 gpu-1 mlx5_0 it sends at most 340 Gb/s in 5 transfers (--min-gbps is 350)")
	f.options.MinGbps = 395
	f.run().expectFindings("path rail 0 5 ports they move at most 390 Gb/s in 10 transfers (--min-gbps is 395; the MTU was 4096). Too few ports work")
}

func TestTwoNodesCannotTellWhichEndIsAtFault(t *testing.T) {
	const cannotTell = "With two nodes, the test cannot tell which end is at fault\n"
	f := newFixture(t, 2, 1, rdma.InfiniBand)
	f.Break(port(1, 0), fabric.Dead)
	f.run().expectFindings("path rail 0 gpu-0 mlx5_0, gpu-1 mlx5_0 they move no data in 4 transfers (the writes get no answer). " + cannotTell)
	f.Break(port(1, 0), fabric.CannotSend)
	f.run().expectFindings("path rail 0 gpu-1 mlx5_0, gpu-0 mlx5_0 the path from gpu-1 to gpu-0 moves no data in 3 transfers (the writes get no answer). " + cannotTell)
	f.expectSummary("2 nodes: 2 with a bad path.")
}

func TestHalfOfThePortsCanBeBlamedIfAllHaveMet(t *testing.T) {
	f := newFixture(t, 4, 1, rdma.Ethernet)
	f.Break(port(0, 0), fabric.Dead)
	f.Break(port(2, 0), fabric.Dead)
	f.run().expectFindings("failed rail 0 gpu-0 mlx5_0", "failed rail 0 gpu-2 mlx5_0")
}

func TestAFaultThatFollowsNeitherPortNamesThePath(t *testing.T) {
	f := newFixture(t, 5, 1, rdma.InfiniBand)
	f.onPath(port(1, 0), port(2, 0), always, noAnswer)
	f.run().expectFindings("path rail 0 gpu-1 mlx5_0, gpu-2 mlx5_0 the path from gpu-1 to gpu-2 moves no data in 3 transfers (the writes get no answer). Both ports work with other partners")
}

func TestWhatGoesAwayIsNotBlamed(t *testing.T) {
	f := newFixture(t, 5, 1, rdma.InfiniBand)
	f.onPath(port(1, 0), port(2, 0), 4, congested)
	f.run().expectFindings()
	f.onPath(port(1, 0), port(2, 0), 2, noAnswer)
	f.run().expectFindings("warning rail 0 gpu-1 mlx5_0, gpu-2 mlx5_0 a transfer has failed, and later ones have worked: the writes get no answer").expectSummary("5 nodes: 5 passed.")
}

func TestALeafThatIsCutOffIsOneFinding(t *testing.T) {
	f := newFixture(t, 12, 2, rdma.InfiniBand)
	for _, node := range []int{1, 2, 5, 6} {
		f.Behind[port(node, 1)] = true
	}
	f.run().expectFindings("path rail 1 4 ports they work with each other, but with 8 other ports of the rail they move no data")
}

func TestABlockedGreetingIsUntested(t *testing.T) {
	f := newFixture(t, 6, 2, rdma.InfiniBand)
	f.measure = func(fabrictest.Subject, fabrictest.Subject) (fabrictest.Measurement, bool) { return blocked, true }
	f.run().expectFindings("untested - 12 ports no greeting").expectTransfers(12)
	if f.result.Verdict != fabrictest.Untested || f.result.Verdict.IsProblem() {
		t.Error("it gives the wrong exit code")
	}

	f.measure = func(from, to fabrictest.Subject) (fabrictest.Measurement, bool) {
		return blocked, from.Node == "gpu-2" || to.Node == "gpu-2"
	}
	f.run().expectFindings("untested - gpu-2 mlx5_0, gpu-2 mlx5_1 no greeting").expectSummary("6 nodes: 5 passed, 1 untested.")

	isInZone := func(s fabrictest.Subject) bool { return s.Node >= "gpu-4" }
	f.measure = func(from, to fabrictest.Subject) (fabrictest.Measurement, bool) {
		return blocked, isInZone(from) != isInZone(to)
	}
	f.run().expectFindings("untested - 4 ports they work with each other, but were not tested with the rail's other ports: no greeting")
}

func TestANodeThatIsDroppedTakesItsTransfersAlong(t *testing.T) {
	f := newFixture(t, 4, 1, rdma.InfiniBand)
	f.Nodes = append(f.Nodes, fabrictest.Node{Name: "gpu-9", Untested: "it is busy"})
	f.run().test.Drop("gpu-1", "it has died")
	f.test.Drop("gpu-1", "it is gone")
	f.goOn().expectFindings("untested - gpu-1 it has died", "untested - gpu-9 it is busy").expectTransfers(6)
	if n := f.result.Nodes[1]; n.Ports[0].Verdict != fabrictest.Untested || f.result.Transfers[0].Verdict != fabrictest.Untested {
		t.Errorf("the node that has died has %+v", n)
	}

	f.test.Drop("gpu-2", "it has died")
	f.test.Drop("gpu-3", "it has died")
	f.goOn().expectFindings("untested - 3 nodes it has died", "untested - gpu-9", "untested rail 0 gpu-0 mlx5_0 no other node has a working port")
}

func TestAPortWithoutALinkFailsUnlessItMayBeSpare(t *testing.T) {
	takeDown := func(f *fixture, nodes ...int) *fixture {
		for _, node := range nodes {
			f.Nodes[node].Ports[1].State, f.Nodes[node].Ports[1].Unusable = rdma.Down, "it is DOWN"
		}
		return f.run()
	}
	f := newFixture(t, 6, 2, rdma.InfiniBand)
	takeDown(f, 0, 1, 2).expectFindings("failed rail 1 gpu-0 mlx5_1 it is DOWN", "failed rail 1 gpu-1", "failed rail 1 gpu-2")
	takeDown(f, 3).expectFindings("untested rail 1 4 ports it is DOWN")
	takeDown(f, 4, 5).expectFindings("untested rail 1 6 ports it is DOWN")
	for i := range f.Nodes {
		f.Nodes[i].Ports[1].History = fabrictest.NeverLinked
	}
	f.run().expectFindings().expectSummary("6 nodes: 6 passed.")

	f.Nodes[0].Ports[1].History = fabrictest.HasFault
	f.Nodes[1].Ports[1].State, f.Nodes[1].Ports[1].Unusable = rdma.Active, "it has no GID"
	f.run().expectFindings("failed rail 1 gpu-0 mlx5_1", "untested rail 1 gpu-1 mlx5_1 it has no GID", "untested rail 1 4 ports it is DOWN")
}

func TestANodeWithOnlySparePortsIsUntested(t *testing.T) {
	f := newFixture(t, 2, 1, rdma.InfiniBand)
	for i := range f.Nodes {
		spare := &f.Nodes[i].Ports[0]
		spare.State, spare.Unusable, spare.History = rdma.Down, "it is DOWN", fabrictest.NeverLinked
	}
	f.run().expectFindings("untested - gpu-0, gpu-1 its pod has no port with a link").expectSummary("2 nodes: 2 untested.")
}

func TestARailFarBelowItsLinksGetsAWarning(t *testing.T) {
	f := newFixture(t, 3, 1, rdma.InfiniBand)
	f.measure = func(fabrictest.Subject, fabrictest.Subject) (fabrictest.Measurement, bool) {
		return fabrictest.Measurement{Gbps: 279}, true
	}
	f.run().expectFindings("warning rail 0 all ports the rail's median of 279 Gb/s is far below the link rate of 400 Gb/s").expectSummary("3 nodes: 3 passed.")
}

func TestCountersAreNamedUnlessABadPartnerExplainsThem(t *testing.T) {
	f := newFixture(t, 12, 1, rdma.InfiniBand)
	f.Break(port(0, 0), fabric.CannotSend)
	before := fabrictest.Counters{"symbol_error": 5, "link_downed": 2, "packet_seq_err": 0, "port_rcv_data": 0}
	rises := fabrictest.Counters{"symbol_error": 8, "link_downed": 2, "packet_seq_err": 1, "port_rcv_data": 9, "port_rcv_errors": 4}.ErrorsSince(before)
	f.errors = map[fabrictest.Subject]fabrictest.Counters{port(0, 0): rises, port(1, 0): rises, port(2, 0): {"packet_seq_err": 1}, port(6, 0): rises}
	f.run().expectFindings("failed rail 0 gpu-0 mlx5_0 it sends no data in 3 transfers (the writes get no answer). Its partners are good: gpu-1, gpu-2, gpu-11. Check its adapter, its cable and its switch port. "+
		"Counters: packet_seq_err +1, symbol_error +3 on gpu-0\n",
		"warning rail 0 gpu-1 mlx5_0, gpu-6 mlx5_0 data has moved, but error counters rose: "+
			"gpu-1 mlx5_0 has symbol_error +3; gpu-6 mlx5_0 has packet_seq_err +1, symbol_error +3\n")
}

func TestEachTransferHasAVerdict(t *testing.T) {
	f := newFixture(t, 8, 1, rdma.InfiniBand)
	results := map[string]fabrictest.Measurement{"gpu-0": noAnswer, "gpu-2": congested, "gpu-4": blocked}
	f.measure = func(from, _ fabrictest.Subject) (fabrictest.Measurement, bool) {
		m, isGiven := results[from.Node]
		return m, isGiven
	}
	var got []fabrictest.Verdict
	for _, transfer := range f.run().result.Transfers[:4] {
		got = append(got, transfer.Verdict)
	}
	if !slices.Equal(got, []fabrictest.Verdict{fabrictest.Failed, fabrictest.Slow, fabrictest.Untested, fabrictest.Passed}) {
		t.Errorf("got %s", got)
	}
}

func TestTwoBadPortsOnASmallRailDoNotSetTheMedian(t *testing.T) {
	for _, nodes := range []int{4, 5} {
		f := newFixture(t, nodes, 1, rdma.Ethernet)
		f.Break(port(0, 0), fabric.Slow)
		f.Break(port(2, 0), fabric.Slow)
		f.run().expectFindings("slow rail 0 gpu-0", "slow rail 0 gpu-2")
		f.Break(port(0, 0), fabric.Dead)
		f.run().expectFindings("failed rail 0 gpu-0", "slow rail 0 gpu-2")
	}
}

func TestAPortThatFailsNowAndThenDoesNotPass(t *testing.T) {
	f := newFixture(t, 12, 1, rdma.Ethernet)
	transfers := 0
	f.measure = func(from, _ fabrictest.Subject) (fabrictest.Measurement, bool) {
		if from != port(4, 0) {
			return noAnswer, false
		}
		transfers++
		return noAnswer, transfers%3 == 1
	}
	f.run().expectFindings("path rail 0 gpu-4 mlx5_0 it fails now and then: 2 of its 7 transfers have failed")
}

func TestAPortThatIsOftenSlowGetsAWarning(t *testing.T) {
	f := newFixture(t, 12, 1, rdma.Ethernet)
	for times, want := range map[int][]string{2: nil, 3: {"warning rail 0 gpu-4 mlx5_0 it has passed, but has also moved at most 100 Gb/s in 3 transfers"}} {
		f.measure = func(from, _ fabrictest.Subject) (fabrictest.Measurement, bool) {
			if from != port(4, 0) {
				return congested, false
			}
			times--
			return congested, times >= 0
		}
		f.run().expectFindings(want...)
	}
}

func TestNeitherHalfOfASplitRailPasses(t *testing.T) {
	f := newFixture(t, 4, 1, rdma.InfiniBand)
	f.Behind[port(0, 0)], f.Behind[port(1, 0)] = true, true
	f.run().expectFindings("path rail 0 gpu-0 mlx5_0, gpu-1 mlx5_0 they work with each other", "path rail 0 gpu-2 mlx5_0, gpu-3 mlx5_0 they work")
}

func TestAPortThatHasOnlySentDoesNotPass(t *testing.T) {
	f := newFixture(t, 6, 1, rdma.InfiniBand)
	f.measure = func(_, to fabrictest.Subject) (fabrictest.Measurement, bool) { return blocked, to == port(2, 0) }
	f.run().expectFindings("untested rail 0 gpu-2 mlx5_0 no greeting").expectSummary("6 nodes: 5 passed, 1 untested.")
}

// Each sound port between two slow ones looks slow too, at first.
func TestNoMinorityOfSlowPortsSetsTheMedian(t *testing.T) {
	for nodes := 3; nodes <= 9; nodes++ {
		for slowOnes := range uint(1) << nodes {
			if 2*bits.OnesCount(slowOnes) >= nodes {
				continue
			}
			f := newFixture(t, nodes, 1, rdma.Ethernet)
			for node := range nodes {
				if slowOnes>>node&1 == 1 {
					f.Break(port(node, 0), fabric.Slow)
				}
			}
			if mistakes := f.Mistakes(f.run().result); len(mistakes) > 0 {
				t.Fatalf("with %d nodes, of which %b are slow: %s", nodes, slowOnes, mistakes[0])
			}
		}
	}
}

func TestAFewFastPortsAmongSlowOnesGetAWarning(t *testing.T) {
	f := newFixture(t, 8, 1, rdma.Ethernet)
	f.measure = func(from, to fabrictest.Subject) (fabrictest.Measurement, bool) {
		return fabrictest.Measurement{Gbps: 300}, from != port(0, 0) || to != port(1, 0)
	}
	f.run().expectFindings("warning rail 0 all ports the rail's median of 300 Gb/s is far below the 390 Gb/s from gpu-0 to gpu-1").expectTransfers(24)
}

func TestAPortThatFailsNowAndThenTakesNoPartnerAlong(t *testing.T) {
	f := newFixture(t, 12, 1, rdma.Ethernet)
	f.measure = func(from, to fabrictest.Subject) (fabrictest.Measurement, bool) {
		return noAnswer, from == port(4, 0) && to == port(5, 0) || from == port(3, 0) && to == port(4, 0)
	}
	f.run().expectFindings("path rail 0 gpu-4 mlx5_0 it fails now and then").expectSummary("12 nodes: 11 passed, 1 with a bad path.")
}
