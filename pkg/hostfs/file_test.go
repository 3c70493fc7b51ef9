package hostfs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestFileIsReplacedOnlyForAReason(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), "new/file")}
	defer f.Close()
	for _, step := range []struct {
		reason, data, stamp string
		replaced            bool
	}{
		{"a start", "a", "", true}, {"nothing", "a", "", false}, {"new data", "b", "", true}, {"a new stamp", "b", "1", true},
		{"another's copy", "b", "1", false}, {"another's data", "b", "1", true},
	} {
		if text, ok := map[string]string{"another's copy": "b", "another's data": "c"}[step.reason]; ok {
			rig.Must(t, errors.Join(os.Remove(f.Path), os.WriteFile(f.Path, []byte(text), 0o644)))
		}
		before, _ := os.Stat(f.Path)
		rig.Must(t, errors.Join(f.Try([]byte("trial")), f.Write([]byte(step.data), step.stamp)))
		after, _ := os.Stat(f.Path)
		data, _ := ReadFile(f.Path, 1)
		if files, _ := os.ReadDir(filepath.Dir(f.Path)); os.SameFile(before, after) == step.replaced || string(data) != step.data || len(files) != 1 {
			t.Errorf("after %s: %q in %v, and replaced should be %t", step.reason, data, files, step.replaced)
		}
	}
}

func TestOnlyOurAbandonedDraftsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	live, err := (&File{Path: dir + "/ours"}).draft(nil)
	rig.Must(t, err)
	defer live.Close()
	for _, name := range []string{"ours.KILLED.tmp", "theirs.tmp", "ours"} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	RemoveDrafts(dir, "ours")
	if left, _ := filepath.Glob(dir + "/*"); !slices.Equal(left, []string{dir + "/ours", live.Name(), dir + "/theirs.tmp"}) {
		t.Errorf("left %v", left)
	}
}
