package kubelet

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestInstancesSeeEachOtherAndWhichIsNewer(t *testing.T) {
	paths := newPaths(t)
	older, newer := instanceAt(t, paths, time.Hour), instanceAt(t, paths, 2*time.Hour)
	listen(t, newSocketPath(older, ib))
	listen(t, newSocketPath(newer, ib))
	listen(t, newSocketPath(newer, DRA))
	listen(t, filepath.Join(paths.PluginDirs[1], "rdma-0123456789-abcdef-1.sock"))
	for name, c := range map[string]struct {
		viewer  *Kubelet
		service Service
		want    Peers
	}{
		"a newer instance":            {viewer: older, service: ib, want: Peers{Other: true, Newer: true}},
		"an older instance":           {viewer: newer, service: ib, want: Peers{Other: true}},
		"a newer DRA driver":          {viewer: older, service: DRA, want: Peers{Other: true, Newer: true}},
		"only its own socket":         {viewer: newer, service: DRA},
		"a service that nobody has":   {viewer: older, service: ServiceOf("rdma/other")},
		"a name that tells of no age": {viewer: older, service: "0123456789", want: Peers{Other: true}},
	} {
		if got := surveyed(t, c.viewer).Peers(c.service); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

// withPeer runs a test on a fake clock. It gets an instance, and the path for a socket of another instance.
func withPeer(t *testing.T, test func(t *testing.T, k *Kubelet, socket string)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		paths := newPaths(t)
		test(t, instanceAt(t, paths, time.Hour), newSocketPath(instanceAt(t, paths, 2*time.Hour), ib))
	})
}

func expectPeer(t *testing.T, k *Kubelet, wantRunning bool, wantGoneAt time.Time) {
	t.Helper()
	view := surveyed(t, k)
	if running := view.Peers(ib).Other; running != wantRunning {
		t.Errorf("the other instance counts as running: %t", running)
	}
	if goneAt := view.PeerGoneAt[ib]; !goneAt.Equal(wantGoneAt) {
		t.Errorf("the other instance is gone since %v, want %v", goneAt, wantGoneAt)
	}
}

var never time.Time

func TestInstanceHasEndedAfterASecondOfSilence(t *testing.T) {
	withPeer(t, func(t *testing.T, k *Kubelet, socket string) {
		t.Helper()
		l := listen(t, socket)
		expectPeer(t, k, true, never)
		rig.Must(t, l.Close())
		killedAt := time.Now()
		expectPeer(t, k, true, never)
		time.Sleep(peerSilence - time.Nanosecond)
		expectPeer(t, k, true, never)
		time.Sleep(time.Nanosecond)
		expectPeer(t, k, false, killedAt)
		time.Sleep(time.Hour)
		expectPeer(t, k, false, killedAt)
	})
}

func TestInstanceMayBeWithoutASocketForAMomentAgainAndAgain(t *testing.T) {
	withPeer(t, func(t *testing.T, k *Kubelet, socket string) {
		t.Helper()
		for range 4 {
			listen(t, socket)
			expectPeer(t, k, true, never)
			rig.Must(t, os.Remove(socket))
			expectPeer(t, k, true, never)
			time.Sleep(peerSilence / 2)
		}
	})
}

func TestDeadSocketTellsOfAnInstanceThatHasEnded(t *testing.T) {
	withPeer(t, func(t *testing.T, k *Kubelet, socket string) {
		t.Helper()
		rig.Must(t, listen(t, socket).Close())
		foundAt := time.Now()
		expectPeer(t, k, false, never)
		k.addSighting(filepath.Base(socket)) // the event for the removal of a known socket is no sign of life
		time.Sleep(peerSilence)
		expectPeer(t, k, false, foundAt)
	})
}

func TestSocketThatCameAndWentBetweenSurveysTellsOfAnInstanceThatHasEnded(t *testing.T) {
	withPeer(t, func(t *testing.T, k *Kubelet, socket string) {
		t.Helper()
		k.noteChange(socket, wake.NewSignal())
		seenAt := time.Now()
		expectPeer(t, k, false, never)
		time.Sleep(peerSilence)
		expectPeer(t, k, false, seenAt)
	})
}

func TestOwnSocketTellsOfNoInstance(t *testing.T) {
	withPeer(t, func(t *testing.T, k *Kubelet, _ string) {
		t.Helper()
		k.noteChange(newSocketPath(k, ib), wake.NewSignal())
		expectPeer(t, k, false, never)
		time.Sleep(peerSilence)
		expectPeer(t, k, false, never)
	})
}
