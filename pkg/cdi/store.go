package cdi

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A Store keeps our specs in /var/run/cdi. They stay on exit, so that
// containers can restart while the plugin is down.
type Store struct {
	dir string
	// kept names the files of the Sync in progress.
	kept []string
	// swept tells that a predecessor's files have been looked through.
	swept bool
	last  atomic.Pointer[result]
}

type result struct {
	files  []string
	failed bool
}

// NewStore returns the store of the host under root.
func NewStore(root string) *Store {
	s := &Store{dir: filepath.Join(root, "/var/run/cdi")}
	s.last.Store(&result{})
	return s
}

// Sync makes the specs match the snapshot. It returns, by resource, the pools
// whose spec could not be written, and apart from those any other failure.
func (s *Store) Sync(snapshot *pool.Snapshot) (unwritten map[string]error, err error) {
	s.kept, unwritten = nil, map[string]error{}
	for _, p := range snapshot.Pools {
		if err := s.put(fileName(p), kind, poolDevices(p)); err != nil {
			unwritten[p.Config.Resource()] = err
		}
	}
	entries, _ := os.ReadDir(s.dir) // there is no folder before the first spec
	if !s.mustKeepInherited(snapshot, entries) {
		err = s.syncOriginal(snapshot, entries)
	}
	for _, entry := range entries {
		if name := entry.Name(); s.isStale(name, snapshot) {
			if failure := s.remove(name); failure != nil {
				s.kept, err = append(s.kept, name), errors.Join(err, failure)
			}
		}
	}
	s.swept = s.swept || knowsEveryPool(snapshot)
	s.last.Store(&result{files: s.kept, failed: err != nil || len(unwritten) > 0})
	return unwritten, err
}

func knowsEveryPool(s *pool.Snapshot) bool { return len(s.Waiting)+len(s.Skipped) == 0 }

func (s *Store) wrote(name string) bool { return slices.Contains(s.last.Load().files, name) }

// mustKeepInherited protects a predecessor's file of the original's names while
// pools wait for labels: pods may hold names that we would leave out.
func (s *Store) mustKeepInherited(snapshot *pool.Snapshot, entries []os.DirEntry) bool {
	return !s.swept && len(snapshot.Waiting) > 0 && !s.wrote(originalFile) &&
		slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == originalFile })
}

// isStale is true for what we wrote and no longer want and, once, for what a
// predecessor left. Any other file of our kind may be an overlapping instance's.
func (s *Store) isStale(name string, snapshot *pool.Snapshot) bool {
	switch {
	case slices.Contains(s.kept, name):
		return false
	case s.wrote(name):
		return true
	case s.swept || !isOurs(name):
		return false
	}
	return knowsEveryPool(snapshot) || slices.ContainsFunc(snapshot.Pools, func(p *pool.Pool) bool { return fileName(p) == name })
}

func isSpec(name string) bool { return filepath.Ext(name) == ".json" || filepath.Ext(name) == ".yaml" }

var ourFile = regexp.MustCompile(`^` + filePrefix + `([0-9a-f]{16}|net-rdma)\.json$`)

func isOurs(name string) bool { return ourFile.MatchString(name) }

// put writes a spec unless it is there already. Without devices there is none.
func (s *Store) put(name, kind string, devices []specs.Device) error {
	if len(devices) == 0 {
		return nil
	}
	s.kept = append(s.kept, name)
	data, err := encode(kind, devices)
	if err != nil {
		return err
	}
	path := filepath.Join(s.dir, name)
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	draft := filepath.Join(s.dir, filePrefix+rand.Text()+".tmp") // runtimes load only .json and .yaml
	if err = os.MkdirAll(s.dir, 0o755); err == nil {
		err = os.WriteFile(draft, data, 0o644)
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft)
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err)) // without the draft's random name
	}
	return nil
}

func (s *Store) remove(name string) error {
	if err := os.Remove(filepath.Join(s.dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Watch calls resync when a Sync is due though the pools have not changed, until
// ctx ends. A rewrite of our files is no cause, so two instances cannot fight.
func (s *Store) Watch(ctx context.Context, log *slog.Logger, resync func()) {
	missing := func(name string) bool {
		_, err := os.Stat(filepath.Join(s.dir, name))
		return err != nil
	}
	w := dirwatch.Watcher{
		Dirs:   []string{s.dir},
		Writes: true,
		Changed: func(path string) {
			if name := filepath.Base(path); isSpec(name) && (!isOurs(name) || missing(name)) {
				resync()
			}
		},
		Poll: func() {
			if last := s.last.Load(); last.failed || slices.ContainsFunc(last.files, missing) {
				resync()
			}
		},
		Log: log,
	}
	w.Run(ctx)
}
