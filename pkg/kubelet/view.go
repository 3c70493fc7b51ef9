package kubelet

import (
	"cmp"
	"context"
	"maps"
	"os"
	"time"
)

// A View is what kubelet's folders show at one time.
type View struct {
	// StartedAt is when the newest kubelet.sock was made. It keeps its value while there is no kubelet.sock.
	StartedAt time.Time
	// PeerGoneAt tells, for each service, when the last instance that has ended stopped answering.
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

// View returns the result of the last survey, and a channel that is closed after the next.
func (k *Kubelet) View() (View, <-chan struct{}) { return k.view.Get() }

// survey looks at kubelet's folders, and publishes a new view.
func (k *Kubelet) survey(ctx context.Context) {
	before, _ := k.view.Get()
	startedAt := cmp.Or(k.newestSocketTime(), before.StartedAt)

	k.applySightings()
	answering := k.probePeers(ctx)
	ended := k.updatePeers(answering)

	goneAt := map[Service]time.Time{}
	maps.Copy(goneAt, before.PeerGoneAt)
	for id, silentSince := range ended {
		if silentSince.After(goneAt[id.service]) {
			goneAt[id.service] = silentSince
		}
	}
	k.view.Set(View{StartedAt: startedAt, PeerGoneAt: goneAt, peers: k.runningPeers()})
}

// newestSocketTime returns when the newest kubelet.sock was made, or zero if there is none.
func (p Paths) newestSocketTime() time.Time {
	var newest time.Time
	for _, dir := range p.PluginDirs {
		info, err := os.Stat(Socket(dir))
		if err == nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
	}
	return newest
}
