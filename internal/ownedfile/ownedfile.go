// Package ownedfile writes files that two instances share during an upgrade.
//
// The instance that started last owns a file. It takes the file over with its
// first write, and holds a lock on it. An instance whose file was replaced by a
// locked one leaves it alone until the lock is gone, which also happens after a kill.
package ownedfile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const draftSuffix = ".tmp"

// A File is not safe for concurrent use.
type File struct {
	Path string
	// written is the file that was last put at Path. It stays open, for its lock.
	written *os.File
	version [sha256.Size]byte
}

// Write replaces the file in one step, unless a newer instance owns it. It does
// nothing if an earlier call with the same data and the same stamp is still in place.
func (f *File) Write(data, stamp []byte) error {
	version := sha256.Sum256(slices.Concat(data, stamp))
	if f.InPlace() && version == f.version || f.Yielded() {
		return nil
	}
	draft, err := f.draft(data)
	if err == nil {
		if err = os.Rename(draft.Name(), f.Path); err != nil {
			discard(draft)
		}
	}
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause // without the draft's random name, so that it reads the same each time
		}
		return fmt.Errorf("write %s: %w", f.Path, err)
	}
	f.Close()
	f.written = draft
	f.version = version
	return nil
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

// InPlace reports whether Path still is the file that Write made.
func (f *File) InPlace() bool {
	if f.written == nil {
		return false
	}
	ours, err := f.written.Stat()
	if err != nil {
		return false
	}
	present, err := os.Lstat(f.Path)
	return err == nil && os.SameFile(ours, present)
}

// Yielded reports whether a newer instance has taken the file over, and still runs.
func (f *File) Yielded() bool { return f.written != nil && !f.InPlace() && Locked(f.Path) }

// Close gives the file up, and leaves it in place.
func (f *File) Close() {
	if f.written != nil {
		_ = f.written.Close()
		f.written = nil
	}
}

// Locked reports whether a running instance owns the file at path.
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
