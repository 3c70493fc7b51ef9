package kubelet

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// peerSilence is how long another instance may have no socket that answers, before it counts as ended.
// An instance that registers again has none for a moment.
const peerSilence = time.Second

// A peer is one service of another instance. Its socket changes each time that it registers.
type peer struct {
	// silentSince is zero while one of its sockets answers.
	silentSince time.Time
	// hasAnswered is false if the peer is known only from an inotify event, or from a dead socket.
	hasAnswered bool
}

// addSighting remembers an inotify event for the next survey, if the file is a socket of another instance.
func (k *Kubelet) addSighting(name string) {
	if _, isPeer := k.peerOf(name); !isPeer {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sighted = append(k.sighted, name)
}

// applySightings takes each new socket that inotify has shown as a sign that its instance is alive.
// The socket may have come and gone between two surveys, and that is long enough for kubelet to switch to it.
func (k *Kubelet) applySightings() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range k.sighted {
		if k.listed[name] {
			continue // the last survey has probed this socket
		}
		id, _ := k.peerOf(name)
		k.addPeer(id)
		k.peers[id].silentSince = time.Time{}
	}
	k.sighted = nil
}

// addPeer does nothing if the peer is known.
func (k *Kubelet) addPeer(id peerID) {
	if k.peers[id] == nil {
		k.peers[id] = &peer{}
	}
}

// probePeers adds a peer for each socket of another instance, and returns the peers that answer.
func (k *Kubelet) probePeers(ctx context.Context) map[peerID]bool {
	answering := map[peerID]bool{}
	k.listed = map[string]bool{}
	for _, dir := range k.socketDirs() {
		entries, _ := os.ReadDir(dir) // an absent folder has no sockets
		for _, entry := range entries {
			id, isPeer := k.peerOf(entry.Name())
			if !isPeer || entry.Type() != fs.ModeSocket {
				continue
			}
			k.listed[entry.Name()] = true
			err := knockOrRemove(ctx, filepath.Join(dir, entry.Name()))
			// After any other error the socket is gone, or cannot be used or removed. It then
			// adds no peer, since each survey would report the end of that peer once more.
			switch {
			case err == nil, errors.Is(err, syscall.EAGAIN): // EAGAIN means that the listener's queue is full
				k.addPeer(id)
				answering[id] = true
			case errors.Is(err, syscall.ECONNREFUSED):
				k.addPeer(id)
			}
		}
	}
	return answering
}

// updatePeers records which peers have answered, and forgets those that have been silent for too long.
// It returns the forgotten peers, each with the time at which it stopped answering.
func (k *Kubelet) updatePeers(answering map[peerID]bool) map[peerID]time.Time {
	ended := map[peerID]time.Time{}
	for id, p := range k.peers {
		switch {
		case answering[id]:
			p.silentSince = time.Time{}
			p.hasAnswered = true
		case p.silentSince.IsZero():
			p.silentSince = time.Now()
		case time.Since(p.silentSince) >= peerSilence:
			ended[id] = p.silentSince
			delete(k.peers, id)
		}
	}
	return ended
}

// runningPeers tells, for each service, whether other instances offer it.
func (k *Kubelet) runningPeers() map[Service]Peers {
	running := map[Service]Peers{}
	for id, p := range k.peers {
		if !p.hasAnswered {
			continue
		}
		isNewer := id.instance > k.instance
		running[id.service] = Peers{Other: true, Newer: isNewer || running[id.service].Newer}
	}
	return running
}
