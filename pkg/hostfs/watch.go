package hostfs

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// pollInterval is the time between polls while inotify watches every folder.
	pollInterval = 5 * wake.Tick
	// blindInterval is the time between polls while inotify cannot be used.
	blindInterval = 250 * time.Millisecond
)

// A Watcher follows the entries of some folders.
type Watcher struct {
	// Dirs need not exist. To see one appear at once, list its parent too.
	Dirs []string
	// Changed is called with each entry that was made, renamed or removed.
	Changed func(path string)
	// Writes count as changes only if this is set: device files are written to all the time.
	Writes bool
	// Poll is called once the watches are set, and then at intervals: it should
	// look for changes that came without an event.
	Poll func()
	Log  *slog.Logger

	add     func(*fsnotify.Watcher, string) error // replaced in tests
	inotify *fsnotify.Watcher
	journal *journal.Journal
}

// Run calls Changed and Poll, one at a time, until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	if w.add == nil {
		w.add = (*fsnotify.Watcher).Add
	}
	w.journal = journal.New(w.Log)
	defer func() {
		if w.inotify != nil {
			_ = w.inotify.Close()
		}
	}()
	poll := time.NewTimer(0)
	defer poll.Stop()
	for {
		var events <-chan fsnotify.Event
		var overflows <-chan error
		if w.inotify != nil {
			events, overflows = w.inotify.Events, w.inotify.Errors
		}
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
			untilPoll := w.renewWatches()
			poll.Reset(untilPoll)
			w.Poll()
		case <-overflows: // events were lost, and only a poll can find those changes
			poll.Reset(0)
		case event := <-events:
			path := filepath.Clean(event.Name)
			if slices.Contains(w.Dirs, path) { // one of the folders has come or gone
				untilPoll := w.renewWatches()
				poll.Reset(untilPoll)
			}
			if w.isChange(event) {
				w.Changed(path)
			}
		}
	}
}

// isChange reports whether Changed is called for an event.
func (w *Watcher) isChange(event fsnotify.Event) bool {
	isWrite := w.Writes && event.Has(fsnotify.Write)
	return isWrite || event.Has(fsnotify.Create|fsnotify.Rename|fsnotify.Remove)
}

// renewWatches watches each folder that exists, and returns the time to the next poll.
func (w *Watcher) renewWatches() time.Duration {
	needsPoll, err := w.addAll()
	if err != nil {
		const message = "cannot use inotify, so polling instead: " +
			"check the sysctls fs.inotify.max_user_watches and max_user_instances"
		e := journal.Failure(slog.LevelWarn, "the watch on "+w.Dirs[0], message, err)
		e.Ended = "inotify works again"
		w.journal.Set(e)
		return wake.Until(blindInterval)
	}
	w.journal.Set()
	if needsPoll {
		return wake.Until(wake.Tick)
	}
	return wake.Until(pollInterval)
}

// addAll watches each folder. needsPoll tells that a folder is absent, and that no event would show it appear.
func (w *Watcher) addAll() (needsPoll bool, err error) {
	if w.inotify == nil {
		w.inotify, err = fsnotify.NewWatcher()
		if err != nil {
			return false, err
		}
	}
	for _, dir := range w.Dirs {
		failure := w.add(w.inotify, dir)
		switch {
		case errors.Is(failure, fs.ErrNotExist):
			isParentWatched := slices.Contains(w.Dirs, filepath.Dir(dir))
			needsPoll = needsPoll || !isParentWatched
		case failure != nil:
			err = failure
		}
	}
	return needsPoll, err
}
