package deviceplugin_test

import (
	"context"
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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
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

var routes = []deviceplugin.Route{deviceplugin.Auto, deviceplugin.Watcher, deviceplugin.Legacy}

type node struct {
	*fakekubelet.Kubelet
	t *testing.T
}

// newNode returns a node whose kubelet is not started yet.
func newNode(t *testing.T) node {
	t.Helper()
	t.Parallel()
	k := &fakekubelet.Kubelet{HostRoot: t.TempDir(), RootDir: longRoot, Tick: 20 * time.Millisecond}
	rig.Must(t, os.MkdirAll(k.Registry(), 0o755))
	t.Cleanup(k.Stop)
	return node{k, t}
}

type instance struct {
	*deviceplugin.FrontEnd
	log  *rig.Log
	stop func()
}

// listing returns a snapshot whose one pool lists these slots, and has no device.
func listing(slots slot.Range) *pool.Snapshot {
	prefix, name, _ := strings.Cut(resource, "/")
	p := &pool.Pool{Config: config.Pool{Prefix: prefix, Name: name}, APIs: []config.API{config.DevicePlugin}, Slots: []slot.Range{slots}}
	return &pool.Snapshot{Pools: []*pool.Pool{p}}
}

func offer(slots int) *pool.Snapshot {
	return listing(slot.Range{End: slots, Healthy: true, NUMANode: slot.NoNUMANode})
}

func (n node) serve(route deviceplugin.Route, first *pool.Snapshot) instance {
	log := &rig.Log{}
	ctx, cancel := context.WithCancel(context.Background())
	logger := slog.New(slog.NewTextHandler(log, nil))
	k := kubelet.New(ctx, kubelet.PathsOf(n.HostRoot, n.RootDir), logger)
	server := deviceplugin.New(deviceplugin.Options{Kubelet: k, Route: route, Log: logger})
	server.Offer(first, true)
	var tasks sync.WaitGroup
	tasks.Go(func() { k.Run(ctx) })
	tasks.Go(func() { server.Run(ctx, nil) })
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
	rig.Await(n.t, what, condition)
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
				i.Offer(offer(100_000+slots), true)
			}
			i.Restart()
			n.await("a fresh socket", func() bool { s := n.sockets(); return len(s) == 1 && s[0] != socket })
			i.Offer(offer(3), true)
		},
	} {
		for _, route := range routes {
			t.Run(name+"/"+string(route), func(t *testing.T) {
				n := newNode(t)
				n.Start()
				i := n.serve(route, offer(3))
				before := n.awaitSlots(3, 0)
				if got := before.Route; (got == deviceplugin.Legacy) != (route == deviceplugin.Legacy) {
					t.Errorf("registered by %s", got)
				}
				fault(n, i)
				if after := n.awaitSlots(3, before.Streams); route != deviceplugin.Auto && after.Route != route {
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
			if state := n.awaitSlots(3, 0); route != deviceplugin.Legacy && (len(waiting) != 1 || state.Socket != waiting[0]) {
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
		"without plugins_registry": func(n node) { n.Tick = 0; rig.Must(n.t, os.Remove(n.Registry())) },
		"when nobody watches it":   func(n node) { n.Tick = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			arrange(n)
			n.Start()
			n.serve(deviceplugin.Auto, offer(3))
			n.awaitSlots(3, 0)
			n.Restart()
			n.awaitSlots(3, 1)
		})
	}
	t.Run("beside another instance", func(t *testing.T) {
		n := newNode(t)
		n.Start()
		n.serve(deviceplugin.Auto, offer(3))
		n.awaitSlots(3, 0)
		n.serve(deviceplugin.Auto, offer(4))
		if route := n.awaitSlots(4, 1).Route; route != deviceplugin.Legacy {
			t.Errorf("registered by %s", route)
		}
	})
	t.Run("when a stream ends while kubelet lives", func(t *testing.T) {
		n := newNode(t)
		n.Start()
		n.serve(deviceplugin.Auto, offer(3))
		n.awaitSlots(3, 0)
		n.Refuse(1)
		n.Drop(resource)
		if route := n.awaitSlots(3, 1).Route; route != deviceplugin.Legacy {
			t.Errorf("came back by %s", route)
		}
	})
}

// impersonate listens as another instance of the running one would. Closing it leaves the socket, as a kill does.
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
	rig.Must(t, os.Remove(n.Registry()))
	rig.Must(t, os.WriteFile(n.Registry(), nil, 0o644))
	i := n.serve(deviceplugin.Watcher, offer(3))
	n.await("a complaint", func() bool { return i.log.Count("cannot make a socket") > 0 })
	rig.Must(t, os.Remove(n.Registry()))
	n.Start()
	n.awaitSlots(3, 0)
}

func TestStopDoesNotWaitForASilentClient(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	conn, err := kubelet.Dial(t.Context(), n.awaitSlots(3, 0).Socket)
	rig.Must(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1)) // gRPC has accepted, and waits two minutes for our preface
	rig.Must(t, err)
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

func TestClientThatIsDroppedBeforeItsStreamRegistersAgain(t *testing.T) {
	for _, route := range routes {
		t.Run(string(route), func(t *testing.T) {
			n := newNode(t)
			n.DropBeforeStream.Store(true)
			n.Start()
			i := n.serve(route, offer(3))
			n.awaitSlots(3, 0)
			if i.log.Count("dropped it before it opened a stream") != 1 {
				t.Error("it waited for its timeout")
			}
		})
	}
}
