package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/unixsocket"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The longest name that kubelet takes, under a root that is too long for a socket address.
var (
	resource = "rdma/" + strings.Repeat("n", 63)
	longRoot = "/" + strings.Repeat("r", 120)
)

var routes = []plugin.Route{plugin.Auto, plugin.Watcher, plugin.Legacy}

type node struct {
	*fakekubelet.Kubelet
	t *testing.T
}

// newNode returns a node whose kubelet is not started yet.
func newNode(t *testing.T) node {
	t.Helper()
	t.Parallel()
	k := &fakekubelet.Kubelet{HostRoot: t.TempDir(), RootDir: longRoot, Tick: 20 * time.Millisecond}
	must(t, os.MkdirAll(k.Registry(), 0o755))
	t.Cleanup(k.Stop)
	return node{k, t}
}

type instance struct {
	*plugin.Server
	log  *rig.Log
	stop func()
}

func offer(slots int) plugin.Offer {
	return plugin.Offer{
		Slots: []slot.Range{{End: slots, Healthy: true, NUMANode: slot.NoNode}},
		Grant: func([]string) (plugin.Grant, error) { return plugin.Grant{}, errors.New("nothing to give") },
	}
}

func (n node) serve(route plugin.Route, first plugin.Offer) instance {
	log := &rig.Log{}
	ctx, cancel := context.WithCancel(context.Background())
	k := plugin.NewKubelet(ctx, n.HostRoot, n.RootDir, route, slog.New(slog.NewTextHandler(log, nil)))
	server := plugin.NewServer(k, resource, first)
	var tasks sync.WaitGroup
	tasks.Go(func() { k.Run(ctx) })
	tasks.Go(func() { server.Run(ctx) })
	stop := func() { cancel(); tasks.Wait() }
	n.t.Cleanup(func() {
		if stop(); n.t.Failed() {
			n.t.Log(log)
		}
	})
	return instance{server, log, stop}
}

func (n node) await(what string, condition func() bool) {
	n.t.Helper()
	if err := n.Await(time.Minute, condition); err != nil {
		n.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// awaitSlots waits for a list of that length, on a stream later than the nth.
func (n node) awaitSlots(slots, after int) (state fakekubelet.State) {
	n.t.Helper()
	n.await(fmt.Sprintf("%d slots after stream %d", slots, after), func() bool {
		state = n.State(resource)
		return state.Live && state.Streams > after && len(state.Devices) == slots
	})
	return state
}

func (n node) sockets() []string {
	watched, _ := filepath.Glob(n.Registry() + "/rdma-*")
	legacy, _ := filepath.Glob(n.PluginDir() + "/rdma-*")
	return append(watched, legacy...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPoolComesBackAfterEachFault(t *testing.T) {
	for name, fault := range map[string]func(node, instance){
		"kubelet restart": func(n node, _ instance) { n.Restart() },
		"dropped stream":  func(n node, _ instance) { n.Drop(resource) },
		"deleted socket":  func(n node, _ instance) { _ = os.Remove(n.State(resource).Socket) },
		"refusals":        func(n node, _ instance) { n.Refuse(2); n.Drop(resource) },
		"storm of restarts": func(_ node, i instance) {
			for range 10_000 {
				i.Restart()
			}
		},
		"restart after the stream has ended": func(n node, i instance) { n.Stop(); i.Restart(); i.Restart(); n.Start() },
		"restart while kubelet does not read": func(n node, i instance) {
			n.Stall(true)
			defer n.Stall(false)
			socket := n.State(resource).Socket
			for slots := range 5 {
				i.Update(offer(100_000 + slots))
			}
			i.Restart()
			n.await("a fresh socket", func() bool { s := n.sockets(); return len(s) == 1 && s[0] != socket })
			i.Update(offer(3))
		},
	} {
		for _, route := range routes {
			t.Run(name+"/"+string(route), func(t *testing.T) {
				n := newNode(t)
				n.Start()
				i := n.serve(route, offer(3))
				before := n.awaitSlots(3, 0)
				if got := before.Route; (got == plugin.Legacy) != (route == plugin.Legacy) {
					t.Errorf("registered by %s", got)
				}
				fault(n, i)
				if after := n.awaitSlots(3, before.Streams); route != plugin.Auto && after.Route != route {
					t.Errorf("came back by %s", after.Route)
				}
				if i.stop(); len(n.sockets()) > 0 {
					t.Errorf("left %v", n.sockets())
				}
			})
		}
	}
}

func TestWaitsForAKubeletThatIsAbsentAtStart(t *testing.T) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			i := n.serve(route, offer(3))
			n.await("a complaint", func() bool { return i.log.Count("kubelet is away") > 0 })
			waiting := n.sockets()
			n.Start()
			if state := n.awaitSlots(3, 0); route != plugin.Legacy && (len(waiting) != 1 || state.Socket != waiting[0]) {
				t.Errorf("kubelet uses %s, but %v was waiting", state.Socket, waiting)
			}
			if count := i.log.Count("kubelet is away"); count != 1 {
				t.Errorf("complained %d times", count)
			}
		})
	}
}

