// Package hostfs reads, writes and watches files in folders that other programs change too.
package hostfs

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const draftSuffix = ".tmp"

// A File is replaced in one step, so that no reader sees it half written. It is not safe for concurrent use.
type File struct {
	Path string
	// Durable makes Write wait for the disk, so that the file outlives a loss of power.
	Durable bool
	// written is the file that was last put at Path. It stays open for its lock, which tells
	// other instances that its writer is running. The lock also ends after a kill.
	written *os.File
	data    []byte
	stamp   string
}

// Write replaces the file, unless an earlier call had the same data and stamp, and that data is still there.
func (f *File) Write(data []byte, stamp string) error {
	if bytes.Equal(data, f.data) && stamp == f.stamp && f.Intact() {
		return nil
	}
	draft, err := f.draft(data)
	if err == nil {
		if err = os.Rename(draft.Name(), f.Path); err != nil {
			discard(draft)
		}
	}
	if err != nil {
		return f.failure(err)
	}
	f.Close()
	if f.Durable {
		if err := syncFolder(filepath.Dir(f.Path)); err != nil {
			_ = draft.Close()
			return f.failure(err)
		}
	}
	f.written, f.data, f.stamp = draft, data, stamp
	return nil
}

func syncFolder(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Try tests whether Write could work, and leaves the file as it is.
func (f *File) Try(data []byte) error {
	draft, err := f.draft(data)
	if err != nil {
		return f.failure(err)
	}
	discard(draft)
	return nil
}

// failure leaves out the draft's random name, so that the error reads the same each time.
func (f *File) failure(err error) error {
	return fmt.Errorf("write %s: %w", f.Path, cmp.Or(errors.Unwrap(err), err))
}

func (f *File) draft(data []byte) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return nil, err
	}
	draft, err := os.OpenFile(f.Path+"."+rand.Text()+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(draft.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		_, err = draft.Write(data)
	}
	if err == nil && f.Durable {
		err = draft.Sync()
	}
	if err != nil {
		discard(draft)
		return nil, err
	}
	return draft, nil
}

func discard(draft *os.File) {
	_ = os.Remove(draft.Name())
	_ = draft.Close()
}

// Intact reports whether Path has the data of the last Write, whoever has put it there.
func (f *File) Intact() bool {
	if f.written == nil {
		return false
	}
	ours, _ := f.written.Stat()
	if present, err := os.Lstat(f.Path); err == nil && os.SameFile(ours, present) {
		return true
	}
	data, err := ReadFile(f.Path, len(f.data)/MiB+1)
	return err == nil && bytes.Equal(data, f.data)
}

// Close gives the file up, and leaves it in place.
func (f *File) Close() {
	if f.written != nil {
		_ = f.written.Close()
		f.written = nil
	}
}

// Locked reports whether a running instance has written the file at path.
func Locked(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return errors.Is(unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// RemoveDrafts removes what an instance left in dir when it was killed during a
// write. It looks only at names that start with prefix.
func RemoveDrafts(dir, prefix string) {
	entries, _ := os.ReadDir(dir) // an absent folder has no drafts
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(path, draftSuffix) && !Locked(path) {
			_ = os.Remove(path)
		}
	}
}
