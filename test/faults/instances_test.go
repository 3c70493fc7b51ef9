package faults

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// startInstance starts one of several releases, with or without --use-cdi. So pods outlive the flags that they were admitted with.
func (w *world) startInstance() { w.startRelease(pick(w, hookPrograms)) }

func (w *world) startRelease(program string) {
	if len(w.stopped) == 0 {
		w.stopped = append(w.stopped, w.NewDaemon().WithDRA())
	}
	d := w.stopped[0]
	w.stopped = slices.Delete(w.stopped, 0, 1)
	d.Options.Config.Path = w.Path(configFile)
	d.Options.StateDir = stateDir
	d.Options.ProbeSocket = ""
	d.Options.Kubeconfig = w.events.kubeconfig
	d.Options.ReportToNode = true
	d.Options.UseCDI = w.oneIn(2)
	d.Options.HookDir = hookDir
	d.Options.HookProgram = w.Path(program)
	d.Options.Log = slog.New(slog.NewTextHandler(w.queue, nil)).With("instance", fmt.Sprintf("%p", d))
	w.settlesAlone = 0
	d.Start()
	w.awaitStart(d)
	w.instances = append(w.instances, d)
}

// awaitStart sends a signal, which an instance takes once it has read its config. An instance that has exited takes none.
func (w *world) awaitStart(d *simnode.Daemon) {
	taken := make(chan struct{})
	go func() {
		d.HangUp()
		close(taken)
	}()
	select {
	case <-taken:
	case <-time.After(rig.Patience):
		w.t.Fatal("an instance has not started")
	}
}

func (w *world) stopInstance(i int) {
	w.settlesAlone = 0
	w.instances[i].Stop()
	w.stopped = append(w.stopped, w.instances[i])
	w.instances = slices.Delete(w.instances, i, i+1)
}

func (w *world) stopAllInstances() {
	for len(w.instances) > 0 {
		w.stopInstance(0)
	}
}

// upgrade replaces the instances with one of a release that the node has never had.
func (w *world) upgrade() {
	w.stopAllInstances()
	w.startRelease(newestHookProgram)
}

func (w *world) startOrStopSecondInstance() {
	if len(w.instances) > 1 {
		w.stopInstance(w.random.IntN(2))
		return
	}
	w.configure(w.goodConfig) // the saved state may be damaged, and then only the file has the config
	w.startInstance()
}

// startOnBadConfig starts an instance that must take the last good config from the saved state.
func (w *world) startOnBadConfig() {
	w.endOutages()
	w.spoilConfig()
	store := daemon.NewStore(w.Root, w.instances[0].Options.KubeletRoot, stateDir)
	rig.Await(w.t, "the good config in the saved state", func() bool {
		w.awaitConfig() // which also makes the active instance mend its state
		saved, err := store.Load(daemon.File{})
		return err == nil && strings.TrimSpace(string(saved.Config)) == w.goodConfig
	})
	if len(w.instances) > 1 || w.oneIn(2) {
		w.stopAllInstances()
	}
	w.startInstance()
}

// restartWithTimesAhead leaves what a clock that steps back does: saved times in the future.
func (w *world) restartWithTimesAhead() {
	w.stopAllInstances()
	var saved struct{ State json.RawMessage }
	data, _ := os.ReadFile(w.Path(stateFile)) // another fault may have taken it
	if json.Unmarshal(data, &saved) == nil {
		state := regexp.MustCompile(`"2(\d{3}-\d\d-\d\dT)`).ReplaceAll(saved.State, []byte(`"3$1`))
		w.Write(stateFile, fmt.Sprintf(`{"version": 1, "checksum": %d, "state": %s}`, crc32.ChecksumIEEE(state), state))
	}
	w.configure(w.goodConfig)
	w.startInstance()
}
