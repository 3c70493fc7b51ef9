package kubelet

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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// peerSilence is how long another instance may take to change its socket.
	peerSilence = time.Second
	// peerProbeInterval is how often other instances are probed: a kill makes no event.
	peerProbeInterval = 250 * time.Millisecond
)

// A View is what kubelet's folders show at one time.
type View struct {
	// StartedAt is when the newest kubelet.sock was made.
	StartedAt time.Time
	// PeerGoneAt tells, for each service, when the last instance that is gone fell silent.
	PeerGoneAt map[Service]time.Time

	peers map[Service]Peers
}

// Peers tells which other instances are running.
type Peers struct {
	// Other is true if any is, and Newer if one of them started after this one.
	Other, Newer bool
}

// Peers looks for instances that have a socket for any of the services.
func (v View) Peers(services ...Service) (all Peers) {
	for _, service := range services {
		all.Other = all.Other || v.peers[service].Other
		all.Newer = all.Newer || v.peers[service].Newer
	}
	return all
}

// A peer is another instance's socket for one service.
type peer struct {
	// silentSince is zero while one of its sockets answers.
	silentSince time.Time
	answered    bool
}

// Run follows kubelet's folders until ctx ends.
func (k *Kubelet) Run(ctx context.Context) {
	due := wake.NewSignal()
	dirs := k.socketDirs()
	w := hostfs.Watcher{
		Dirs: append(slices.Clone(dirs), filepath.Dir(k.Registry)),
		Changed: func(path string) {
			if _, ok := k.peerOf(filepath.Base(path)); ok {
				k.mu.Lock()
				k.sighted = append(k.sighted, filepath.Base(path))
				k.mu.Unlock()
			}
			if strings.HasSuffix(path, ".sock") || slices.Contains(dirs, path) {
				due.Notify()
			}
		},
		Poll: due.Notify,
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
	v := View{PeerGoneAt: map[Service]time.Time{}, peers: map[Service]Peers{}}
	maps.Copy(v.PeerGoneAt, before.PeerGoneAt)
	for _, dir := range k.PluginDirs {
		if info, err := os.Stat(Socket(dir)); err == nil && info.ModTime().After(v.StartedAt) {
			v.StartedAt = info.ModTime()
		}
	}
	v.StartedAt = cmp.Or(v.StartedAt, before.StartedAt)
	k.noteSightings()
	answering := k.probePeers(ctx)
	for id, p := range k.peers {
		switch {
		case answering[id]:
			p.silentSince, p.answered = time.Time{}, true
		case p.silentSince.IsZero() || time.Since(p.silentSince) < peerSilence: // it may be between two sockets
			p.silentSince = cmp.Or(p.silentSince, time.Now())
		default:
			if p.silentSince.After(v.PeerGoneAt[id.service]) {
				v.PeerGoneAt[id.service] = p.silentSince
			}
			delete(k.peers, id)
			continue
		}
		if p.answered {
			v.peers[id.service] = Peers{Other: true, Newer: v.peers[id.service].Newer || id.instance > k.instance}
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
		if id, _ := k.peerOf(name); !k.listed[name] {
			k.peers[id] = cmp.Or(k.peers[id], &peer{})
			k.peers[id].silentSince = time.Time{}
		}
	}
	k.sighted = nil
}

// probePeers notes every other instance that has a socket, and returns those that answer.
func (k *Kubelet) probePeers(ctx context.Context) map[peerID]bool {
	answering := map[peerID]bool{}
	k.listed = map[string]bool{}
	for _, dir := range k.socketDirs() {
		entries, _ := os.ReadDir(dir) // an absent folder has no sockets
		for _, entry := range entries {
			id, ok := k.peerOf(entry.Name())
			if !ok || entry.Type() != fs.ModeSocket {
				continue
			}
			k.listed[entry.Name()] = true
			err := knockOrRemove(ctx, filepath.Join(dir, entry.Name()))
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
