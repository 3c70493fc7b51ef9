package hostfs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// MiB is the unit of the limits on files.
const MiB = 1 << 20

// ReadFile is [os.ReadFile] for a file that another program has written. It refuses
// one of more than limit MiB, and a pipe or a device, which could block forever.
func ReadFile(path string, limit int) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	case info.Size() > int64(limit)*MiB:
		return nil, tooLarge(path, limit)
	}
	return readAll(f, info.Size(), limit)
}

// ReadStream reads a file that the user has named, which may be a pipe. It refuses more than limit MiB.
func ReadStream(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAll(f, 0, limit)
}

// readAll reads at most limit MiB. expectedBytes only sets the first size of the buffer.
func readAll(f *os.File, expectedBytes int64, limit int) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, expectedBytes+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, int64(limit)*MiB+1)); err != nil {
		return nil, err
	}
	if data.Len() > limit*MiB {
		return nil, tooLarge(f.Name(), limit)
	}
	return data.Bytes(), nil
}

func tooLarge(path string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB", path, limit)
}

// IsUnchanged reports whether two results of [os.Stat] show the same file, with the same size, mode and time.
func IsUnchanged(before, now fs.FileInfo) bool {
	if !os.SameFile(before, now) { // also if either is nil
		return false
	}
	return before.Size() == now.Size() && before.Mode() == now.Mode() && before.ModTime().Equal(now.ModTime())
}
