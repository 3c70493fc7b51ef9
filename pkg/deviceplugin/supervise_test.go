package deviceplugin_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestWaitsForAKubeletThatIsAbsentAtStart(t *testing.T) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			i := n.serve(route, offer(3))
			n.await("a complaint", func() bool { return i.log.Count("kubelet is not reachable") > 0 })
			waiting := n.sockets()
			n.Start()
			state := n.awaitSlots(3, 0)
			usesWaitingSocket := slices.Equal(waiting, []string{state.Socket})
			if route != deviceplugin.Legacy && !usesWaitingSocket {
				t.Errorf("kubelet uses %s, but %v was waiting", state.Socket, waiting)
			}
			if count := i.log.Count("kubelet is not reachable"); count != 1 {
				t.Errorf("complained %d times", count)
			}
		})
	}
}

func TestKubeletThatIsAlwaysSlowConnects(t *testing.T) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			n.ConnectDelay = 3500 * time.Millisecond
			n.Start()
			n.serve(route, offer(3))
			n.awaitSlots(3, 0)
		})
	}
}

func TestClientThatIsDroppedBeforeItsStreamRegistersAgain(t *testing.T) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			n.DropBeforeStream.Store(true)
			n.Start()
			i := n.serve(route, offer(3))
			n.awaitSlots(3, 0)
			if i.log.Count("closed the connection before it asked for the slots") != 1 {
				t.Error("it waited for its timeout")
			}
		})
	}
}

// impersonate listens as another instance with the same pool would.
// Closing the listener leaves the socket, as a kill does.
func (n node) impersonate() (path string, l *net.UnixListener) {
	parts := strings.Split(filepath.Base(n.State(resource).Socket), "-")
	path = filepath.Join(n.PluginDir(), "rdma-"+parts[1]+"-000000-1.sock")
	l, err := kubelet.Listen(path)
	rig.Must(n.t, err)
	n.t.Cleanup(func() { _ = l.Close() })
	return path, l
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestRegistersAgainWhenAnotherInstanceIsKilled(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	path, other := n.impersonate()
	rig.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	rig.Must(t, other.SetDeadline(time.Now().Add(time.Minute)))
	for range 6 { // probes, over more than the second that makes an instance gone
		conn, err := other.Accept()
		rig.Must(t, err)
		rig.Must(t, conn.Close())
	}
	if !exists(path) || n.State(resource).Streams != 1 {
		t.Fatal("a live instance was disturbed, or was answered with a registration")
	}
	rig.Must(t, other.Close())
	n.awaitSlots(3, 1)
	if exists(path) || i.log.Count("another instance is gone") != 1 {
		t.Error("the dead socket is still there, or the cause was not logged")
	}
}

func TestRegistersAgainAfterAnInstanceThatCameAndWentAtOnce(t *testing.T) {
	n := newNode(t)
	n.Start()
	n.serve(deviceplugin.Legacy, offer(3))
	rig.Must(t, os.Remove(n.awaitSlots(3, 0).Socket))
	n.awaitSlots(3, 1) // so the folder is being watched
	path, _ := n.impersonate()
	rig.Must(t, os.Remove(path))
	n.awaitSlots(3, 2)
}

func TestKilledPredecessorsSocketIsRemovedAndOthersAreNot(t *testing.T) {
	n := newNode(t)
	n.Start()
	first := n.serve(deviceplugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	first.stop()
	dead, l := n.impersonate()
	rig.Must(t, l.Close())
	foreign := filepath.Join(n.PluginDir(), "ib.sock")
	rig.Must(t, os.Link(dead, foreign))

	n.serve(deviceplugin.Auto, offer(4))
	n.awaitSlots(4, 1)
	n.await("the dead socket to go", func() bool { return !exists(dead) })
	if !exists(foreign) {
		t.Error("another plugin's socket was removed")
	}
}

func TestRejectionIsLoggedOnceAndEachRegistrationIsCountedByItsRoute(t *testing.T) {
	for _, route := range []deviceplugin.Route{deviceplugin.Watcher, deviceplugin.Legacy} {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			n.Start()
			n.Refuse(3)
			i := n.serve(route, offer(3))
			n.awaitSlots(3, 0)
			n.await("the registration to be counted", func() bool { return i.Statuses()[resource].Registrations[route] > 0 })
			if got := i.log.Count("kubelet did not accept the registration"); got != 1 {
				t.Errorf("three rejections were logged %d times", got)
			}
			if i.log.Count("registering again") > 0 {
				t.Error("a rejection was logged as the end of a stream")
			}
		})
	}
}
