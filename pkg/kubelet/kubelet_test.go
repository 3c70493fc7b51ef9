package kubelet

import (
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

var ib = ServiceOf("rdma/ib")

// newPaths returns the paths of a kubelet whose folders exist, and are empty. It has two plugin folders.
func newPaths(t *testing.T) Paths {
	t.Helper()
	paths := PathsOf(t.TempDir(), "/data/kubelet")
	for _, dir := range append(paths.socketDirs(), filepath.Dir(paths.PodResources)) {
		rig.Must(t, os.MkdirAll(dir, 0o755))
	}
	return paths
}

func newInstance(t *testing.T, paths Paths) *Kubelet {
	t.Helper()
	return New(t.Context(), paths, slog.New(slog.DiscardHandler))
}

// instanceAt returns an instance that has started at a given time since the boot.
func instanceAt(t *testing.T, paths Paths, sinceBoot time.Duration) *Kubelet {
	t.Helper()
	k := newInstance(t, paths)
	k.instance = fmt.Sprintf("%016x", sinceBoot.Nanoseconds())
	return k
}

// listen makes a socket. Closing the listener leaves the socket's file, as a kill does.
func listen(t *testing.T, path string) *net.UnixListener {
	t.Helper()
	l, err := Listen(path)
	rig.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func newSocketPath(k *Kubelet, service Service) string {
	return filepath.Join(k.Registry, k.FreshSocket(service))
}

func setTime(t *testing.T, path string, modified time.Time) {
	t.Helper()
	rig.Must(t, os.Chtimes(path, modified, modified))
}

func surveyed(t *testing.T, k *Kubelet) View {
	t.Helper()
	k.survey(t.Context())
	view, _ := k.View()
	return view
}

func TestInstanceThatStartsLaterSortsLast(t *testing.T) {
	paths := newPaths(t)
	older := newInstance(t, paths)
	newer := newInstance(t, paths)
	if older.instance >= newer.instance {
		t.Errorf("%s has started before %s", older.instance, newer.instance)
	}
}

func TestNewRemovesOnlyTheDeadSocketsOfOtherInstances(t *testing.T) {
	paths := newPaths(t)
	other := newInstance(t, paths)
	dead, live := newSocketPath(other, ib), newSocketPath(other, DRA)
	foreign, plainFile := filepath.Join(paths.Registry, "gpu.sock"), newSocketPath(other, ib)
	listen(t, live)
	rig.Must(t, listen(t, dead).Close())
	rig.Must(t, listen(t, foreign).Close())
	rig.Must(t, os.WriteFile(plainFile, nil, 0o644))
	wantKept := map[string]bool{dead: false, live: true, foreign: true, plainFile: true}
	for path := range wantKept {
		setTime(t, path, time.Now().Add(-time.Hour))
	}

	newInstance(t, paths)
	for path, want := range wantKept {
		if got := exists(path); got != want {
			t.Errorf("%s is kept: %t", path, got)
		}
	}
}

func TestRunSeesAnInstanceComeAndBeKilled(t *testing.T) {
	paths := newPaths(t)
	k, other := newInstance(t, paths), newInstance(t, paths)
	var running sync.WaitGroup
	running.Go(func() { k.Run(t.Context()) })
	t.Cleanup(running.Wait)

	l := listen(t, newSocketPath(other, ib))
	// These are more probes than the watcher's polls would make before the deadline.
	rig.Must(t, l.SetDeadline(time.Now().Add(30*time.Second)))
	for range 7 {
		conn, err := l.Accept()
		rig.Must(t, err)
		rig.Must(t, conn.Close())
	}
	if view, _ := k.View(); !view.Peers(ib).Other {
		t.Error("the other instance is not seen")
	}
	rig.Must(t, l.Close())
	rig.Await(t, "the end of the other instance", func() bool {
		view, _ := k.View()
		return !view.Peers(ib).Other && !view.PeerGoneAt[ib].IsZero()
	})
}

func TestOnlySocketsAndTheirFoldersCauseASurvey(t *testing.T) {
	k := newInstance(t, newPaths(t))
	for path, want := range map[string]bool{
		Socket(k.PluginDirs[0]):         true,
		k.Registry:                      true,
		checkpointPath(k.PluginDirs[0]): false,
	} {
		surveyDue := wake.NewSignal()
		k.noteChange(path, surveyDue)
		if got := len(surveyDue) > 0; got != want {
			t.Errorf("a change of %s causes a survey: %t", path, got)
		}
	}
}
