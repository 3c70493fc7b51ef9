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
	// written is the file that was last put at Path. It stays open to keep its lock, which tells other
	// instances that its writer is running. The kernel ends the lock when the writer ends, also after a kill.
	written *os.File
	// data and stamp are those of the last Write that worked.
	data  []byte
	stamp string
}

// Write replaces the file. It does nothing if the last call had the same data and the same stamp,
// and the file still has that data. So a caller can force a write of the same data with a new stamp.
func (f *File) Write(data []byte, stamp string) error {
	isRepeat := bytes.Equal(data, f.data) && stamp == f.stamp
	if isRepeat && f.Intact() {
		return nil
	}
	draft, err := f.draft(data)
	if err != nil {
		return f.failure(err)
	}
	if err := os.Rename(draft.Name(), f.Path); err != nil {
		discard(draft)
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

// failure returns the error of a write. It leaves out the draft's random name, so that the text is the same each time.
func (f *File) failure(err error) error {
	return fmt.Errorf("write %s: %w", f.Path, cmp.Or(errors.Unwrap(err), err))
}

// draft returns a new, locked file beside Path that has the data.
func (f *File) draft(data []byte) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(f.Path), 0o755); err != nil {
		return nil, err
	}
	draftPath := f.Path + "." + rand.Text() + draftSuffix
	draft, err := os.OpenFile(draftPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	if err := f.fill(draft, data); err != nil {
		discard(draft)
		return nil, err
	}
	return draft, nil
}

// fill locks a draft, and writes the data to it.
func (f *File) fill(draft *os.File, data []byte) error {
	if err := unix.Flock(int(draft.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	if _, err := draft.Write(data); err != nil {
		return err
	}
	if f.Durable {
		return draft.Sync()
	}
	return nil
}

func discard(draft *os.File) {
	_ = os.Remove(draft.Name())
	_ = draft.Close()
}

// Intact reports whether Path has the data of the last Write, whoever has put it there.
func (f *File) Intact() bool { return f.written != nil && Holds(f.Path, f.data) }

// Holds reports whether the file at path has exactly this data.
func Holds(path string, data []byte) bool {
	limit := len(data)/MiB + 1 // a larger file cannot be equal
	present, err := ReadFile(path, limit)
	return err == nil && bytes.Equal(present, data)
}

// Close releases the lock on the file, and leaves the file in place.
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
	err = unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB)
	return errors.Is(err, unix.EWOULDBLOCK)
}

// RemoveDrafts removes what an instance left in dir when it was killed during a
// write. It looks only at names that start with prefix.
func RemoveDrafts(dir, prefix string) {
	entries, _ := os.ReadDir(dir) // an absent folder has no drafts
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		isDraft := strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(entry.Name(), draftSuffix)
		if isDraft && !Locked(path) {
			_ = os.Remove(path)
		}
	}
}
