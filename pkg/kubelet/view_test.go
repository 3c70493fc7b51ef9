package kubelet

import (
	"os"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestStartedAtIsThatOfTheNewestKubeletSocketEverSeen(t *testing.T) {
	k := newInstance(t, newPaths(t))
	if got := surveyed(t, k).StartedAt; !got.IsZero() {
		t.Errorf("without a socket, kubelet has started at %v", got)
	}
	newest := time.Unix(2000, 0)
	for i, made := range []time.Time{newest, time.Unix(1000, 0)} {
		listen(t, Socket(k.PluginDirs[i]))
		setTime(t, Socket(k.PluginDirs[i]), made)
	}
	if got := surveyed(t, k).StartedAt; !got.Equal(newest) {
		t.Errorf("with two sockets, kubelet has started at %v", got)
	}
	for _, dir := range k.PluginDirs {
		rig.Must(t, os.Remove(Socket(dir)))
	}
	if got := surveyed(t, k).StartedAt; !got.Equal(newest) {
		t.Errorf("after the sockets are gone, kubelet has started at %v", got)
	}
}

func TestPeersOfAnyOfTheServicesCount(t *testing.T) {
	view := View{peers: map[Service]Peers{DRA: {Other: true, Newer: true}}}
	if got := view.Peers(DRA, ib); got != (Peers{Other: true, Newer: true}) {
		t.Errorf("got %+v", got)
	}
}
