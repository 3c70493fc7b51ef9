package deviceplugin_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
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
	return node{Kubelet: k, t: t}
}

type instance struct {
	*deviceplugin.FrontEnd
	log  *rig.Log
	stop func()
}

// listing returns a snapshot whose one pool lists these slots, and has no device.
func listing(slots slot.Range) *pool.Snapshot {
	prefix, name, _ := strings.Cut(resource, "/")
	p := &pool.Pool{
		Config: config.Pool{Prefix: prefix, Name: name},
		APIs:   []config.API{config.DevicePlugin},
		Slots:  []slot.Range{slots},
	}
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
		stop()
		if n.t.Failed() {
			n.t.Log(log)
		}
	})
	return instance{FrontEnd: server, log: log, stop: stop}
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

func TestPoolIsUnservedWhileKubeletHasNoStream(t *testing.T) {
	n := newNode(t)
	snapshot := offer(3)
	i := n.serve(deviceplugin.Watcher, nil)
	if i.Listening(snapshot) {
		t.Error("a pool without a server listens")
	}
	i.Offer(snapshot, true)
	n.await("a socket", func() bool { return i.Listening(snapshot) })
	want := []pool.Problem{{Cause: pool.NotServing, Subject: resource, Fact: resource + " is not connected to kubelet"}}
	if got := i.Unserved(snapshot); !slices.Equal(got, want) {
		t.Errorf("without kubelet, got %v", got)
	}
	n.Start()
	n.awaitSlots(3, 0)
	n.await("the pool to be served", func() bool { return len(i.Unserved(snapshot)) == 0 })

	n.Stop()
	n.await("the pool to be unserved", func() bool { return len(i.Unserved(snapshot)) == 1 })
	if got := i.Unserved(snapshot)[0]; got.Blame() != pool.BlameNode {
		t.Errorf("once kubelet has had the pool, got %+v", got)
	}
}

func TestStandbyEndsItsStreamWithoutAnEmptyList(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	i.Offer(nil, false)
	n.await("the stream's end", func() bool { return !n.State(resource).Live })
	if state := n.State(resource); state.Lists != 1 || len(state.Devices) != 3 {
		t.Errorf("got %d lists, the last of %d slots", state.Lists, len(state.Devices))
	}
}

// onlyForDRA returns a snapshot whose pool has left the device plugin API, and has no slot.
func onlyForDRA() *pool.Snapshot {
	snapshot := offer(0)
	snapshot.Pools[0].APIs = []config.API{config.DRA}
	snapshot.Pools[0].Slots = nil
	return snapshot
}

func TestPoolThatMovesToDRAStaysRegisteredWithAnEmptyList(t *testing.T) {
	n := newNode(t)
	n.Start()
	before := offer(3)
	before.Pools[0].Config.APIs = []config.API{config.DevicePlugin}
	i := n.serve(deviceplugin.Legacy, before)
	n.awaitSlots(3, 0)
	i.Offer(onlyForDRA(), true)
	if n.awaitSlots(0, 1).Guards {
		t.Error("kubelet still calls before each start")
	}
}

func TestOnlyAPoolWithAListGetsAServer(t *testing.T) {
	n := newNode(t)
	n.Start()
	withoutSlots := offer(0)
	withoutSlots.Pools[0].Slots = nil
	forDRA := onlyForDRA().Pools[0]
	forDRA.Config.Name = "claims"
	i := n.serve(deviceplugin.Legacy, &pool.Snapshot{Pools: append(withoutSlots.Pools, forDRA)})
	n.awaitSlots(0, 0)
	if statuses := i.Statuses(); len(statuses) != 1 {
		t.Errorf("the servers are %v", statuses)
	}
}
