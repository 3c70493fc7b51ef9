// Package dirwatch follows folders that may come and go, with inotify and a
// slow poll behind it.
package dirwatch

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	pollInterval = 2 * time.Second
	// blindInterval applies while inotify cannot be used.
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
	blind   bool
}

// Run calls Changed and Poll, one at a time, until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	if w.add == nil {
		w.add = (*fsnotify.Watcher).Add
	}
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
			poll.Reset(w.arm())
			w.Poll()
		case <-overflows:
			poll.Reset(0)
		case event := <-events:
			path := filepath.Clean(event.Name)
			if slices.Contains(w.Dirs, path) {
				poll.Reset(w.arm())
			}
			if event.Has(fsnotify.Create|fsnotify.Rename|fsnotify.Remove) || w.Writes && event.Has(fsnotify.Write) {
				w.Changed(path)
			}
		}
	}
}

// arm watches each folder that exists, and returns the time to the next poll.
func (w *Watcher) arm() time.Duration {
	err := w.addAll()
	switch {
	case err != nil && !w.blind:
		w.Log.Warn("cannot use inotify, so polling instead: check the sysctls fs.inotify.max_user_watches and max_user_instances",
			"folders", w.Dirs, "error", err)
	case err == nil && w.blind:
		w.Log.Info("inotify works again", "folders", w.Dirs)
	}
	if w.blind = err != nil; w.blind {
		return blindInterval
	}
	return pollInterval
}

func (w *Watcher) addAll() (err error) {
	if w.inotify == nil {
		if w.inotify, err = fsnotify.NewWatcher(); err != nil {
			return err
		}
	}
	for _, dir := range w.Dirs {
		if failure := w.add(w.inotify, dir); failure != nil && !errors.Is(failure, fs.ErrNotExist) {
			err = failure
		}
	}
	return err
}
