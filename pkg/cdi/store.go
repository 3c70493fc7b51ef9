package cdi

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/ownedfile"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A Store keeps our specs in /var/run/cdi. They stay on exit, so that
// containers can restart while the plugin is down.
//
// A runtime remembers the major and minor of each device file until a spec
// changes. So a spec is written again at start, and whenever those numbers change.
type Store struct {
	dir string
	// files holds the specs that this instance maintains, by name.
	files map[string]*ownedfile.File
	// inherited holds the specs that were there at start, as of the last Sync. It is nil before the first.
	inherited map[string]fileState

	// mu lets Watch look at the files, and at failed.
	mu     sync.Mutex
	failed bool
}

// NewStore returns the store of the host under root.
func NewStore(root string) *Store {
	return &Store{dir: Dir(root), files: map[string]*ownedfile.File{}}
}

// Dir returns the folder of CDI specs on the host under root.
func Dir(root string) string { return filepath.Join(root, "/var/run/cdi") }

// Sync makes the specs match the snapshot. It returns, by resource, the pools
// whose spec could not be written, and apart from those any other failure.
func (s *Store) Sync(snapshot *pool.Snapshot) (unwritten map[string]error, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := makePlan(snapshot, s.look())
	unwritten = map[string]error{}
	for _, spec := range p.write {
		if failure := s.write(spec); failure != nil && spec.resource != "" {
			unwritten[spec.resource] = failure
		} else if failure != nil {
			err = failure
			p.replaced = nil // their names would be left undefined
		}
	}
	for _, name := range slices.Concat(p.remove, p.replaced) {
		err = errors.Join(err, s.remove(name))
	}
	s.failed = err != nil || len(unwritten) > 0
	return unwritten, err
}

// look describes the folder.
func (s *Store) look() folder {
	entries, _ := os.ReadDir(s.dir) // there is no folder before the first spec
	if s.inherited == nil {
		ownedfile.RemoveDrafts(s.dir, filePrefix)
		s.inherited = map[string]fileState{}
		for _, entry := range entries {
			if isOurs(entry.Name()) {
				s.inherited[entry.Name()] = fileState{inherited: true, wasInUse: ownedfile.Locked(filepath.Join(s.dir, entry.Name()))}
			}
		}
	}
	f := folder{files: map[string]fileState{}, leftovers: s.leftovers(entries)}
	for name, state := range s.inherited {
		state.othersOwn = ownedfile.Locked(filepath.Join(s.dir, name))
		s.inherited[name] = state
		f.files[name] = state
	}
	for name, file := range s.files {
		f.files[name] = fileState{othersOwn: file.Yielded()}
	}
	return f
}

func (s *Store) write(spec specFile) error {
	data, err := encode(spec.kind, spec.devices)
	if err != nil {
		return err
	}
	if s.files[spec.name] == nil {
		s.files[spec.name] = &ownedfile.File{Path: filepath.Join(s.dir, spec.name)}
		delete(s.inherited, spec.name)
	}
	return s.files[spec.name].Write(data, []byte(spec.numbers))
}

func (s *Store) remove(name string) error {
	if err := os.Remove(filepath.Join(s.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if file := s.files[name]; file != nil {
		file.Close()
	}
	delete(s.files, name)
	delete(s.inherited, name)
	return nil
}

// Close leaves the specs to another instance. They stay in place.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		file.Close()
	}
}

func isSpec(name string) bool { return filepath.Ext(name) == ".json" || filepath.Ext(name) == ".yaml" }

var ourFile = regexp.MustCompile(`^` + filePrefix + `([0-9a-f]{16}|net-rdma)\.json$`)

func isOurs(name string) bool { return ourFile.MatchString(name) }

// Watch calls resync when a Sync is due though the pools have not changed, until ctx ends.
func (s *Store) Watch(ctx context.Context, log *slog.Logger, resync func()) {
	look := func() {
		if s.outdated() {
			resync()
		}
	}
	w := dirwatch.Watcher{
		Dirs:   []string{s.dir},
		Writes: true,
		Changed: func(path string) {
			if name := filepath.Base(path); isOurs(name) {
				look()
			} else if isSpec(name) && !strings.HasPrefix(name, filePrefix) {
				resync()
			}
		},
		Poll: look,
		// The end of another instance, or of a failure, is no event.
		Interval: dirwatch.Tick,
		Log:      log,
	}
	w.Run(ctx)
}

func (s *Store) outdated() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.files {
		if !file.InPlace() && !file.Yielded() {
			return true
		}
	}
	for name, state := range s.inherited {
		if state.othersOwn && !ownedfile.Locked(filepath.Join(s.dir, name)) {
			return true
		}
	}
	return s.failed
}
