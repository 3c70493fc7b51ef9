package kubectl

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubeapi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestASoundFabricPasses(t *testing.T) {
	f := newFabricFixture(t, 4)
	r := f.test().expect(0)
	expectEqual(t, r.stderr, "Sending traffic between 4 nodes for about 21s, once their pods run in the namespace default. Each bad port adds retests.\n")
	expectEqual(t, r.stdout, `RAIL  POOL     ADAPTER  PASSED  MEDIAN    LOWEST
0     rdma/ib  mlx5_0   4 of 4  390 Gb/s  390 Gb/s
1     rdma/ib  mlx5_1   4 of 4  390 Gb/s  390 Gb/s

Not tested: each link between switches, GPUDirect, and rdma_cm. To send between rails too, add --across-rails.
4 nodes: 4 passed.
`)
}

func TestABadPortIsNamedWithItsCounters(t *testing.T) {
	f := newFabricFixture(t, 4)
	f.fabric.Faults[portOf("n1", "mlx5_1")] = fabric.Slow
	f.test("-o", "wide").expect(1, "slow rail 1 n1 mlx5_1 it sends and receives at most 234 Gb/s", "Counters: symbol_error +1 on n1",
		"n1 slow 390 234 slow\n", "4 nodes: 3 passed, 1 slow.")
}

func TestTheJSONHasEachTransfer(t *testing.T) {
	f := newFabricFixture(t, 3)
	var result fabrictest.Result
	rig.Must(t, json.Unmarshal([]byte(f.test("-o", "json").expect(0).stdout), &result))
	if result.Version != 1 || len(result.Transfers) != 6 || result.Transfers[0].Gbps != fabric.FullGbps {
		t.Errorf("got %+v", result)
	}
}

func TestTheFlagsReachThePods(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.test("--tclass", "0", "--duration", "9s", "--timeout", "31s", "--parallel", "1", "--min-gbps", "391").expect(1, "--min-gbps is 391")
	transfers := slices.DeleteFunc(f.requests, func(r fabrictest.Request) bool { return len(r.Tasks) == 0 })
	for _, r := range transfers {
		if len(r.Tasks) != 1 || r.TrafficClass == nil || *r.TrafficClass != 0 || r.Duration != 9*time.Second || r.Patience != 31*time.Second {
			t.Fatalf("a pod gets %+v", r)
		}
	}

	f.requests = nil
	f.test().expect(0)
	if i := slices.IndexFunc(f.requests, func(r fabrictest.Request) bool { return r.TrafficClass != nil }); i >= 0 || len(transfers) == 0 {
		t.Error("the test overrides the pool's traffic class, or has made no transfer")
	}
}

func TestWrongFlagsOfTestCreateNothing(t *testing.T) {
	f := newFabricFixture(t, 2)
	for args, want := range map[string]string{
		"":                               "name a pool with --pool",
		"n1":                             "test takes no argument",
		"--pool ib=0":                    `--pool has "ib=0"`,
		"--pool ib=x":                    `--pool has "ib=x"`,
		"--pool ib,":                     `--pool has ""`,
		"--pool rdma/ibb":                `no node offers "rdma/ibb": did you mean rdma/ib?`,
		"--pool ib --duration 1500ms":    "--duration must be whole seconds",
		"--pool ib --duration 0s":        "--duration must be whole seconds",
		"--pool ib --duration 11m":       "--duration must be whole seconds",
		"--pool ib --parallel 0":         "--parallel must be at least 1",
		"--pool ib --min-gbps NaN":       "--min-gbps must be",
		"--pool ib --min-gbps -1":        "--min-gbps must be",
		"--pool ib --tclass 256":         "--tclass must be from 0 to 255",
		"--pool ib --tclass -1":          "--tclass must be from 0 to 255",
		"--pool ib --start-timeout 0":    "--start-timeout must be above 0",
		"--pool ib --image=":             "--image must name an image",
		"--pool ib --annotation network": "write KEY=VALUE",
		"--pool ib --node n9":            `there is no node "n9"`,
		"--pool ib --node n2 -l kubernetes.io/hostname=n1": `no node "n2" matches`,
	} {
		f.run(append([]string{"test"}, strings.Fields(args)...)...).expect(2, "error: ", want)
	}
	f.expectPodsOn()
}

func TestAnImageOfAnotherVersionIsNamed(t *testing.T) {
	f := newFabricFixture(t, 2)
	f.onStep = func(string, string) (kubeapi.Output, bool) {
		return kubeapi.Output{Stderr: "this image speaks version 2", ExitCode: 1}, true
	}
	f.test().expect(2, "untested - n1, n2 its pod cannot be asked: this image speaks version 2")
}

func TestUnderTheOriginalTheTestRunsWithoutCounters(t *testing.T) {
	f := newFabricFixture(t, 2)
	for _, pod := range []string{"plugin-n1", "plugin-n2"} {
		f.answer(pod, kubeapi.Output{Stderr: "flag provided but not defined: -log-format", ExitCode: 2})
	}
	f.test().expect(0, "2 nodes: 2 passed.", "Error counters were not read on 2 nodes: it runs Mellanox's plugin").expectNo("NAME=N")
}

func TestAPluginThatCannotReadCountersIsNamed(t *testing.T) {
	f := newFabricFixture(t, 3)
	f.reports["plugin-n1"].Version = 0
	f.outputs["plugin-n2"] = func([]string) kubeapi.Output { return kubeapi.Output{Stdout: jsonOf(soundReport())} }
	f.test().expect(0, "not read on 1 node: its plugin is of an earlier release.", "not read on 1 node: the plugin's answer cannot be read.")
}
