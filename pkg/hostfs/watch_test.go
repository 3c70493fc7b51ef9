package hostfs

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fsnotify/fsnotify"
	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A watcher that has stopped must leave no goroutine of inotify.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type probe struct {
	paths sync.Map
	polls atomic.Int64
	log   rig.Log
}

func start(t *testing.T, w *Watcher) *probe {
	t.Helper()
	p := &probe{}
	w.Changed = func(path string) { p.paths.Store(path, true) }
	w.Poll = func() { p.polls.Add(1) }
	w.Log = slog.New(slog.NewTextHandler(&p.log, nil))
	var running sync.WaitGroup
	running.Go(func() { w.Run(t.Context()) })
	t.Cleanup(running.Wait)
	rig.Await(t, "the first poll", func() bool { return p.polls.Load() > 0 })
	return p
}

func (p *probe) seesNewFolder(t *testing.T, path string) {
	t.Helper()
	p.paths.Delete(path)
	if err := os.Mkdir(path, 0o755); err != nil {
		t.Fatal(err)
	}
	rig.Await(t, "an event for "+path, func() bool { _, seen := p.paths.Load(path); return seen })
}

func TestFollowsAFolderThatComesAndGoes(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "infiniband")
	p := start(t, &Watcher{Dirs: []string{parent, dir}})
	for _, name := range []string{"first", "second"} {
		p.seesNewFolder(t, dir)
		p.seesNewFolder(t, filepath.Join(dir, name))
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
		p.seesNewFolder(t, filepath.Join(parent, name)) // so the removal's events are through
	}
	if log := p.log.String(); log != "" {
		t.Errorf("logged %s", log)
	}
}

func TestWritesCountOnlyIfAskedFor(t *testing.T) {
	for _, writes := range []bool{false, true} {
		file := filepath.Join(t.TempDir(), "rdma_cm")
		write := func() {
			if err := os.WriteFile(file, []byte("x"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		write()
		p := start(t, &Watcher{Dirs: []string{filepath.Dir(file)}, Writes: writes})
		write()
		p.seesNewFolder(t, file+".later")
		if _, seen := p.paths.Load(file); seen != writes {
			t.Errorf("with Writes %t, the write was seen: %t", writes, seen)
		}
	}
}

func TestPollsWhileOutOfWatchesAndRecovers(t *testing.T) {
	var fixed atomic.Bool
	dir := t.TempDir()
	p := start(t, &Watcher{Dirs: []string{dir}, add: func(w *fsnotify.Watcher, dir string) error {
		if !fixed.Load() {
			return syscall.ENOSPC
		}
		return w.Add(dir)
	}})
	rig.Await(t, "more polls", func() bool { return p.polls.Load() >= 3 })
	fixed.Store(true)
	rig.Await(t, "recovery", func() bool { return p.log.Count("inotify works again") == 1 })
	p.seesNewFolder(t, filepath.Join(dir, "new"))
	if n := p.log.Count("max_user_watches"); n != 1 {
		t.Errorf("the fix was logged %d times, want once:\n%s", n, &p.log)
	}
}

func TestPollsSoonerWhileAFolderCouldAppearWithoutAnEvent(t *testing.T) {
	parent := t.TempDir()
	absent := filepath.Join(parent, "absent")
	file := filepath.Join(parent, "file")
	rig.Must(t, os.WriteFile(file, nil, 0o644))
	for name, c := range map[string]struct {
		dirs []string
		want time.Duration
	}{
		"each folder is watched":               {dirs: []string{parent}, want: pollInterval},
		"an absent folder's parent is watched": {dirs: []string{parent, absent}, want: pollInterval},
		"an absent folder's parent is not":     {dirs: []string{absent}, want: wake.Tick},
		"a folder cannot be watched":           {dirs: []string{file + "/below"}, want: blindInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := Watcher{Dirs: c.dirs, add: (*fsnotify.Watcher).Add, journal: journal.New(slog.New(slog.DiscardHandler))}
			got := w.renewWatches()
			rig.Must(t, w.inotify.Close())
			if got != c.want {
				t.Errorf("%s: the next poll is in %v, want %v", name, got, c.want)
			}
		})
	}
}
