package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

const stateFile = "/run/state/state.json"

func newRigWithState(t *testing.T, adapters int) *rig {
	t.Helper()
	t.Parallel()
	r := newRig(t, adapters)
	r.options.StateDir = "/run/state"
	r.options.ProbeSocket = r.Path("p")
	return r
}

// restart returns once the new instance has sent its list.
func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.await("the stream's end", func() bool { return !r.kubelet.State("rdma/ib").Live })
	r.start()
	r.await("a new stream", func() bool { return r.kubelet.State("rdma/ib").Live })
}

const withoutStorage = `"exclude": {"ifNames": "ib1"}, "deviceFiles": "uverbs"`

func TestLikelyMistakeIsRefusedAndStaysRefused(t *testing.T) {
	good := entry("ib", 3, withoutStorage)
	for mistake, correct := range map[string]string{
		"exlude": "exclude", "ifName": "ifNames", "pciAdresses": "ifNames", "rdmaHcaMaxx": "rdmaHcaMax", `"ib", "vendors": "mlnx"}`: `"ib"}`,
	} {
		t.Run(correct, func(t *testing.T) {
			r := newRigWithState(t, 2)
			r.configure(good)
			r.start()
			r.awaitReadiness("")
			r.configure(strings.Replace(good, correct, mistake, 1))
			r.awaitLog("keeping the last good config")
			r.awaitReadiness("") // a bad edit makes no running instance unready

			r.restart()
			r.awaitSlots("ib", 3, 3)
			r.awaitGrant("mlx5_0 uverbs0")
			r.awaitReadiness("config.json:1:")
			r.configure(entry("ib", 4, withoutStorage+`, "_comment": "fine"`))
			r.awaitSlots("ib", 4, 4)
			r.awaitReadiness("")
		})
	}
}

func TestFirstStartToleratesAMistakeButIsNotReadyWithAFault(t *testing.T) {
	r := newRigWithState(t, 1)
	r.configure(entry("ib", 3, `"exlude": {}`), entry("faulty", 1, `"allocationMode": "perDevices"`))
	r.start()
	r.awaitSlots("ib", 3, 3)
	r.awaitReadiness("perDevices")
	r.configure(entry("ib", 4, `"exlude": {}`))
	r.awaitSlots("ib", 4, 4)
	r.awaitReadiness("")
}

func TestLostAdapterAndUsedUpGraceOutlastARestart(t *testing.T) {
	r := newRigWithState(t, 3)
	r.configure(entry("ib", 3, `"health": {"minActiveDevices": "all", "gracePeriodSeconds": 999}`))
	r.start()
	r.awaitSlots("ib", 3, 3)
	r.Remove("mlx5_1")
	r.awaitSlots("ib", 0, 3)
	r.expectLogged(`level=WARN msg="mlx5_1 (0000:14:00.0) is lost`, 1)
	r.restart()
	r.awaitSlots("ib", 0, 3)
	r.hangups <- syscall.SIGHUP
	r.awaitSlots("ib", 3, 3)

	r.Remove("mlx5_2")
	r.awaitLog("mlx5_2 (0000:1b:00.0) is lost")
	r.awaitSlots("ib", 0, 3)
	dead := fakehost.GPUNode(3)[2]
	dead.Ports[0].State = fakehost.Down
	r.Add(dead)
	r.awaitLog("mlx5_2 joined")
	r.restart()
	r.awaitSlots("ib", 0, 3)
}

func TestExclusionHoldsWhileItsNameIsMissing(t *testing.T) {
	r := newRigWithState(t, 3)
	r.configure(entry("ib", 3, withoutStorage))
	r.start()
	r.awaitGrant("mlx5_0,mlx5_2 uverbs0 uverbs2")
	r.MoveIntoPod("ib1")
	r.Remove("mlx5_2") // so that a later scan shows
	r.awaitGrant("mlx5_0 uverbs0")
	r.restart()
	r.awaitGrant("mlx5_0 uverbs0")
	r.configure(entry("ib", 3, `"deviceFiles": "uverbs"`))
	r.awaitGrant("mlx5_0,mlx5_1 uverbs0 uverbs1")
}

func TestStateIsWrittenOnlyOnChangeAndDamageIsOneWarning(t *testing.T) {
	r := newRigWithState(t, 1)
	r.logAll()
	r.configure(entry("ib", 3, ""))
	r.start()
	r.awaitSlots("ib", 3, 3)
	before, err := os.Stat(r.Path(stateFile))
	must(t, err)
	r.MakeFile("event")
	r.await("two more scans", func() bool { return r.log.Count("msg=scanned") >= 3 })
	if after, err := os.Stat(r.Path(stateFile)); err != nil || !os.SameFile(before, after) {
		t.Error("unchanged state was written again", err)
	}

	good, err := os.ReadFile(r.Path(stateFile))
	must(t, err)
	for i, damaged := range []string{"", string(good[:40]), strings.Replace(string(good), "mlx5_0", "mlx5_9", 1), strings.Replace(string(good), `"version":1`, `"version":2`, 1)} {
		r.stop()
		r.Write(stateFile, damaged)
		r.restart()
		r.awaitSlots("ib", 3, 3)
		r.expectLogged("cannot read the saved state", i+1)
	}
}

func TestNewInstanceThatCannotServeLeavesTheOldOneAlone(t *testing.T) {
	for complaint, spoiled := range map[string]string{"scan for RDMA devices": "/sys/class/infiniband", "CDI spec": "/var/run/cdi"} {
		t.Run(complaint, func(t *testing.T) {
			old := newRigWithState(t, 1)
			old.configure(entry("ib", 3, ""))
			old.start()
			old.awaitSlots("ib", 3, 3)
			saved, _ := os.Stat(old.Path(stateFile))

			// The new pod shares kubelet's folders and the state, and has its own view of the rest.
			r := newRig(t, 1)
			r.kubelet = old.kubelet
			for _, shared := range []string{"/var/lib/kubelet", "/run"} {
				r.Delete(shared)
				must(t, os.Symlink(old.Path(shared), r.Path(shared)))
			}
			r.options.StateDir, r.options.ProbeSocket, r.options.UseCDI = "/run/state", r.Path("p"), true
			r.Delete(spoiled)
			r.Write(spoiled, "not a folder")
			r.configure(entry("ib", 4, ""))
			r.start()
			r.awaitReadiness(complaint)
			r.configure(entry("ib", 5, "")) // time passes
			r.awaitLog("reloaded the config")
			now, _ := os.Stat(old.Path(stateFile))
			if state := r.kubelet.State("rdma/ib"); state.Lists != 1 || len(state.Healthy()) != 3 || !os.SameFile(saved, now) {
				t.Errorf("kubelet has had %d lists, and has %d Healthy slots", state.Lists, len(state.Healthy()))
			}

			// While kubelet is away, so is the old instance's socket. The new one steps back afterwards.
			r.kubelet.Stop()
			r.awaitLog("not registered yet")
			r.kubelet.Start()
			r.await("the old instance alone", func() bool {
				sockets, _ := filepath.Glob(r.kubelet.PluginDir() + "/rdma-*")
				return len(sockets) == 1 && len(r.kubelet.State("rdma/ib").Healthy()) == 3
			})

			r.Delete(spoiled)
			r.Link("/sys/class/infiniband/mlx5_0", r.Dir("mlx5_0"))
			r.awaitSlots("ib", 5, 5)
			r.awaitReadiness("")
		})
	}
}
