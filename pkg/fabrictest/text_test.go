package fabrictest_test

import (
	"encoding/json"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestTheTextHasTheRailsTheGridAndTheFindings(t *testing.T) {
	f := newFixture(t, 4, 3, rdma.Ethernet)
	f.Break(port(1, 0), fabric.CannotSend)
	f.Break(port(2, 1), fabric.SendsSlowly)
	for i := range f.Nodes {
		spare := &f.Nodes[i].Ports[2]
		spare.Number, spare.State, spare.Unusable, spare.Subnet = 2, rdma.Down, "it is DOWN", netip.Prefix{}
		spare.History = fabrictest.NeverLinked
	}
	f.Nodes = append(f.Nodes, fabrictest.Node{Name: "gpu-\x1b", Untested: "it is busy"})
	const want = `RAIL  POOL      ADAPTER                PASSED               MEDIAN    LOWEST
0     rdma/all  mlx5_0 in 10.0.0.0/16  3 of 4               390 Gb/s  390 Gb/s
1     rdma/all  mlx5_1 in 10.1.0.0/16  3 of 4               390 Gb/s  234 Gb/s
2     rdma/all  mlx5_2                 no link on any node  -         -

NODE   VERDICT   RAIL 0  RAIL 1    RAIL 2
gpu-` + "\ufffd" + `  untested  -       -         -
gpu-0  passed    390     390       spare
gpu-1  failed    failed  390       spare
gpu-2  slow      390     234 slow  spare
gpu-3  passed    390     390       spare

failed    rail 0  gpu-1 mlx5_0  it sends no data in 3 transfers (the writes get no answer). Its partners are good: gpu-0, gpu-2, gpu-3. Check its adapter, its cable and its switch port
slow      rail 1  gpu-2 mlx5_1  it sends at most 234 Gb/s in 5 transfers (the rail's median is 390 Gb/s; the MTU was 4096). Its partners are good: gpu-0, gpu-1, gpu-3. Check its adapter, its cable and its switch port
untested  -       gpu-` + "\ufffd" + `         it is busy

Not tested: each link between switches, GPUDirect, and rdma_cm. To send between rails too, add --across-rails.
5 nodes: 2 passed, 1 failed, 1 slow, 1 untested.
`
	if got := f.run().result.Text(true); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTheManualShowsTheRealText(t *testing.T) {
	f := newFixture(t, 16, 2, rdma.InfiniBand)
	for _, node := range f.Nodes {
		for i := range node.Ports {
			node.Ports[i].Pool = "rdma/ib"
		}
	}
	f.Break(port(5, 0), fabric.Dead)
	want := f.run().result.Text(false)
	for _, page := range []string{"README.md", "docs/accept.md"} {
		text, err := os.ReadFile("../../" + page)
		rig.Must(t, err)
		if !strings.Contains(string(text), "\n"+want+"```") {
			t.Errorf("%s should show:\n%s", page, want)
		}
	}
}

func TestOnlyTheWideTextListsAllPorts(t *testing.T) {
	f := newFixture(t, 12, 1, rdma.InfiniBand)
	for i := range f.Nodes {
		f.Nodes[i].Ports[0].Number, f.Nodes[i].Ports[0].Unusable = 2, "it has no GID"
	}
	short, wide := f.run().result.Text(false), f.result.Text(true)
	if !strings.Contains(short, "gpu-9 mlx5_0 port 2 (and 2 more)\n") || strings.Contains(short, "--across-rails") || !strings.Contains(wide, "gpu-11 mlx5_0 port 2\n") {
		t.Errorf("got:\n%s\n%s", short, wide)
	}
}

func TestTheJSONOfAResultHasNoNull(t *testing.T) {
	f := newFixture(t, 2, 1, rdma.InfiniBand)
	f.measure = func(fabrictest.Subject, fabrictest.Subject) (fabrictest.Measurement, bool) { return congested, true }
	f.Nodes = append(f.Nodes, fabrictest.Node{Name: "busy", Untested: "it is busy"})
	for _, result := range []fabrictest.Result{f.run().result, fabrictest.New(nil, f.options).Result(nil)} {
		if text, err := json.Marshal(result); err != nil || strings.Contains(string(text), "null") {
			t.Errorf("got %s and %v", text, err)
		}
	}
}
