package daemon_test

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestAConfigThatWasInForceIsServedWhateverItsFaults(t *testing.T) {
	r := newWithState(t, 1)
	r.Options.ProbeSocket = "" // so that a start with no pool would fail
	sound, faulty := simnode.Pools(simnode.Entry("ib", 3, "")), simnode.Pools(simnode.Entry("ib", 3, `"exlude": {}`))
	r.Write(r.ConfigFile, sound)
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Stop()
	encoded := func(text string) []byte { return []byte(base64.StdEncoding.EncodeToString([]byte(text + "\n"))) }
	editState(t, r.Path(stateFile), encoded(sound), encoded(faulty))
	r.Write(r.ConfigFile, faulty)
	restart(r)
	r.AwaitSlots("ib", 3, 3)
	r.AwaitLog("keeping the last good config")

	r.Await("the kept config", func() bool {
		kept, _ := os.ReadFile(awaitKept(r, 1)[0])
		return bytes.Contains(kept, encoded(faulty))
	})
	r.Stop()
	r.Delete("/run")
	restart(r)
	r.AwaitSlots("ib", 3, 3)
	r.Configure(simnode.Entry("ib", 4, ""))
	r.AwaitSlots("ib", 4, 4)
}

func TestAPoolThatWasSkippedStaysClosedAfterARestart(t *testing.T) {
	r := newWithState(t, 1)
	r.Options.Config.Optional = true
	r.Delete(filepath.Dir(r.ConfigFile))
	r.Start()
	r.AwaitSlots("ib", 1000, 1000) // of the embedded default, whose selectors the faulty pool has too
	r.Configure(`{"resourceName": "ib", "rdmaHcaMax": 1, "selectors": {"linkTypes": "ib", "kinds": ["pf", "software"]}, "exlude": {"ifNames": "ib0"}}`,
		simnode.Entry("sound", 2, ""))
	r.AwaitSlots("sound", 2, 2)
	r.Stop()
	r.Start()
	r.AwaitReadiness("rdma/ib: its entry in the config has a fault")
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

func TestAnAdapterThatDidNotComeBackFromARebootIsMissed(t *testing.T) {
	r := newWithState(t, 2)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 3, `"health": {"minActiveDevices": "all"}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	awaitKept(r, 1)
	r.Stop()
	r.Remove("mlx5_1")
	r.Delete("/sys/bus/pci/devices/0000:14:00.0")
	r.Delete("/run")
	restart(r)
	r.AwaitSlots("ib", 0, 3)
	r.AwaitLog("rdma/ib lacks 1 of the adapters that it had before the reboot")
	r.HangUp()
	r.AwaitSlots("ib", 3, 3)
}

func TestAnInterfaceThatWasRenamedIsNoLongerExcluded(t *testing.T) {
	r := newWithState(t, 2)
	r.Configure(simnode.Entry("ib", 3, withoutStorage))
	r.Start()
	r.AwaitGrant("mlx5_0 uverbs0")
	dir := r.NetdevDir("ib1")
	rig.Must(t, os.Rename(r.Path(dir), r.Path(filepath.Dir(dir)+"/ibp20s0")))
	r.MakeFile("event")
	r.AwaitGrant("mlx5_0,mlx5_1 uverbs0 uverbs1")
}
