package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	cdi "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// These tests are about what a release leaves on a node: its saved and kept state, its CDI specs, the
// file of a claim, and its grants in kubelet's checkpoint. They are in the release's folder "node".

const (
	storedConfig = `{"configList": [
	{"resourceName": "whole", "rdmaHcaMax": 3, "selectors": {"rdmaDevices": ["mlx5_[0-2]"]}, "exclude": {"ifNames": ["ib0"]},
	 "health": {"minActiveDevices": "all"}, "deviceFiles": ["uverbs", "rdma_cm"], "apis": ["devicePlugin"], "memlock": "1Gi"},
	{"resourceName": "each", "rdmaHcaMax": 2, "selectors": {"rdmaDevices": ["mlx5_[0-2]"]}, "allocationMode": "perDevice",
	 "health": {"maxFlaps": 0}, "deviceFiles": ["uverbs", "rdma_cm", "umad"], "envPresets": ["nccl"], "apis": ["devicePlugin", "dra"]}]}`
	stateDir   = "/run/state"
	cdiDir     = "/var/run/cdi"
	hookDir    = "/hook"
	keptDir    = "/var/lib/kubelet/device-plugins/.k8s-rdma-shared-dp"
	checkpoint = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
	eachPool   = apiserver.NodeName + "/rdma-each"
)

func (n node) storedFlags() []string {
	return []string{"--config-file", n.Path("/config.json"), "--state-dir", stateDir, "--hook-dir", hookDir, "--use-cdi"}
}

// damage removes mlx5_2, and takes the interface of mlx5_0 away.
func (n node) damage() {
	netdev, err := filepath.EvalSymlinks(n.Path("/sys/class/infiniband/mlx5_0/device/net/ib0"))
	rig.Must(n.T, err)
	rig.Must(n.T, os.RemoveAll(netdev))
	for _, path := range []string{"/sys/class/net/ib0", "/sys/class/infiniband/mlx5_2", "/dev/infiniband/uverbs2"} {
		n.Delete(path)
	}
}

// recordNode gives a release things to remember: a flap, an exclusion, a lost adapter, a claim and two pods.
func recordNode(t *testing.T, release string) {
	t.Helper()
	n := newNode(t, release)
	n.Write("/config.json", storedConfig)
	p := n.start(dra, n.storedFlags()...)
	rig.Await(t, "three devices", func() bool { return len(n.API.Devices(eachPool)) == 3 })
	n.API.Allocate("claim", eachPool, "0000-13-00-0", "0000-14-00-0")
	rig.Eventually(t, func() error { _, err := n.Kubelet.Prepare("claim"); return err })
	for _, name := range []string{"whole", "each"} {
		rig.Eventually(t, func() error { _, err := n.Kubelet.Admit(name, "rdma/"+name, 1); return err })
	}
	for _, state := range []string{"1: DOWN", "4: ACTIVE"} {
		n.Write("/sys/class/infiniband/mlx5_1/ports/1/state", state)
		rig.Await(t, state, func() bool { return p.Log.Count("mlx5_1 port 1 is "+state[3:]) > 0 })
	}
	n.damage()
	rig.Await(t, "the loss", func() bool { return p.Log.Count("is lost") > 0 })
	rig.Must(t, p.Stop(syscall.SIGTERM))
	rig.Must(t, os.RemoveAll(release+"/node"))
	for _, dir := range []string{stateDir, cdiDir, keptDir} {
		rig.Must(t, os.CopyFS(release+"/node"+dir, os.DirFS(n.Path(dir))))
	}
	rig.Must(t, os.WriteFile(release+"/node"+checkpoint, []byte(read(t, n.Path(checkpoint))), 0o644))
}

func bootID(t *testing.T) string {
	t.Helper()
	return strings.TrimSpace(read(t, "/proc/sys/kernel/random/boot_id"))
}

// moveStateToThisBoot gives the stored state this machine's boot ID, if it has one, so that no reboot lies between.
func (n node) moveStateToThisBoot(t *testing.T) {
	t.Helper()
	var saved struct{ State json.RawMessage }
	rig.Must(t, json.Unmarshal([]byte(read(t, n.Path(stateDir+"/state.json"))), &saved))
	state := regexp.MustCompile(`"bootID":"[^"]+"`).ReplaceAll(saved.State, []byte(`"bootID":"`+bootID(t)+`"`))
	n.Write(stateDir+"/state.json", fmt.Sprintf(`{"version": 1, "checksum": %d, "state": %s}`, crc32.ChecksumIEEE(state), state))
}

