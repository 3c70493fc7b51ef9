package daemon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// BenchmarkAllocate has both ends of the call in one process, for a profile.
func BenchmarkAllocate(b *testing.B) {
	r := simnode.New(b, 8)
	r.Configure(simnode.Entry("ib", 1000, ""))
	r.Start()
	r.AwaitSlots("ib", 1000, 1000)
	for b.Loop() {
		_, err := r.Kubelet.Allocate("rdma/ib", "0")
		rig.Must(b, err)
	}
}

// editState replaces a text in a saved state, as if another release or another boot had written it.
func editState(t *testing.T, path string, old, replacement []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	rig.Must(t, err)
	var saved struct{ State json.RawMessage }
	rig.Must(t, json.Unmarshal(data, &saved))
	if !bytes.Contains(saved.State, old) {
		t.Fatalf("%s lacks %s", saved.State, old)
	}
	state := bytes.Replace(saved.State, old, replacement, 1)
	rig.Must(t, os.WriteFile(path, fmt.Appendf(nil, `{"version": 1, "checksum": %d, "state": %s}`, crc32.ChecksumIEEE(state), state), 0o644))
}

// conditionOf returns RDMAConfigOK if that is False, and otherwise RDMAHealthy.
func conditionOf(r *simnode.Daemon) string {
	if config := r.API.Condition(report.ConfigOK); strings.HasPrefix(config, "False") {
		return config
	}
	return r.API.Condition(report.Healthy)
}

// awaitReport takes the start of the condition, and the reasons of all Events so far.
func awaitReport(r *simnode.Daemon, condition string, events ...string) {
	r.T.Helper()
	rig.Eventually(r.T, func() error {
		var reasons []string
		r.API.With(func(o *apiserver.Objects) {
			for _, e := range o.Events {
				reasons = append(reasons, e.Reason)
			}
		})
		if got := conditionOf(r); !strings.HasPrefix(got, condition) || !slices.Equal(reasons, events) {
			return fmt.Errorf("got %q and %v, want %q and %v", got, reasons, condition, events)
		}
		return nil
	})
}

const strict = `"allocationMode": "perDevice", "health": {"gracePeriodSeconds": 0}`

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

// giveHookDir gives an instance --hook-dir, with a small program that stands in for the plugin.
func giveHookDir(r *simnode.Daemon) {
	r.Write("/program", "#!/bin/sh")
	r.Options.HookDir, r.Options.HookProgram = "/hook", r.Path("/program")
}

// filesMatching returns the paths that match a pattern of the host.
func filesMatching(r *simnode.Daemon, pattern string) []string {
	paths, _ := filepath.Glob(r.Path(pattern))
	return paths
}

const (
	hookCopies = "/hook/k8s-rdma-shared-hook-*[^p]" // not the drafts, which end in .tmp
	hookSpecs  = "/var/run/cdi/k8s-rdma-shared-dp-hook-*.json"
)
