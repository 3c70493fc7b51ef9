package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// DefaultConfigPath is where the manifests mount the config.
const DefaultConfigPath = "/k8s-rdma-shared-dev-plugin/config.json"

// saveTime lets an editor finish: many empty or remove the file before they write it.
const saveTime = 50 * time.Millisecond

// A Source is where a config comes from.
type Source struct {
	Path string
	// Optional lets the embedded default stand in if the file's whole folder is absent. A folder
	// without the file is a ConfigMap with a wrong key, and the default would offer every adapter.
	Optional bool
	// Patient waits for a pipe for as long as that is open. Otherwise a pipe gets one second.
	Patient bool
}

// A File is the result of one read of a [Source].
type File struct {
	// Name is Path, or [config.Embedded].
	Path, Name string
	Data       []byte
	Err        error
}

// missingFile describes an absent file, by what its folder has.
func missingFile(path string, entries []fs.DirEntry) error {
	const shown = 4
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, wording.Quote(entry.Name()))
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("read the config: there is no %s, but its folder has %s: name the ConfigMap's key %s",
			path, wording.Join(names, ", ", shown), filepath.Base(path))
	}
	return fmt.Errorf(`read the config: there is no %s: to offer nothing, write {"configList": []} there`, path)
}

// Read reads the file, or gives the embedded default. It stops just past the size limit, which the parser reports.
func (s Source) Read() File {
	file := File{Path: s.Path, Name: s.Path}
	file.Data, file.Err = s.readFile()
	if !errors.Is(file.Err, fs.ErrNotExist) {
		return file
	}

	switch {
	case s.Optional:
		entries, err := os.ReadDir(filepath.Dir(s.Path))
		if errors.Is(err, fs.ErrNotExist) {
			return File{Path: s.Path, Name: config.Embedded, Data: []byte(configs.Default)}
		}
		file.Err = missingFile(s.Path, entries)
	case !s.Patient:
		file.Err = missingFile(s.Path, nil)
	}
	return file
}

func (s Source) readFile() ([]byte, error) {
	flags := os.O_RDONLY
	if !s.Patient {
		flags |= syscall.O_NONBLOCK
	}
	f, err := os.OpenFile(s.Path, flags, 0)
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	defer f.Close()

	hasDeadline := false
	if !s.Patient {
		hasDeadline = f.SetReadDeadline(time.Now().Add(time.Second)) == nil // only a pipe or a device takes one
	}
	data, err := io.ReadAll(io.LimitReader(f, config.MaxBytes+1))
	if hasDeadline && (err != nil || len(data) == 0) {
		return nil, fmt.Errorf("read the config: %s is a pipe or a device, and gave no config: use a regular file", s.Path)
	}
	if err != nil {
		return nil, fmt.Errorf("read the config: %w", err)
	}
	return data, nil
}

// watch calls reread whenever the file may have changed, until ctx ends.
//
// It watches the folder: a ConfigMap changes by a swap of its ..data link,
// which is no event on the file.
func (s Source) watch(ctx context.Context, log *slog.Logger, reread func()) {
	saved := time.AfterFunc(saveTime, reread)
	defer saved.Stop()
	dirs := []string{filepath.Dir(s.Path)}
	target, err := filepath.EvalSymlinks(s.Path)
	if err == nil {
		dirs = append(dirs, filepath.Dir(target))
	}
	w := hostfs.Watcher{
		Dirs:   dirs,
		Writes: true,
		Changed: func(path string) {
			name := filepath.Base(path)
			if name == filepath.Base(s.Path) || name == "..data" || path == target {
				saved.Reset(saveTime)
			}
		},
		Poll: func() {
			editIsUnderWay := saved.Stop()
			if editIsUnderWay {
				saved.Reset(saveTime)
			} else {
				reread()
			}
		},
		Log: log,
	}
	w.Run(ctx)
}
