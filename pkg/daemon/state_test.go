package daemon_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const stateFile = "/run/state/state.json"

func newWithState(t *testing.T, adapters int) *simnode.Daemon {
	t.Helper()
	t.Parallel()
	r := simnode.New(t, adapters)
	r.Options.StateDir = "/run/state"
	return r
}

// restart returns once the new instance has sent its list.
func restart(r *simnode.Daemon) {
	r.T.Helper()
	r.Stop()
	r.Await("the stream's end", func() bool { return !r.Kubelet.State("rdma/ib").Live })
	r.Start()
	r.Await("a new stream", func() bool { return r.Kubelet.State("rdma/ib").Live })
}

const withoutStorage = `"exclude": {"ifNames": "ib1"}, "deviceFiles": "uverbs"`

func TestLikelyMistakeIsRefusedAndStaysRefused(t *testing.T) {
	good := simnode.Entry("ib", 3, withoutStorage)
	for mistake, correct := range map[string]string{
		"exlude": "exclude", "ifName": "ifNames", "pciAdresses": "ifNames", "rdmaHcaMaxx": "rdmaHcaMax", `"ib", "vendors": "mlnx"}`: `"ib"}`,
	} {
		t.Run(correct, func(t *testing.T) {
			r := newWithState(t, 2)
			r.Configure(good)
			r.Start()
			r.AwaitReadiness("")
			r.Configure(strings.Replace(good, correct, mistake, 1))
			r.AwaitLog("keeping the last good config")
			r.AwaitReadiness("") // a bad edit makes no running instance unready

			restart(r)
			r.AwaitSlots("ib", 3, 3)
			r.AwaitGrant("mlx5_0 uverbs0")
			r.AwaitReadiness("config.json:1:")
			r.Configure(simnode.Entry("ib", 4, withoutStorage+`, "_comment": "fine"`))
			r.AwaitSlots("ib", 4, 4)
			r.AwaitReadiness("")
		})
	}
}

func TestFirstStartToleratesAMistakeButIsNotReadyWithAFault(t *testing.T) {
	r := newWithState(t, 1)
	r.Configure(simnode.Entry("ib", 3, `"exlude": {}`), simnode.Entry("faulty", 1, `"allocationMode": "perDevices"`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.AwaitReadiness("perDevices")
	r.Configure(simnode.Entry("ib", 4, `"exlude": {}`))
	r.AwaitSlots("ib", 4, 4)
	r.AwaitReadiness("")
}

func TestLostAdapterAndUsedUpGraceOutlastARestart(t *testing.T) {
	r := newWithState(t, 3)
	r.Configure(simnode.Entry("ib", 3, `"health": {"minActiveDevices": "all", "gracePeriodSeconds": 999}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Remove("mlx5_1")
	r.AwaitSlots("ib", 0, 3)
	r.ExpectLogged(`level=WARN msg="mlx5_1 (0000:14:00.0) is lost`, 1)
	restart(r)
	r.AwaitSlots("ib", 0, 3)
	r.HangUp()
	r.AwaitSlots("ib", 3, 3)

	r.Remove("mlx5_2")
	r.AwaitLog("mlx5_2 (0000:1b:00.0) is lost")
	r.AwaitSlots("ib", 0, 3)
	dead := fakehost.GPUNode(3)[2]
	dead.Ports[0].State = fakehost.Down
	r.Add(dead)
	r.AwaitLog("mlx5_2 joined")
	restart(r)
	r.AwaitSlots("ib", 0, 3)
}

func TestExclusionHoldsWhileItsNameIsMissing(t *testing.T) {
	r := newWithState(t, 3)
	r.Configure(simnode.Entry("ib", 3, withoutStorage))
	r.Start()
	r.AwaitGrant("mlx5_0,mlx5_2 uverbs0 uverbs2")
	r.MoveIntoPod("ib1")
	r.Remove("mlx5_2") // so that a later scan shows
	r.AwaitGrant("mlx5_0 uverbs0")
	restart(r)
	r.AwaitGrant("mlx5_0 uverbs0")
	r.Configure(simnode.Entry("ib", 3, `"deviceFiles": "uverbs"`))
	r.AwaitGrant("mlx5_0,mlx5_1 uverbs0 uverbs1")
}

func TestStateIsWrittenOnlyOnChangeAndDamageIsOneWarning(t *testing.T) {
	r := newWithState(t, 1)
	r.LogAll()
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	before, err := os.Stat(r.Path(stateFile))
	rig.Must(t, err)
	r.MakeFile("event")
	r.Await("two more scans", func() bool { return r.Log.Count("msg=scanned") >= 3 })
	if after, err := os.Stat(r.Path(stateFile)); err != nil || !os.SameFile(before, after) {
		t.Error("unchanged state was written again", err)
	}

	good, err := os.ReadFile(r.Path(stateFile))
	rig.Must(t, err)
	for i, damaged := range []string{"", string(good[:40]), strings.Replace(string(good), "mlx5_0", "mlx5_9", 1), strings.Replace(string(good), `"version":1`, `"version":2`, 1)} {
		r.Stop()
		r.Write(stateFile, damaged)
		restart(r)
		r.AwaitSlots("ib", 3, 3)
		r.ExpectLogged("cannot read the saved state", i+1)
	}
}

func TestFlapsAndKeysOutlastARestart(t *testing.T) {
	r := newWithState(t, 0)
	// Two devices on one function: the second has a key of its own only while the first is known.
	r.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0"}, fakehost.Adapter{Name: "mlx5_1", PCI: "0000:3b:00.0"})
	r.Configure(simnode.Entry("ib", 1, `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}`), simnode.Entry("steady", 1, `"health": {"maxFlaps": 0}`))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	second := r.Kubelet.State("rdma/ib").Healthy()[1]
	r.Remove("mlx5_0")
	r.SetState("mlx5_1", 1, fakehost.Down)
	r.AwaitSlots("ib", 0, 2)
	r.SetState("mlx5_1", 1, fakehost.Active)
	r.AwaitSlots("ib", 1, 2)

	restart(r)
	r.AwaitSlots("steady", 0, 1)
	if healthy := r.Kubelet.State("rdma/ib").Healthy(); !slices.Equal(healthy, []string{second}) {
		t.Errorf("the slot %s has become %v", second, healthy)
	}
}

func TestHangupBeforeTheFirstScanIsNotLost(t *testing.T) {
	r := newWithState(t, 2)
	r.Configure(simnode.Entry("ib", 3, `"health": {"minActiveDevices": "all"}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Remove("mlx5_1")
	r.AwaitLog("is lost")
	r.Stop()
	release := r.Hang(r.Dir("mlx5_0") + "/ports/1/state")
	defer release()
	r.Start()
	r.HangUp()
	release()
	r.AwaitSlots("ib", 3, 3)
}