func TestWhatAReleaseLeftOnANodeOpensWhole(t *testing.T) {
	if *record != "" {
		recordNode(t, "testdata/"+*record)
	}
	folders, _ := filepath.Glob("testdata/*/node")
	if len(folders) == 0 {
		t.Fatal("testdata has no node")
	}
	for _, folder := range folders {
		n := newNode(t, filepath.Dir(folder))
		n.damage()
		rig.Must(t, os.CopyFS(n.Root, os.DirFS(folder)))
		n.moveStateToThisBoot(t)
		n.Delete(checkpoint)         // the slots that it holds would be Healthy
		n.Write("/config.json", "{") // so only the saved config can serve
		before := n.resolveCDINames()

		n.start(dra, n.storedFlags()...)
		rig.Await(t, "the saved config's pools", func() bool { return n.Kubelet.State("rdma/whole").Live && n.Kubelet.State("rdma/each").Live })
		whole, err := n.Kubelet.Allocate("rdma/whole", "0")
		rig.Must(t, err)
		got := fmt.Sprint(whole.GetEnvs()["RDMA_DEVICES_RDMA_WHOLE"], n.Kubelet.State("rdma/whole").Healthy(), len(n.Kubelet.State("rdma/each").Devices))
		if want := "mlx5_1[] 6"; got != want {
			t.Errorf("with mlx5_0 excluded and mlx5_2 lost, got %s, want %s", got, want)
		}
		// The flap is too old to count against its port, and the counter still has it.
		if state := read(t, n.Path(stateDir+"/state.json")); !strings.Contains(state, `"0000:14:00.0/1":{"active":true,"flaps":1`) {
			t.Errorf("the flap is forgotten: %s", state)
		}

		after := n.resolveCDINames()
		for name, edits := range before {
			if slices.ContainsFunc(edits, func(edit string) bool { return !slices.Contains(after[name], edit) }) {
				t.Errorf("%s gives %v, and gave %v", name, after[name], edits)
			}
		}
		// The original deletes these files as it starts, and then defines its names itself.
		theirs, _ := filepath.Glob(n.Path(cdiDir + "/nvidia.com*"))
		if old, _ := filepath.Glob(n.Path(cdiDir + "/*net-rdma*")); len(theirs) != 1 || len(old) > 0 {
			t.Errorf("the original's names are in %v and %v", theirs, old)
		}
		claims := func() int { files, _ := filepath.Glob(n.Path(cdiDir + "/*claim*")); return len(files) }
		if claims() != 1 {
			t.Error("the claim's file is gone")
		}
		if rig.Eventually(t, func() error { return n.Kubelet.Unprepare("claim") }); claims() != 0 {
			t.Error("the claim's file is left")
		}
	}
}

func TestWhatAReleaseKeptOnTheDiskOpensAfterAReboot(t *testing.T) {
	checkpoints, _ := filepath.Glob("testdata/*/node" + checkpoint)
	if len(checkpoints) == 0 {
		t.Fatal("testdata has no checkpoint")
	}
	for _, file := range checkpoints {
		folder := strings.TrimSuffix(file, checkpoint)
		n := newNode(t, filepath.Dir(folder))
		n.damage()
		rig.Must(t, os.CopyFS(n.Path(keptDir), os.DirFS(folder+keptDir)))
		n.Kubelet.LoadCheckpoint(file)
		n.Write("/config.json", "{")
		p := n.start(dra, n.storedFlags()...)
		rig.Await(t, "the kept config's pools", func() bool { return n.Kubelet.State("rdma/whole").Live && n.Kubelet.State("rdma/each").Live })
		rig.Await(t, "the kept count of adapters", func() bool { return p.Log.Count("rdma/each lacks 1 of the adapters") > 0 })

		defined := n.resolveCDINames()
		stored, err := holders.NewFinder(n.Root, kubelet.PathsOf(n.Root, kubelet.DefaultRoot), nil, slog.Default()).Checkpointed()
		if err != nil || len(stored.Holders) != 2 || !stored.HasHooks() {
			t.Fatal("the checkpoint gives", stored, err)
		}
		for name := range stored.CDINames() {
			if _, ok := defined[name]; !ok {
				t.Error("a pod holds the undefined name", name)
			}
		}
		rig.Must(t, errors.Join(n.Kubelet.StartContainer("whole"), n.Kubelet.StartContainer("each")))
	}
}

// resolveCDINames returns the files and the variables behind each name, as a runtime finds them.
func (n node) resolveCDINames() map[string][]string {
	n.T.Helper()
	cache, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(n.Path(cdiDir)))
	if err != nil || len(cache.GetErrors()) > 0 || len(cache.ListDevices()) == 0 {
		n.T.Fatal("the specs do not load:", err, cache.GetErrors())
	}
	names := map[string][]string{}
	for _, name := range cache.ListDevices() {
		edits := cache.GetDevice(name).ContainerEdits
		names[name] = edits.Env
		for _, file := range edits.DeviceNodes {
			names[name] = append(names[name], file.Path)
		}
	}
	return names
}
