package daemon_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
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

// awaitKept waits until that many configs would outlive a reboot.
func awaitKept(r *simnode.Daemon, n int) (files []string) {
	r.T.Helper()
	r.Await(fmt.Sprint(n, " kept configs"), func() bool {
		files, _ = filepath.Glob(r.Kubelet.PluginDir() + "/.k8s-rdma-shared-dp/*/*/kept.json")
		return len(files) == n
	})
	return files
}

const withoutStorage = `"exclude": {"ifNames": "ib1"}, "deviceFiles": "uverbs"`

func TestTypoIsRefusedAndStaysRefusedAfterAReboot(t *testing.T) {
	good := simnode.Entry("ib", 3, withoutStorage)
	for mistake, correct := range map[string]string{
		"exlude": "exclude", "ifName": "ifNames", "pciAdresses": "ifNames", "rdmaHcaMaxx": "rdmaHcaMax", `"resourcePrefix": "Rdma", "resourceName"`: `"resourceName"`,
		`"ib", "vendors": "mlnx"}`: `"ib"}`,
	} {
		t.Run(correct, func(t *testing.T) {
			r := newWithState(t, 2)
			r.Configure(good)
			r.Start()
			r.AwaitReadiness("")
			r.Configure(strings.Replace(good, correct, mistake, 1))
			r.AwaitLog("keeping the last good config")
			r.AwaitReadiness("") // a bad edit makes no running instance unready

			awaitKept(r, 1)
			r.Stop()
			r.Delete("/run")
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

func TestFirstStartSkipsAFaultyPoolAndIsNotReady(t *testing.T) {
	r := newWithState(t, 1)
	r.Write(r.ConfigFile, "{")
	r.Start()
	r.AwaitReadiness("no pool is offered")
	r.Configure(simnode.Entry("ib", 3, ""), simnode.Entry("faulty", 1, `"exlude": {}`))
	r.AwaitSlots("ib", 3, 3)
	r.AwaitReadiness("exlude")
	if r.Kubelet.State("rdma/faulty").Streams > 0 {
		t.Error("the faulty pool is offered")
	}
	r.Configure(simnode.Entry("ib", 4, ""))
	r.AwaitSlots("ib", 4, 4)
	r.AwaitReadiness("")
}

func TestWithNoProbeASoundPoolIsServedBesideAFaultyOne(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ProbeSocket = ""
	r.Configure(simnode.Entry("faulty", 1, `"exlude": {}`), simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
}

func TestWithNoProbeAndNoPoolLeftTheStartEndsUnlessAGoodConfigIsKnown(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ProbeSocket = ""
	faulty := []string{simnode.Entry("ib", 3, `"exlude": {}`)}
	r.Configure(faulty...)
	if err := daemon.Run(t.Context(), r.Options); err == nil || r.Kubelet.State("rdma/ib").Streams > 0 {
		t.Fatal("it has started:", err)
	}
	r.Configure(simnode.Entry("ib", 2, ""))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	r.Stop()
	r.Configure(faulty...)
	restart(r)
	r.AwaitSlots("ib", 2, 2)
}

func TestWithNoStateFolderALostAdapterIsRememberedUntilAReboot(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Configure(simnode.Entry("ib", 3, `"health": {"minActiveDevices": "all"}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Remove("mlx5_1")
	r.AwaitLog("is lost")
	restart(r)
	r.AwaitSlots("ib", 0, 3)

	path := filepath.Join(filepath.Dir(awaitKept(r, 1)[0]), "state.json")
	r.Stop()
	editState(t, path, []byte(`"bootID":"`), []byte(`"bootID":"earlier`))
	r.Write(r.ConfigFile, "{")
	restart(r)
	r.AwaitLog("the card 0000:14:00.0 (15b3:1021) is on the PCI bus") // and no longer "lost"
	r.ExpectLogged("cannot read the saved state", 0)
}

func TestTwoInstallationsWithTheSameFlagsKeepTheirOwnConfigs(t *testing.T) {
	t.Parallel()
	first := simnode.New(t, 1)
	second := first.NewDaemon()
	first.Configure(simnode.Entry("ib", 3, ""))
	first.Start()
	before := awaitKept(first, 1)
	first.Configure(simnode.Entry("ib", 3, ""), simnode.Entry("more", 1, ""))
	first.Await("the new folder alone", func() bool { return awaitKept(first, 1)[0] != before[0] })
	second.Write(second.ConfigFile, "{")
	second.Start()
	second.AwaitReadiness("no pool is offered")
	second.Configure(simnode.Entry("other", 5, ""))
	awaitKept(second, 2)

	first.Stop()
	first.Configure(simnode.Entry("ib", 9, `"exlude": {}`))
	restart(first)
	first.AwaitSlots("ib", 3, 3)
	first.AwaitSlots("more", 1, 1)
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

func TestTheCounterOfLinkDownsIsReadOnlyForMaxFlaps(t *testing.T) {
	r := newWithState(t, 2)
	count := func(n string) {
		r.Write(r.Dir("mlx5_0")+"/ports/1/counters/link_downed", n)
	}
	count("40")
	r.Write(r.Dir("mlx5_1")+"/ports/1/counters/link_downed", "0")
	defer r.Hang(r.Dir("mlx5_1") + "/ports/1/counters/link_downed")() // a read would make the adapter not answer
	r.Configure(`{"resourceName": "ib", "rdmaHcaMax": 1, "devices": "ib0", "health": {"maxFlaps": 2}}`, `{"resourceName": "b", "rdmaHcaMax": 1, "devices": "ib1"}`)
	r.Start()
	r.Await("the first count", func() bool {
		state, _ := os.ReadFile(r.Path(stateFile))
		return bytes.Contains(state, []byte(`"downs":40`))
	})
	r.AwaitSlots("ib", 1, 1)
	count("43")
	r.AwaitSlots("ib", 0, 1)
	r.ExpectLogged("mlx5_1 does not answer", 0)
}

func TestAFailedWriteLeavesNoOlderConfig(t *testing.T) {
	r := newWithState(t, 1)
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	// Nothing can be made in a folder whose path is this long, and a file that is there can still be removed.
	r.Stop()
	long := "/run/long"
	for room := unix.PathMax - len(r.Path(long+"/state.json")) - 2; room > 0; room -= min(room, 200) {
		long += "/" + strings.Repeat("d", min(room, 200)-1)
	}
	r.Mkdir(filepath.Dir(long))
	rig.Must(t, os.Rename(r.Path("/run/state"), r.Path(long)))
	r.Options.StateDir = long
	r.Configure(simnode.Entry("ib", 2, ""))
	restart(r)
	r.AwaitLog("cannot save the state")
	awaitKept(r, 2)

	r.Write(r.ConfigFile, "{")
	restart(r)
	r.AwaitSlots("ib", 2, 2)
}
