package daemon_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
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

func TestOnANewNodeAPoolThatLacksTheHookFolderIsAFaultOfTheConfig(t *testing.T) {
	r := newWithState(t, 1)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 3, `"memlock": "64Gi"`))
	r.Start()
	r.AwaitSlots("ib", 0, 3)
	awaitReport(r, "False PoolRefused", "PoolRefused")
	r.Await("a healthy node", func() bool { return strings.HasPrefix(r.API.Condition(report.Healthy), "True") })
}
