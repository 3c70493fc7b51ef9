package fleet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

func TestTextOfASoundFleet(t *testing.T) {
	f := soundFleet(1)
	f.n(1).Pools = append(f.n(1).Pools, poolOf("rdma/roce", 0), poolOf("rdma/typo", 0))
	f.IsRollingOut = true
	expectEqual(t, Compare(*f).Text(false), `POOL     NODES  SERVING  ADAPTERS
rdma/ib  1      1        2 of 2

KIND  NODES  ADAPTERS EACH
R1    1      2

A comparison needs reports from 3 nodes of one kind, so these kinds are not compared: R1.
A rollout of the plugin is under way, so its versions and configs are not compared.
No node reports a working adapter in rdma/typo.
1 node: no problem, and no node differs from most of its kind.
`)
}

func TestWhatIsUnknownIsNeverShownAsHealthy(t *testing.T) {
	f := soundFleet(1)
	f.n(1).Slots = map[string]Slots{"rdma/ib": {All: 4, Healthy: 4}}
	f.n(1).silence(Gap{Cause: "it is silent"})
	f.Unknowns = []string{"a right is missing", "and another"}
	expectEqual(t, Compare(*f).Text(false), `POOL     NODES  SERVING  ADAPTERS
rdma/ib  1      1        unknown

KIND                NODES  ADAPTERS EACH
nodes with rdma/ib  1      unknown

cluster  unknown  a right is missing
cluster  unknown  and another
n1       unknown  it is silent

1 node: 0 with a problem, 0 with a difference, 1 unknown.
`)
}

func linkDownOn(numbers ...int) func(*Fleet) {
	return func(f *Fleet) {
		f.each(func(n testNode) {
			n.Problems = []report.Problem{fault("LinkDown", "mlx5_0", "down on "+n.Name)}
			n.Holders = []report.Holder{{Namespace: "ml", Pod: n.Name, Devices: []string{"mlx5_0"}}}
		}, numbers...)
	}
}

func TestOneFindingOnManyNodesIsOneLine(t *testing.T) {
	runCases(t, map[string]fleetCase{
		"the same words": {
			change: func(f *Fleet) { f.each(oldFirmware, 2, 4) },
			want:   []string{"2 nodes differs mlx5_0 has firmware 28.39; 8 adapters have firmware 28.43. Nodes: n2, n4"},
		},
		"other words on three nodes": {
			change: linkDownOn(1, 2, 3),
			want:   []string{"n1 LinkDown down on n1. Held by ml/n1", "n2 LinkDown down on n2. Held by ml/n2", "n3 LinkDown down on n3. Held by ml/n3"},
		},
		"other words on more": {
			nodes: 12, change: linkDownOn(),
			want: []string{"12 nodes LinkDown for example on n1: down on n1. Nodes: n1, n2, n3, n4, n5, n6, n7, n8, n9, n10 (and 2 more). " +
				"Held by ml/n1, ml/n2, ml/n3, ml/n4, ml/n5, ml/n6, ml/n7, ml/n8, ml/n9, ml/n10 (and 2 more)"},
		},
		"one cause with other details": {
			change: func(f *Fleet) {
				f.each(func(n testNode) { n.silence(Gap{Cause: "no answer", Detail: "from " + n.Name}) }, 1, 2, 3, 4)
			},
			want: []string{"4 nodes unknown for example on n1: no answer: from n1. Nodes: n1, n2, n3, n4"},
		},
	})
}

func TestTheWideTextFoldsNothing(t *testing.T) {
	f := soundFleet(12)
	f.each(oldFirmware, 1, 2, 3, 4, 5)
	for i := range 12 {
		f.n(1).Holders = append(f.n(1).Holders, report.Holder{Namespace: "ml", Pod: fmt.Sprint("pod", i), Devices: []string{"mlx5_0"}})
	}
	text := Compare(*f).Text(true)
	expectEqual(t, strings.Count(text, "has firmware 28.39"), 5)
	expectEqual(t, strings.Count(text, "ml/pod"), 12)
	expectEqual(t, strings.HasSuffix(text, "12 nodes: 0 with a problem, 5 with a difference, 0 unknown.\n"), true)
	expectEqual(t, []bool{Compare(*f).Has(Differs), Compare(*soundFleet(3)).Has(Differs)}, []bool{true, false})
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	const evil = "\x1b[2J\n\t\u009b\u202e"
	f := soundFleet(1)
	n := f.n(1)
	n.Name, n.Model, n.Pools[0].Resource = evil, evil, evil
	n.Pools = append(n.Pools, poolOf("idle"+evil, 0))
	n.Problems = []report.Problem{fault(evil, "", evil)}
	text := Compare(*f).Text(false)
	if strings.ContainsAny(text, "\x1b\t\u009b\u202e") || strings.Count(text, "\n") != 11 {
		t.Errorf("got %q", text)
	}
}

func TestTheOrderOfTheNodesChangesNothing(t *testing.T) {
	f := soundFleet(20)
	f.each(oldFirmware, 3, 11)
	f.each(func(n testNode) { n.Model = "R2" }, 15, 16, 17)
	f.each(func(n testNode) { n.port(0).Addresses = f.n(1).port(0).Addresses }, 9, 16)
	linkDownOn(2, 4, 6, 8)(f)
	want := Compare(*f)
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		random.Shuffle(len(f.Nodes), func(i, j int) { f.Nodes[i], f.Nodes[j] = f.Nodes[j], f.Nodes[i] })
		expectEqual(t, Compare(*f), want)
	}
}

func TestTextOfAClusterThatTellsNothing(t *testing.T) {
	expectEqual(t, Compare(Fleet{Unknowns: []string{"no right"}}).Text(false), "cluster  unknown  no right\n\nNo node could be examined.\n")
}
