package plugin

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
)

const (
	// peerSilence is how long another instance may take to change its socket.
	peerSilence = time.Second
	// peerProbeInterval is how often other instances are probed: a kill makes no event.
	peerProbeInterval = 250 * time.Millisecond
)

// A view is what servers need to know of kubelet's folders.
type view struct {
	// socketModTime is when the newest kubelet.sock was made, in nanoseconds.
	socketModTime int64
	// shared marks, by hash, the resources that another instance serves too.
	shared map[string]bool
	// peerGoneAt tells, by hash, when the last instance that is gone fell silent.
	peerGoneAt map[string]time.Time
}

type peerID struct{ resource, instance string }

// A peer is another instance's server for one resource.
type peer struct {
	// silentSince is zero while one of its sockets answers.
	silentSince time.Time
}

// Run follows kubelet's folders until ctx ends.
func (k *Kubelet) Run(ctx context.Context) {
	due := alarm.New()
	dirs := k.socketDirs()
	w := dirwatch.Watcher{
		Dirs: append(slices.Clone(dirs), filepath.Dir(k.registry)),
		Changed: func(path string) {
			if name := filepath.Base(path); k.isPeers(name) {
				k.mu.Lock()
				k.sighted = append(k.sighted, name)
				k.mu.Unlock()
			}
			if strings.HasSuffix(path, ".sock") || slices.Contains(dirs, path) {
				due.Ring()
			}
		},
		Poll: due.Ring,
		Log:  k.log,
	}
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { w.Run(ctx) })
	for {
		var probe <-chan time.Time
		if len(k.peers) > 0 {
			probe = time.After(peerProbeInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-probe:
		}
		k.survey(ctx)
	}
}

// survey publishes a fresh view.
func (k *Kubelet) survey(ctx context.Context) {
	before, _ := k.view.Get()
	v := view{socketModTime: before.socketModTime, shared: map[string]bool{}, peerGoneAt: map[string]time.Time{}}
	maps.Copy(v.peerGoneAt, before.peerGoneAt)
	for _, dir := range k.pluginDirs {
		if info, err := os.Stat(kubeletSocket(dir)); err == nil {
			v.socketModTime = max(v.socketModTime, info.ModTime().UnixNano())
		}
	}
	k.noteSightings()
	answering := k.probePeers(ctx)
	for id, p := range k.peers {
		switch {
		case answering[id]:
			p.silentSince = time.Time{}
			v.shared[id.resource] = true
		case p.silentSince.IsZero() || time.Since(p.silentSince) < peerSilence: // it may be between two sockets
			p.silentSince = cmp.Or(p.silentSince, time.Now())
			v.shared[id.resource] = v.shared[id.resource] || before.shared[id.resource]
		default:
			if p.silentSince.After(v.peerGoneAt[id.resource]) {
				v.peerGoneAt[id.resource] = p.silentSince
			}
			delete(k.peers, id)
		}
	}
	k.view.Set(v)
}

// noteSightings counts a socket that no survey has listed. It may have come and
// gone since the last, and that is long enough for kubelet to switch to it.
func (k *Kubelet) noteSightings() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range k.sighted {
		if !k.listed[name] {
			k.peers[peerOf(name)] = &peer{}
		}
	}
	k.sighted = nil
}

func (k *Kubelet) isPeers(name string) bool {
	return socketName.MatchString(name) && peerOf(name).instance != k.instance
}

func peerOf(name string) peerID {
	parts := socketName.FindStringSubmatch(name)
	return peerID{parts[1], parts[2]}
}

// probePeers notes every other instance that has a socket, and returns those that answer.
func (k *Kubelet) probePeers(ctx context.Context) map[peerID]bool {
	answering := map[peerID]bool{}
	k.listed = map[string]bool{}
	for _, dir := range k.socketDirs() {
		entries, _ := os.ReadDir(dir) // an absent folder has no sockets
		for _, entry := range entries {
			if !k.isPeers(entry.Name()) || entry.Type() != fs.ModeSocket {
				continue
			}
			k.listed[entry.Name()] = true
			id, path := peerOf(entry.Name()), filepath.Join(dir, entry.Name())
			err := unixsocket.KnockOrRemove(ctx, path)
			if err != nil && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, syscall.EAGAIN) {
				continue // it is gone, or can tell us nothing: each survey would find it gone anew
			}
			if k.peers[id] == nil {
				k.peers[id] = &peer{}
			}
			answering[id] = answering[id] || err == nil || errors.Is(err, syscall.EAGAIN)
		}
	}
	return answering
}
