package daemon

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A saver writes the two files of a [Store].
type saver struct {
	store Store
	// whole writes state.json. Only the loop uses it.
	whole stateWriter
	// kept writes kept.json. Only [saver.keep] uses it, and takes what to write from toKeep.
	kept   stateWriter
	toKeep wake.Latest[keptState]
}

// A keptState is what outlives a reboot, with the hidden folder for it.
type keptState struct {
	State
	folder string
}

// newSaver takes the hidden folder from which the state was loaded, or "".
func newSaver(store Store, folder string) *saver {
	s := &saver{store: store}
	s.kept.file.Durable = true
	if folder != "" {
		s.whole.lastPath = store.statePath(folder)
		s.kept.lastPath = filepath.Join(folder, keptFile)
	}
	return s
}

// save writes state.json for a config with these resources, and hands the rest of the work to [saver.keep].
func (s *saver) save(state State, resources []string) error {
	folder := s.store.folderFor(resources)
	err := s.whole.write(s.store.statePath(folder), state)
	s.toKeep.Set(keptState{State: state.afterReboot(), folder: folder})
	return err
}

// close unlocks state.json. Call it after the loop has ended.
func (s *saver) close() { s.whole.file.Close() }

// keep writes kept.json after each save, until ctx ends.
func (s *saver) keep(ctx context.Context, log *slog.Logger) {
	defer s.kept.file.Close()
	failures := journal.New(log)
	for {
		state, replaced := s.toKeep.Get()
		var retry <-chan time.Time
		if err := s.writeKept(state); err != nil {
			failures.Set(journal.Failure(slog.LevelWarn, "the kept config",
				"cannot save the config, so the plugin would forget it at a reboot: check that the folder is writable, and has free space", err))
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

// writeKept writes kept.json. If the config's resources have changed, it
// then removes their earlier folder. So the disk has one of the two at all times.
func (s *saver) writeKept(state keptState) error {
	if state.folder == "" {
		return nil // nothing has been saved yet
	}
	path := filepath.Join(state.folder, keptFile)
	earlierPath := cmp.Or(s.kept.lastPath, path)
	if err := s.kept.write(path, state.State); err != nil {
		return err
	}
	if earlierPath == path {
		return nil
	}
	return os.RemoveAll(filepath.Dir(earlierPath))
}

// A stateWriter writes one state file, whose path changes when the config's resources do.
type stateWriter struct {
	file hostfs.File
	// lastPath is where the state was last written, by this instance or by the one before. It may be empty.
	lastPath string
}

// write replaces the file at path in one step.
func (w *stateWriter) write(path string, state State) error {
	data, err := encodeState(state)
	if err != nil {
		return err
	}
	if w.file.Path != path {
		w.file.Close()
		w.file.Path = path
		hostfs.RemoveDrafts(filepath.Dir(path), filepath.Base(path))
	}

	err = w.file.Write(data, "")
	if err != nil && removeOlderConfig(cmp.Or(w.lastPath, path), state.Config) {
		err = w.file.Write(data, "") // the removal may have made room
	}
	if err == nil {
		w.lastPath = path
	}
	return err
}

// removeOlderConfig removes a state file that has another config than the one in force, and reports whether it has done so.
// If the new state cannot be written, as on a full disk, a restart must not bring that older config back.
func removeOlderConfig(path string, inForce []byte) bool {
	saved, _ := readState(path) // a file that cannot be read brings nothing back
	if !saved.isSaved() || bytes.Equal(saved.Config, inForce) {
		return false
	}
	return os.Remove(path) == nil
}
