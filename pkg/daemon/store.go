package daemon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A folder of the store has these files, in one format.
const (
	// stateFile has the whole state. The loop writes it, and so does not wait for the disk.
	stateFile = "state.json"
	// keptFile has what outlives a reboot, and is synced.
	keptFile = "kept.json"
)

// A Store keeps the state of one installation.
//
// It has a hidden folder below kubelet's device-plugins, which every deployment mounts and which
// kubelet leaves alone. A node can have several installations, even with the same flags, so the
// folder is named after the resources of the config in force. With a state folder, stateFile is there.
type Store struct {
	hostRoot, stateDir, hidden string
	// bootID is empty if unknown.
	bootID string

	// folder is the one with the newest keptFile. After Load, only keep uses it.
	folder string
	file   hostfs.File
	kept   wake.Latest[keptState]
}

type keptState struct {
	folder string
	State
}

// NewStore returns the store for these flags. stateDir may be empty.
func NewStore(hostRoot, kubeletRoot, stateDir string) *Store {
	dirs := kubelet.PathsOf(hostRoot, kubeletRoot).PluginDirs
	exists := func(dir string) bool { _, err := os.Stat(dir); return err == nil }
	dir := dirs[max(0, slices.IndexFunc(dirs, exists))]
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return &Store{
		hostRoot: hostRoot, stateDir: stateDir, bootID: strings.TrimSpace(string(boot)),
		hidden: filepath.Join(dir, ".k8s-rdma-shared-dp", hash(filepath.Clean(stateDir))),
	}
}

func hash(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(texts)), " ")))
	return hex.EncodeToString(sum[:8])
}

// Load reads the saved state of the installation with this config file. An error tells
// that some state could not be read. The result is of use all the same.
func (s *Store) Load(file File) (State, error) {
	state, err := s.read(config.ParseVersion(file.Name, file.Data))
	if state.BootID != "" && state.BootID != s.bootID { // a state without one is in a folder that a reboot clears
		state = state.lasting()
	}
	state.BootID = s.bootID
	return state, err
}

// lasting returns what outlives a reboot.
func (s State) lasting() State {
	return State{Config: s.Config, Embedded: s.Embedded, Memory: s.Memory.AfterReboot()}
}

func (s *Store) read(file config.Version) (State, error) {
	var kept State
	var failure error
	for _, folder := range newestFirst(s.hidden) {
		state, err := readState(filepath.Join(folder, stateFile), filepath.Join(folder, keptFile))
		if err != nil { // a loss of power can leave stateFile empty
			failure = cmp.Or(failure, err)
			state, _ = readState(filepath.Join(folder, keptFile))
		}
		if state.Config != nil && s.owns(folder, state, file) {
			kept, s.folder = state, folder
			break
		}
	}
	if s.stateDir == "" {
		return kept, failure
	}
	state, err := readState(s.statePath(""))
	if state.Config == nil {
		state = kept
	}
	return state, cmp.Or(err, failure)
}

// owns reports whether a folder is this installation's. Without a state folder that is so if its config
// has a resource of the file. A faulty file may have lost its names, and takes any that no instance uses.
func (s *Store) owns(folder string, state State, file config.Version) bool {
	named := config.Status{InForce: file}.Served().Resources()
	shares := slices.ContainsFunc(state.InForce().Served().Resources(), func(r string) bool { return slices.Contains(named, r) })
	return s.stateDir != "" || shares || len(file.Faults()) > 0 && !hostfs.Locked(filepath.Join(folder, stateFile))
}

func newestFirst(dir string) []string {
	entries, _ := os.ReadDir(dir) // there is none before the first start
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			changed[filepath.Join(dir, entry.Name())] = info.ModTime()
		}
	}
	return slices.SortedFunc(maps.Keys(changed), func(a, b string) int { return changed[b].Compare(changed[a]) })
}

func (s *Store) statePath(folder string) string {
	if s.stateDir != "" {
		folder = filepath.Join(s.hostRoot, s.stateDir)
	}
	return filepath.Join(folder, stateFile)
}

// write saves the state of a config with these resources. Only the loop calls it.
func (s *Store) write(state State, resources []string) error {
	folder := filepath.Join(s.hidden, hash(resources...))
	earlier := cmp.Or(s.file.Path, s.statePath(folder))
	moveTo(&s.file, s.statePath(folder))
	err := replace(&s.file, state, earlier)
	s.kept.Set(keptState{folder, state.lasting()})
	return err
}

// replace writes a state. If it cannot, as on a full disk, an older config at the
// earlier path must not come back at a restart. Removing that may also make room.
func replace(file *hostfs.File, state State, earlier string) error {
	err := state.writeTo(file)
	if err == nil {
		return nil
	}
	if old, _ := readState(earlier); old.Config != nil && !bytes.Equal(old.Config, state.Config) && os.Remove(earlier) == nil {
		file.Close()
		return state.writeTo(file)
	}
	return err
}

func moveTo(file *hostfs.File, path string) {
	if file.Path != path {
		file.Close()
		file.Path = path
		hostfs.RemoveDrafts(filepath.Split(path))
	}
}

// keep syncs each new state to the disk, until ctx ends.
func (s *Store) keep(ctx context.Context, log *slog.Logger) {
	file, failures := hostfs.File{Durable: true}, journal.New(log)
	defer file.Close()
	for {
		kept, replaced := s.kept.Get()
		var retry <-chan time.Time
		if err := s.sync(kept, &file); err != nil {
			failures.Set(journal.Failure(slog.LevelWarn, "the kept config",
				"cannot keep the config in force, so a reboot would forget it: is the folder writable, with room?", err))
			retry = time.After(wake.Until(wake.Tick))
		} else {
			failures.Set()
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-retry:
		}
	}
}

// sync removes the earlier folder only once the new one is on the disk.
func (s *Store) sync(kept keptState, file *hostfs.File) error {
	if kept.folder == "" {
		return nil
	}
	s.folder = cmp.Or(s.folder, kept.folder)
	moveTo(file, filepath.Join(kept.folder, keptFile))
	if err := replace(file, kept.State, filepath.Join(s.folder, keptFile)); err != nil || s.folder == kept.folder {
		return err
	}
	earlier := s.folder
	s.folder = kept.folder
	return os.RemoveAll(earlier)
}
