// Package kubelet is the node's kubelet as seen through its folders. They hold kubelet's
// sockets, the sockets of this instance and of other instances, and kubelet's checkpoint.
package kubelet

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// peerProbeInterval is how often the sockets of other instances are probed.
// A killed instance leaves its socket in place, so inotify does not show the kill.
const peerProbeInterval = 250 * time.Millisecond

// A Kubelet follows kubelet's folders for one instance. It is safe for concurrent use.
type Kubelet struct {
	Paths
	log *slog.Logger
	// instance names this instance by its start time, in 16 hex digits. The time is
	// from the boot clock, so the newest instance sorts last even if someone sets the date.
	instance string
	// sockets counts the names that FreshSocket has returned.
	sockets atomic.Int64
	view    wake.Latest[View]

	mu sync.Mutex
	// sighted names the other instances' sockets that had an inotify event since the last survey.
	sighted []string

	// Only survey uses these. listed names the other instances' sockets that the last survey found.
	peers  map[peerID]*peer
	listed map[string]bool
}

// New looks at kubelet's folders, and removes the sockets that a killed instance left there.
func New(ctx context.Context, paths Paths, log *slog.Logger) *Kubelet {
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot) // every Linux has this clock
	k := &Kubelet{
		Paths:    paths,
		log:      log,
		instance: fmt.Sprintf("%016x", sinceBoot.Nano()),
		peers:    map[peerID]*peer{},
	}
	k.survey(ctx)
	return k
}

// Run surveys kubelet's folders after each change of a socket, and at intervals, until ctx ends.
func (k *Kubelet) Run(ctx context.Context) {
	surveyDue := wake.NewSignal()
	w := hostfs.Watcher{
		Dirs:    append(k.socketDirs(), filepath.Dir(k.Registry)),
		Changed: func(path string) { k.noteChange(path, surveyDue) },
		Poll:    surveyDue.Notify,
		Log:     k.log,
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { w.Run(ctx) })
	for {
		var probeDue <-chan time.Time
		if len(k.peers) > 0 {
			probeDue = time.After(peerProbeInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-surveyDue:
		case <-probeDue:
		}
		k.survey(ctx)
	}
}

// noteChange asks for a survey if path is a socket, or a folder for sockets.
func (k *Kubelet) noteChange(path string, surveyDue wake.Signal) {
	k.addSighting(filepath.Base(path))
	if strings.HasSuffix(path, ".sock") || slices.Contains(k.socketDirs(), path) {
		surveyDue.Notify()
	}
}
