package daemon

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// configOf returns the text of a config with one pool, and this many slots.
func configOf(name, slots string) string {
	return `{"configList": [{"resourceName": "` + name + `", "rdmaHcaMax": ` + slots + `, "devices": "ib0"}]}`
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(t, os.WriteFile(path, data, 0o644))
}

func encoded(t *testing.T, state State) []byte {
	t.Helper()
	data, err := encodeState(state)
	rig.Must(t, err)
	return data
}

func TestWhichFileTheStateComesFrom(t *testing.T) {
	const damaged = "{"
	whole, kept := configOf("ib", "1"), configOf("ib", "2")
	for name, c := range map[string]struct {
		stateDir string
		// These are the configs in the two files. A file is absent if that is empty.
		inState, inKept string
		want            string
		isError         bool
	}{
		"neither":                              {},
		"both":                                 {inState: whole, inKept: kept, want: whole},
		"only kept.json":                       {inKept: kept, want: kept},
		"state.json is damaged":                {inState: damaged, inKept: kept, want: kept, isError: true},
		"kept.json is damaged":                 {inKept: damaged, isError: true},
		"both, with a state folder":            {stateDir: "/run/state", inState: whole, inKept: kept, want: whole},
		"a reboot has cleared that folder":     {stateDir: "/run/state", inKept: kept, want: kept},
		"state.json is damaged in that folder": {stateDir: "/run/state", inState: damaged, inKept: kept, want: kept, isError: true},
	} {
		t.Run(name, func(t *testing.T) {
			store := NewStore(t.TempDir(), kubelet.DefaultRoot, c.stateDir)
			folder := store.folderFor([]string{"rdma/ib"})
			for path, text := range map[string]string{store.statePath(folder): c.inState, filepath.Join(folder, keptFile): c.inKept} {
				if text == damaged {
					writeFile(t, path, []byte(damaged))
				} else if text != "" {
					writeFile(t, path, encoded(t, State{Config: []byte(text)}))
				}
			}
			state, err := store.Load(File{Data: []byte(whole)})
			if string(state.Config) != c.want || (err != nil) != c.isError {
				t.Errorf("got %s, %v", state.Config, err)
			}
		})
	}
}

func TestWhichFolderBelongsToAnInstallation(t *testing.T) {
	older, newer := configOf("ib", "1"), configOf("roce", "1")
	for name, c := range map[string]struct {
		stateDir, file string
		newerIsLocked  bool
		want           string
	}{
		"the one with its resource":           {file: configOf("ib", "9"), want: older},
		"none has its resource":               {file: configOf("other", "9")},
		"a faulty file takes the newest":      {file: "{", want: newer},
		"unless a running instance has that":  {file: "{", newerIsLocked: true, want: older},
		"with a state folder, any is its own": {stateDir: "/run/state", file: configOf("other", "9"), want: newer},
	} {
		t.Run(name, func(t *testing.T) {
			store := NewStore(t.TempDir(), kubelet.DefaultRoot, c.stateDir)
			writeFile(t, filepath.Join(store.hiddenDir, "not a folder"), nil)
			for age, text := range []string{newer, older} {
				folder := filepath.Join(store.hiddenDir, hash(text))
				file := hostfs.File{Path: filepath.Join(folder, stateFile)}
				defer file.Close()
				rig.Must(t, file.Write(encoded(t, State{Config: []byte(text)}), ""))
				if text == older || !c.newerIsLocked {
					file.Close()
				}
				changed := time.Now().Add(-time.Duration(age+1) * time.Hour)
				rig.Must(t, os.Chtimes(folder, changed, changed))
			}
			if state, err := store.Load(File{Data: []byte(c.file)}); string(state.Config) != c.want || err != nil {
				t.Errorf("got %s, %v", state.Config, err)
			}
		})
	}
}

func TestOnlyTheStateOfThisBootIsLoadedWhole(t *testing.T) {
	store := NewStore(t.TempDir(), kubelet.DefaultRoot, "/run/state")
	for bootID, isWhole := range map[string]bool{store.bootID: true, "earlier": false} {
		saved := State{Config: []byte("{}"), Embedded: true, BootID: bootID, Keys: map[string]string{"a": "b"}}
		writeFile(t, store.statePath(""), encoded(t, saved))
		state, err := store.Load(File{})
		if err != nil || (state.Keys != nil) != isWhole || state.BootID != store.bootID || state.InForce().InForce.Name != config.Embedded {
			t.Errorf("the state of the boot %s gives %+v, %v", bootID, state, err)
		}
	}
}

func TestTheHiddenFolderIsWhereKubeletsFolderIs(t *testing.T) {
	root := t.TempDir()
	moved, fixed := filepath.Join(root, "/data/kubelet/device-plugins"), filepath.Join(root, kubelet.DefaultRoot, "device-plugins")
	for _, step := range []struct{ made, want string }{{made: root, want: moved}, {made: fixed, want: fixed}, {made: moved, want: moved}} {
		rig.Must(t, os.MkdirAll(step.made, 0o755))
		if got := NewStore(root, "/data/kubelet", "").hiddenDir; filepath.Dir(filepath.Dir(got)) != step.want {
			t.Errorf("with %s it is %s", step.made, got)
		}
	}
}
