package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// writtenFile returns a file in a new folder, to which "data" has been written with the stamp "1".
func writtenFile(t *testing.T) *File {
	t.Helper()
	f := &File{Path: filepath.Join(t.TempDir(), "new/file")}
	t.Cleanup(f.Close)
	rig.Must(t, f.Write([]byte("data"), "1"))
	return f
}

func stat(t *testing.T, path string) fs.FileInfo {
	t.Helper()
	info, err := os.Stat(path)
	rig.Must(t, err)
	return info
}

// replace puts a new file at path, as another program would.
func replace(path, text string) error {
	return errors.Join(os.WriteFile(path+".new", []byte(text), 0o644), os.Rename(path+".new", path))
}

// expectOnlyFile checks the content of a file, and that its folder has no other file.
func expectOnlyFile(t *testing.T, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	if err != nil || string(got) != want {
		t.Errorf("the file has %q, want %q: %v", got, want, err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestFileIsReplacedOnlyForAReason(t *testing.T) {
	for name, c := range map[string]struct {
		// foreignData is what another program puts there between the two writes.
		foreignData  string
		data, stamp  string
		wantReplaced bool
	}{
		"nothing has changed":            {data: "data", stamp: "1"},
		"new data":                       {data: "more", stamp: "1", wantReplaced: true},
		"a new stamp":                    {data: "data", stamp: "2", wantReplaced: true},
		"another program has copied it":  {foreignData: "data", data: "data", stamp: "1"},
		"another program has changed it": {foreignData: "else", data: "data", stamp: "1", wantReplaced: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := writtenFile(t)
			if c.foreignData != "" {
				rig.Must(t, replace(f.Path, c.foreignData))
			}
			before := stat(t, f.Path)
			rig.Must(t, f.Write([]byte(c.data), c.stamp))
			if replaced := !os.SameFile(before, stat(t, f.Path)); replaced != c.wantReplaced {
				t.Errorf("the file was replaced: %t", replaced)
			}
			expectOnlyFile(t, f.Path, c.data)
		})
	}
}

func TestDurableFileIsWrittenAndLocked(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), "file"), Durable: true}
	defer f.Close()
	rig.Must(t, f.Write([]byte("data"), ""))
	expectOnlyFile(t, f.Path, "data")
	if !Locked(f.Path) {
		t.Error("the file is not locked")
	}
}

func TestTryChangesNothing(t *testing.T) {
	f := writtenFile(t)
	rig.Must(t, f.Try([]byte("trial")))
	expectOnlyFile(t, f.Path, "data")
}

func TestFailedWriteNamesTheFileAndLeavesNoDraft(t *testing.T) {
	f := File{Path: filepath.Join(t.TempDir(), "folder")}
	rig.Must(t, os.Mkdir(f.Path, 0o755))
	if got, want := fmt.Sprint(f.Write(nil, "")), "write "+f.Path+": file exists"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if entries, _ := os.ReadDir(filepath.Dir(f.Path)); len(entries) != 1 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestWriteAndTryFailIfTheFolderCannotBeMade(t *testing.T) {
	f := File{Path: writtenFile(t).Path + "/below"}
	for call, err := range map[string]error{"Write": f.Write(nil, ""), "Try": f.Try(nil)} {
		if !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("%s returns %v", call, err)
		}
	}
}

func TestIntactGoesByTheContent(t *testing.T) {
	for name, c := range map[string]struct {
		change func(path string) error
		want   bool
	}{
		"untouched":          {change: func(string) error { return nil }, want: true},
		"replaced by a copy": {change: func(path string) error { return replace(path, "data") }, want: true},
		"truncated in place": {change: func(path string) error { return os.Truncate(path, 0) }},
		"rewritten in place": {change: func(path string) error { return os.WriteFile(path, []byte("DATA"), 0o644) }},
		"removed":            {change: os.Remove},
	} {
		t.Run(name, func(t *testing.T) {
			f := writtenFile(t)
			rig.Must(t, c.change(f.Path))
			if got := f.Intact(); got != c.want {
				t.Errorf("Intact is %t", got)
			}
			rig.Must(t, f.Write([]byte("data"), "1"))
			expectOnlyFile(t, f.Path, "data")
		})
	}
}

func TestCloseReleasesTheFileAndLeavesItInPlace(t *testing.T) {
	f := writtenFile(t)
	if !Locked(f.Path) {
		t.Error("the file of a running writer is not locked")
	}
	f.Close()
	if Locked(f.Path) || f.Intact() {
		t.Errorf("after Close, Locked is %t and Intact is %t", Locked(f.Path), f.Intact())
	}
	expectOnlyFile(t, f.Path, "data")
}

func TestHoldsNeedsExactlyTheData(t *testing.T) {
	large := strings.Repeat("x", MiB+1)
	for name, c := range map[string]struct {
		file, data string
		want       bool
	}{
		"the same":             {file: "data", data: "data", want: true},
		"both empty":           {want: true},
		"more than one MiB":    {file: large, data: large, want: true},
		"a longer file":        {file: "data and more", data: "data"},
		"a shorter file":       {file: "da", data: "data"},
		"too large to be read": {file: large},
	} {
		path := filepath.Join(t.TempDir(), "file")
		rig.Must(t, replace(path, c.file))
		if got := Holds(path, []byte(c.data)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
	if Holds(filepath.Join(t.TempDir(), "absent"), nil) {
		t.Error("an absent file counts as an empty one")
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
	left, _ := filepath.Glob(dir + "/*")
	if !slices.Equal(left, []string{dir + "/ours", live.Name(), dir + "/theirs.tmp"}) {
		t.Errorf("left %v", left)
	}
}

func TestDraftThatTakesNoDataIsAFailure(t *testing.T) {
	f := writtenFile(t)
	f.Close()
	readOnly, err := os.Open(f.Path)
	rig.Must(t, err)
	defer readOnly.Close()
	if err := f.fill(readOnly, []byte("data")); !errors.Is(err, syscall.EBADF) {
		t.Errorf("got %v", err)
	}
}

func TestFolderThatIsGoneCannotBeSynced(t *testing.T) {
	if err := syncFolder(filepath.Join(t.TempDir(), "gone")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}
