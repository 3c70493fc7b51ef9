package hostfs

import (
	"errors"
	"io/fs"
	"os"
)

// ReadFile is [os.ReadFile], but refuses a pipe or a device, which could block forever.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	return os.ReadFile(path)
}
