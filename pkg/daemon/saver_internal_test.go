package daemon

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestTheEarlierFolderGoesOnlyOnceTheNewOneIsWritten(t *testing.T) {
	store := NewStore(t.TempDir(), kubelet.DefaultRoot, "")
	earlier, later := store.folderFor([]string{"rdma/ib"}), store.folderFor([]string{"rdma/roce"})
	state := State{Config: []byte("{}")}
	writeFile(t, filepath.Join(earlier, keptFile), encoded(t, state))
	s := newSaver(store, earlier)
	defer s.kept.file.Close()
	exists := func(folder string) bool {
		_, err := os.Stat(filepath.Join(folder, keptFile))
		return err == nil
	}

	writeFile(t, later, []byte("not a folder"))
	if err := s.writeKept(keptState{State: state, folder: later}); err == nil || !exists(earlier) {
		t.Errorf("a failed write gives %v, or has taken the earlier folder", err)
	}
	rig.Must(t, os.Remove(later))
	for range 2 {
		if err := s.writeKept(keptState{State: state, folder: later}); err != nil || exists(earlier) || !exists(later) {
			t.Errorf("a write gives %v, or has left the wrong folder", err)
		}
	}
}

func TestOnlyAFileWithAnotherConfigIsRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		content   []byte
		isRemoved bool
	}{
		"another config":      {content: encoded(t, State{Config: []byte("older")}), isRemoved: true},
		"the config in force": {content: encoded(t, State{Config: []byte("in force")})},
		"a damaged file":      {content: []byte("{")},
	} {
		path := filepath.Join(t.TempDir(), stateFile)
		writeFile(t, path, c.content)
		got := removeOlderConfig(path, []byte("in force"))
		if _, err := os.Stat(path); got != c.isRemoved || (err != nil) != c.isRemoved {
			t.Errorf("%s: got %t, and the file gives %v", name, got, err)
		}
	}
}
