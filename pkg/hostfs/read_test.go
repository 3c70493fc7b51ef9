package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestReadersRefuseMoreThanTheLimit(t *testing.T) {
	readers := map[string]func(string, int) ([]byte, error){"ReadFile": ReadFile, "ReadStream": ReadStream}
	for name, read := range readers {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "file")
			if _, err := read(path, 1); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("an absent file gives %v", err)
			}
			rig.Must(t, os.WriteFile(path, make([]byte, MiB), 0o644))
			if data, err := read(path, 1); err != nil || len(data) != MiB {
				t.Errorf("a file at the limit gives %d bytes and %v", len(data), err)
			}
			rig.Must(t, os.Truncate(path, MiB+1))
			if _, err := read(path, 1); fmt.Sprint(err) != path+" is larger than the limit of 1 MiB" {
				t.Errorf("one byte more gives %v", err)
			}
		})
	}
}

func TestOnlyReadStreamReadsAPipe(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	rig.Must(t, unix.Mkfifo(pipe, 0o600))
	if _, err := ReadFile(pipe, 1); fmt.Sprint(err) != "read "+pipe+": not a regular file" {
		t.Errorf("ReadFile returns %v", err)
	}

	written := make(chan error, 1)
	go func() { written <- os.WriteFile(pipe, []byte("data"), 0o600) }()
	data, err := ReadStream(pipe, 1)
	rig.Must(t, errors.Join(err, <-written))
	if string(data) != "data" {
		t.Errorf("ReadStream returns %q", data)
	}
}

func TestIsUnchangedSeesEachKindOfChange(t *testing.T) {
	earlier := time.Now().Add(-time.Hour)
	for name, c := range map[string]struct {
		change func(path string) error
		// newTime lets the change show in the file's time. Otherwise the time is set back.
		newTime bool
		want    bool
	}{
		"none":         {change: func(string) error { return nil }, want: true},
		"another file": {change: func(path string) error { return replace(path, "data") }},
		"the size":     {change: func(path string) error { return os.Truncate(path, 1) }},
		"the mode":     {change: func(path string) error { return os.Chmod(path, 0o400) }},
		"the time": {
			change:  func(path string) error { return os.WriteFile(path, []byte("DATA"), 0o644) },
			newTime: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := writtenFile(t).Path
			rig.Must(t, os.Chtimes(path, earlier, earlier))
			before := stat(t, path)
			rig.Must(t, c.change(path))
			if !c.newTime {
				rig.Must(t, os.Chtimes(path, earlier, earlier))
			}
			if got := IsUnchanged(before, stat(t, path)); got != c.want {
				t.Errorf("got %t", got)
			}
		})
	}
}

func TestAbsentFileIsNeverUnchanged(t *testing.T) {
	info := stat(t, t.TempDir())
	if IsUnchanged(nil, info) || IsUnchanged(info, nil) || IsUnchanged(nil, nil) {
		t.Error("a nil result counts as unchanged")
	}
}
