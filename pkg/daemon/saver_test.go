package daemon_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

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