func TestAutoCallsRegister(t *testing.T) {
	for name, arrange := range map[string]func(node){
		"without plugins_registry": func(n node) { n.Tick = 0; must(n.t, os.Remove(n.Registry())) },
		"when nobody watches it":   func(n node) { n.Tick = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			arrange(n)
			n.Start()
			n.serve(plugin.Auto, offer(3))
			n.awaitSlots(3, 0)
			n.Restart()
			n.awaitSlots(3, 1)
		})
	}
	t.Run("beside another instance", func(t *testing.T) {
		n := newNode(t)
		n.Start()
		n.serve(plugin.Auto, offer(3))
		n.awaitSlots(3, 0)
		n.serve(plugin.Auto, offer(4))
		if route := n.awaitSlots(4, 1).Route; route != plugin.Legacy {
			t.Errorf("registered by %s", route)
		}
	})
	t.Run("when a stream ends while kubelet lives", func(t *testing.T) {
		n := newNode(t)
		n.Start()
		n.serve(plugin.Auto, offer(3))
		n.awaitSlots(3, 0)
		n.Refuse(1)
		n.Drop(resource)
		if route := n.awaitSlots(3, 1).Route; route != plugin.Legacy {
			t.Errorf("came back by %s", route)
		}
	})
}

// impersonate listens as another instance of the running one would. Closing it leaves the socket, as a kill does.
func (n node) impersonate() (path string, l *net.UnixListener) {
	parts := strings.Split(filepath.Base(n.State(resource).Socket), "-")
	path = filepath.Join(n.PluginDir(), "rdma-"+parts[1]+"-000000-1.sock")
	l, err := unixsocket.Listen(path)
	must(n.t, err)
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
	i := n.serve(plugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	path, other := n.impersonate()
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	must(t, other.SetDeadline(time.Now().Add(time.Minute)))
	for range 6 { // probes, over more than the second that makes an instance gone
		conn, err := other.Accept()
		must(t, err)
		must(t, conn.Close())
	}
	if !exists(path) || n.State(resource).Streams != 1 {
		t.Fatal("a live instance was disturbed, or was answered with a registration")
	}
	must(t, other.Close())
	n.awaitSlots(3, 1)
	if exists(path) || i.log.Count("another instance is gone") != 1 {
		t.Error("the dead socket is still there, or the cause was not logged")
	}
}

func TestRegistersAgainAfterAnInstanceThatCameAndWentAtOnce(t *testing.T) {
	n := newNode(t)
	n.Start()
	n.serve(plugin.Legacy, offer(3))
	must(t, os.Remove(n.awaitSlots(3, 0).Socket))
	n.awaitSlots(3, 1) // so the folder is being watched
	path, _ := n.impersonate()
	must(t, os.Remove(path))
	n.awaitSlots(3, 2)
}

func TestKilledPredecessorsSocketIsRemovedAndOthersAreNot(t *testing.T) {
	n := newNode(t)
	n.Start()
	first := n.serve(plugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	first.stop()
	dead, l := n.impersonate()
	must(t, l.Close())
	foreign := filepath.Join(n.PluginDir(), "ib.sock")
	must(t, os.Link(dead, foreign))

	n.serve(plugin.Auto, offer(4))
	n.awaitSlots(4, 1)
	n.await("the dead socket to go", func() bool { return !exists(dead) })
	if !exists(foreign) {
		t.Error("another plugin's socket was removed")
	}
}

func TestTheInstanceThatRemainsHasTheResource(t *testing.T) {
	for _, route := range routes {
		for remaining := range 2 {
			t.Run(fmt.Sprint(route, "/", []string{"old", "new"}[remaining]), func(t *testing.T) {
				n := newNode(t)
				n.Start()
				var instances []instance
				for i := range 2 {
					instances = append(instances, n.serve(route, offer(10+i)))
					n.awaitSlots(10+i, i)
				}
				instances[1-remaining].stop()
				n.awaitSlots(10+remaining, 2)
			})
		}
	}
}

func TestRecoversFromAFolderThatCannotHoldASocket(t *testing.T) {
	n := newNode(t)
	must(t, os.Remove(n.Registry()))
	must(t, os.WriteFile(n.Registry(), nil, 0o644))
	i := n.serve(plugin.Watcher, offer(3))
	n.await("a complaint", func() bool { return i.log.Count("cannot make a socket") > 0 })
	must(t, os.Remove(n.Registry()))
	n.Start()
	n.awaitSlots(3, 0)
}

func TestStopDoesNotWaitForASilentClient(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(plugin.Legacy, offer(3))
	conn, err := unixsocket.Dial(t.Context(), n.awaitSlots(3, 0).Socket)
	must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1)) // gRPC has accepted, and waits two minutes for our preface
	must(t, err)
	stopped := make(chan struct{})
	go func() { i.stop(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(time.Minute):
		t.Error("stop is stuck")
	}
}

func TestUpgradeAndRestartLeaveNoGapOnAKubeletThatAllowsIt(t *testing.T) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			n.KeyedByPath = true
			n.Start()
			old := n.serve(route, offer(3))
			n.awaitSlots(3, 0)
			successor := n.serve(route, offer(4))
			n.awaitSlots(4, 1)
			old.stop()
			n.awaitSlots(4, 2)
			successor.Restart()
			n.awaitSlots(4, 3)
			n.await("the earlier sockets to go", func() bool { return len(n.sockets()) == 1 })
			if state := n.State(resource); state.Downtime > 0 || !state.Live {
				t.Errorf("kubelet was without the resource for %v", state.Downtime)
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
