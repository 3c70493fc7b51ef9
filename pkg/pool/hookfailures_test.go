package pool

import (
	"maps"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// These are the tasks of the keys memlock and withNetwork, for mlx5_0.
var (
	memlockHook = grant.Hook{Resource: "rdma/ib", Memlock: 1024}
	railHook    = grant.Hook{Resource: "rdma/ib", Port: 1, Key: "k0", Network: rdma.Network{
		Host: netip.MustParsePrefix("192.168.20.0/24"), Pod: netip.MustParsePrefix("10.20.0.0/16"),
	}}
)

// record lets a second pass, and then changes the result of one task.
func (n *testNode) record(hook grant.Hook, change func(grant.HookResult) grant.HookResult) *testNode {
	n.now = n.now.Add(time.Second)
	results := grant.HookResults{}
	maps.Copy(results, n.in.HookResults)
	results[hook.Name()] = change(results[hook.Name()])
	n.in.HookResults = results
	return n.build()
}

func (n *testNode) hookWorks(hook grant.Hook) *testNode {
	return n.record(hook, func(r grant.HookResult) grant.HookResult { return r.AfterSuccess(n.now) })
}

func (n *testNode) hookFails(hook grant.Hook, cause grant.HookCause) *testNode {
	return n.record(hook, func(r grant.HookResult) grant.HookResult {
		return r.AfterFailure(cause, grant.HookFailure{At: n.now, Fact: "the fact", Fix: "the fix"})
	})
}

// newHookNode has two rails in one perDevice pool, with one slot each.
func newHookNode(t *testing.T) *testNode {
	t.Helper()
	host := hostWith(active("mlx5_0", addressed("192.168.20.7/24")), active("mlx5_1", addressed("192.168.20.8/24")))
	return newNode(t, `"rdmaHcaMax": 1, `+perDevice+memlock+withNetwork).settle(host)
}

func (n *testNode) healthySlots() []string { return slotsOf(n.pool()).healthy }

func TestWhatFollowsFromEachFailureOfTheHook(t *testing.T) {
	both := []string{"k0-0", "k1-0"}
	type row struct {
		// wantAfterSuccess is the blame if the same task has worked before.
		want, wantAfterSuccess blames
		wantSlots              []string
	}
	onlyCounted := row{wantSlots: both}
	reported := row{want: ofConfig(HookFailed), wantAfterSuccess: ofConfig(HookFailed), wantSlots: both}
	table := map[grant.HookCause]row{
		grant.LimitRefused: {want: ofConfig(HookFailed), wantAfterSuccess: ofNode(HookFailed)},
		grant.NoIPVLAN:     {want: ofConfig(HookFailed), wantAfterSuccess: ofNode(HookFailed), wantSlots: both[1:]},
		grant.GIDsOfHost:   {want: ofConfig(HookFailed), wantAfterSuccess: ofNode(HookFailed), wantSlots: both[1:]},

		grant.ParentBusy: reported, grant.WrongMode: reported, grant.SubnetInUse: reported,
		grant.NoAddress: reported, grant.NoGID: reported, grant.KernelRefused: reported, grant.LimitOverridden: reported,

		grant.BadCall: onlyCounted, grant.Sandboxed: onlyCounted, grant.NoParent: onlyCounted, grant.NoCarrier: onlyCounted,
	}
	expect(t, "the causes", slices.Sorted(maps.Keys(table)), slices.Sorted(slices.Values(grant.HookCauses())))
	for cause, c := range table {
		t.Run(string(cause), func(t *testing.T) {
			hook := railHook
			if cause == grant.LimitRefused {
				hook = memlockHook
			}
			n := newHookNode(t).hookFails(hook, cause).expect("at first", c.want)
			expect(t, "the healthy slots", n.healthySlots(), c.wantSlots)
			n.hookWorks(hook).expect("after a success", nobody)
			expect(t, "the healthy slots after a success", n.healthySlots(), both)

			n.hookFails(hook, cause).hookFails(hook, grant.BadCall).expect("when it fails again", c.wantAfterSuccess)
			n.restart().build().wait(10*time.Minute-2*time.Second).expect("just before 10 minutes", c.wantAfterSuccess)
			n.wait(time.Second).expect("after 10 minutes", nobody)
			expect(t, "the healthy slots after 10 minutes", n.healthySlots(), both)
		})
	}
}

func TestAFailureOfTheHookKeepsItsFactAndItsFix(t *testing.T) {
	p := newHookNode(t).hookFails(railHook, grant.GIDsOfHost).pool()
	expect(t, "the verdict", p.Verdicts[0].Reason,
		"withheld, since the hook has stopped a container: the fact: the fix. Pods are tried again after 10 minutes, or after SIGHUP")
	expect(t, "the CDI names for running pods", len(p.Definitions()), 3)
	p = newHookNode(t).hookFails(railHook, grant.NoAddress).pool()
	expect(t, "the warnings", p.Warnings, []string{"the hook has stopped a container: the fact: the fix"})
}

func TestAnEditOfMemlockCannotBlameTheNode(t *testing.T) {
	n := newHookNode(t).hookWorks(memlockHook).edit(`"memlock": "2Ki"`)
	n.hookFails(grant.Hook{Resource: "rdma/ib", Memlock: 2048}, grant.LimitRefused).expect("after the edit", ofConfig(HookFailed))
	n.edit(memlock).expect("after the undo", nobody)
}

func TestWhatEndsAFailureOfTheHookEarly(t *testing.T) {
	broken := func() *testNode {
		return newHookNode(t).hookWorks(memlockHook).hookFails(memlockHook, grant.LimitRefused)
	}
	n := broken().sighup().expect("after SIGHUP", nobody)
	n.reboot().build().wait(time.Hour).hookFails(memlockHook, grant.LimitRefused).expect("when it fails again", ofConfig(HookFailed))

	n = broken().reboot().build().expect("after a reboot", nobody)
	n.hookFails(memlockHook, grant.LimitRefused).expect("when it fails just after the reboot", nobody)
	n.wait(returnTime).expect("once the node has had time to come back", ofNode(HookFailed))

	n = broken()
	n.now = n.now.Add(-time.Minute)
	n.build().expect("after the clock has stepped back", nobody)
}
