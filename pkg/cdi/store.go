package cdi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A Store keeps the pools' specs. They stay on exit, so that containers can restart
// while the plugin is down. It leaves alone the spec of a pool that it has never
// served, which may be another installation's, unless that is stale.
//
// A runtime remembers the major and minor of each device file until a spec
// changes. So a spec is written again at start, and whenever those numbers change.
type Store struct {
	dir string

	// mu lets Watch look at the rest.
	mu sync.Mutex
	// files holds the specs that this instance maintains, by name.
	files map[string]*hostfs.File
}

// NewStore returns the store of a folder.
func NewStore(dir string) *Store {
	hostfs.RemoveDrafts(dir, filePrefix)
	return &Store{dir: dir, files: map[string]*hostfs.File{}}
}

// Sync makes the specs match the snapshot. It tells, by resource, why a pool's
// spec could not be written, and apart from those returns any other failure.
func (s *Store) Sync(snapshot *pool.Snapshot) (unwritten map[string]string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unwritten = map[string]string{}
	unwanted := maps.Clone(s.files)
	for _, p := range snapshot.Pools {
		name := fileName(p.Config.Resource())
		delete(unwanted, name)
		if failure := s.set(name, p.Definitions()); failure != nil && len(p.Members) > 0 {
			unwritten[p.Config.Resource()] = failure.Error()
		} else {
			err = errors.Join(err, failure)
		}
	}
	delete(unwanted, originalFile)
	_ = os.Rename(filepath.Join(s.dir, releasedFile), filepath.Join(s.dir, originalFile)) // in one step, if it is there
	grants, replaced := originalNames(snapshot, definedOriginalNames(s.dir))
	if failure := s.set(originalFile, grants); failure != nil {
		err, replaced = errors.Join(err, failure), nil // their names would be left undefined
	}
	for _, name := range slices.AppendSeq(replaced, maps.Keys(unwanted)) {
		err = errors.Join(err, s.remove(name))
	}
	return unwritten, errors.Join(err, removeStale(s.dir, snapshot.Host))
}

// Try tells what Sync could not write, and changes no spec. Watch no longer looks after the specs until the next Sync.
func (s *Store) Try(snapshot *pool.Snapshot) (unwritten map[string]string) {
	s.Close()
	unwritten = map[string]string{}
	for _, p := range snapshot.Pools {
		if grants := p.Definitions(); len(grants) > 0 {
			file := hostfs.File{Path: filepath.Join(s.dir, fileName(p.Config.Resource()))}
			data, err := encode(grants)
			if err = cmp.Or(err, file.Try(data)); err != nil {
				unwritten[p.Config.Resource()] = err.Error()
			}
		}
	}
	return unwritten
}

// set writes a spec, or removes one that would have no device and so be invalid.
func (s *Store) set(name string, grants []pool.Grant) error {
	if len(grants) == 0 {
		return s.remove(name)
	}
	data, err := encode(grants)
	if err != nil {
		return err
	}
	if s.files[name] == nil {
		s.files[name] = &hostfs.File{Path: filepath.Join(s.dir, name)}
	}
	var numbers []byte
	for _, g := range grants {
		for _, m := range g.Members {
			for _, f := range m.Device.Files {
				numbers = fmt.Append(numbers, f.Number, " ")
			}
		}
	}
	if err = s.files[name].Write(data, string(numbers)); err != nil {
		s.files[name].Close() // the old spec is no longer looked after, and may be stale
	}
	return err
}

func (s *Store) remove(name string) error {
	if err := removeFile(filepath.Join(s.dir, name)); err != nil {
		return err
	}
	if file := s.files[name]; file != nil {
		file.Close()
	}
	delete(s.files, name)
	return nil
}

// Close leaves the specs to another instance. They stay in place.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		file.Close()
	}
	clear(s.files)
}

// Watch calls resync when someone else may have changed what Sync depends on, until ctx ends.
func (s *Store) Watch(ctx context.Context, log *slog.Logger, resync func()) {
	look := func() {
		if !s.intact() {
			resync()
		}
	}
	w := hostfs.Watcher{Dirs: []string{s.dir}, Writes: true, Poll: look, Log: log, Changed: func(path string) {
		if name := filepath.Base(path); name != originalFile && mayDefineOriginalNames(name) || isLostHookSpec(path) {
			resync()
		} else if filepath.Ext(name) == ".json" && !strings.HasPrefix(name, claimPrefix) {
			look()
		}
	}}
	w.Run(ctx)
}

func (s *Store) intact() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(slices.Collect(maps.Values(s.files)), func(f *hostfs.File) bool { return !f.Intact() })
}
