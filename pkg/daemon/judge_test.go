package daemon_test

import (
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestAnEditThatNeedsAnotherFlagIsRefused(t *testing.T) {
	const (
		memlock  = `"memlock": "1Gi"`
		networks = `"networks": {"hostSubnet": "192.168.0.0/24", "podSubnet": "10.0.0.0/16"}`
		onlyDRA  = `"apis": "dra"`
	)
	plain := simnode.Entry("ib", 3, "")
	ib := func(more string) string { return simnode.Entry("ib", 3, more) }
	added := func(more string) string { return plain + "," + simnode.Entry("new", 3, more) }
	noHook, noDRA := daemon.Unsupported{Hook: true}, daemon.Unsupported{DRA: true}
	for name, c := range map[string]struct {
		lacks                  daemon.Unsupported
		before, after, refusal string
	}{
		"a first memlock":              {lacks: noHook, before: plain, after: ib(memlock), refusal: "--hook-dir"},
		"a new pool with networks":     {lacks: noHook, before: plain, after: added(networks), refusal: "rdma/new has memlock or networks"},
		"memlock with the flag":        {lacks: noDRA, before: plain, after: ib(memlock)},
		"memlock that was there":       {lacks: noHook, before: ib(memlock), after: ib(`"memlock": "2Gi"`)},
		"memlock on a new node":        {lacks: noHook, after: ib(memlock)},
		"a move to DRA":                {lacks: noDRA, before: plain, after: ib(onlyDRA), refusal: "only for DRA"},
		"a move to DRA, which it has":  {lacks: noHook, before: plain, after: ib(onlyDRA)},
		"DRA beside the device plugin": {lacks: noDRA, before: plain, after: ib(`"apis": ["dra", "devicePlugin"]`)},
		"a new pool for DRA":           {lacks: noDRA, before: plain, after: added(onlyDRA)},
	} {
		var status config.Status
		if c.before != "" {
			status.InForce = config.ParseVersion("c.json", []byte(simnode.Pools(c.before)))
		}
		next := daemon.Judge{Unsupported: c.lacks}.After(status, config.ParseVersion("c.json", []byte(simnode.Pools(c.after))))
		want := c.after
		if c.refusal != "" {
			want = c.before
		}
		if string(next.InForce.Data) != simnode.Pools(want) || !strings.Contains(strings.Join(next.Refusals, ""), c.refusal) {
			t.Errorf("%s: %s is in force, with the refusals %q", name, next.InForce.Data, next.Refusals)
		}
	}
}

func TestAFirstMemlockLeavesTheSlotsAndTheNodeHealthyWithoutAHookFolder(t *testing.T) {
	r := newWithState(t, 1)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	awaitReport(r, "True")
	r.Configure(simnode.Entry("ib", 4, `"memlock": "64Gi"`))
	awaitReport(r, "False ConfigRefused", "ConfigRefused")
	if healthy := r.API.Condition(report.Healthy); !strings.HasPrefix(healthy, "True") {
		t.Error("RDMAHealthy is", healthy)
	}
	restart(r)
	r.AwaitReadiness("which need --hook-dir")
	r.AwaitSlots("ib", 3, 3)
}

func TestOnANewNodeAPoolThatLacksTheHookFolderIsAFaultOfTheConfig(t *testing.T) {
	r := newWithState(t, 1)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 3, `"memlock": "64Gi"`))
	r.Start()
	r.AwaitSlots("ib", 0, 3)
	awaitReport(r, "False PoolRefused", "PoolRefused")
	r.Await("a healthy node", func() bool { return strings.HasPrefix(r.API.Condition(report.Healthy), "True") })
}
