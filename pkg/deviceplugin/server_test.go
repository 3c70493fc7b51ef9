package deviceplugin_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
)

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
		"restart after the stream has ended": func(n node, i instance) {
			n.Stop()
			i.Restart()
			i.Restart()
			n.Start()
		},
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
				after := n.awaitSlots(3, before.Streams)
				if route != deviceplugin.Auto && after.Route != route {
					t.Errorf("came back by %s", after.Route)
				}
				i.stop()
				if len(n.sockets()) > 0 {
					t.Errorf("left %v", n.sockets())
				}
			})
		}
	}
}

func TestTheInstanceThatRemainsHasTheResource(t *testing.T) {
	for _, route := range routes {
		for remaining, age := range []string{"old", "new"} {
			t.Run(fmt.Sprint(route, "/", age), func(t *testing.T) {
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

func TestTheOldStreamStaysOpenWhileKubeletStoresTheFirstListOfTheNewOne(t *testing.T) {
	n := newNode(t)
	n.KeyedByPath = true
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	old := n.awaitSlots(3, 0).Socket

	began := time.Now()
	i.Restart()
	n.await("the old socket to go", func() bool { return !slices.Contains(n.sockets(), old) })
	// This is a lower limit, so a slow machine cannot fail it.
	if overlap := time.Since(began); overlap < 100*time.Millisecond {
		t.Errorf("the old stream was closed after only %v", overlap)
	}
}

func TestKubeletLearnsOfANewPreference(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	if n.awaitSlots(3, 0).Prefers {
		t.Error("kubelet asks a pool whose slots are alike")
	}
	choosy := offer(3)
	choosy.Pools[0].Config.PerDevice = true
	i.Offer(choosy, true)
	if !n.awaitSlots(3, 1).Prefers {
		t.Error("kubelet does not ask")
	}
}

func TestKubeletIsAskedForTheStartCheckOnlyWhereItCanWork(t *testing.T) {
	for name, c := range map[string]struct {
		allows         config.API
		skipStartCheck bool
		want           bool
	}{
		"a pool for the device plugin": {allows: config.DevicePlugin, want: true},
		"a pool without the check":     {allows: config.DevicePlugin, skipStartCheck: true},
		"a pool that has moved to DRA": {allows: config.DRA},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.Start()
			snapshot := offer(3)
			snapshot.Pools[0].Config.APIs = []config.API{c.allows}
			snapshot.Pools[0].Config.SkipStartCheck = c.skipStartCheck
			n.serve(deviceplugin.Legacy, snapshot)
			if got := n.awaitSlots(3, 0).Guards; got != c.want {
				t.Errorf("kubelet calls before each start: %t", got)
			}
		})
	}
}
