// Package faults throws random faults at the daemon, and checks that capacity
// is true whenever things settle, and that nothing leaks.
package faults

import (
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const usualCount = 200

var (
	count = flag.Int("faults", usualCount, "how many faults to inject")
	seed  = flag.Uint64("seed", 1, "the seed of their order")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *writeTo != "" {
		writeForever(*writeTo)
	}
	goleak.VerifyTestMain(m)
}

var faults = map[string]func(*world){
	"restart kubelet": func(w *world) { w.Kubelet.Restart() },
	"drop a stream":   func(w *world) { w.Kubelet.Drop(pick(w, resources)) },
	"refuse":          func(w *world) { w.Kubelet.Refuse(1) },
	"stop reading":    func(w *world) { w.Kubelet.Stall(true) },
	"delete a socket": func(w *world) {
		if sockets := w.sockets(); len(sockets) > 0 {
			_ = os.Remove(pick(w, sockets)) // the daemon may be first
		}
	},
	"SIGHUP": func(w *world) { w.instances[0].HangUp() },
	"good reload": func(w *world) {
		w.goodConfig = w.randomConfig()
		w.Write(configFile, w.goodConfig)
	},
	"bad reload": func(w *world) {
		w.awaitConfig() // or it would be open which was the last good one
		if text := pick(w, []string{"", "{", `{"configList": [{"resourceName": "even"}]}`, "deleted"}); text == "deleted" {
			w.Delete(configFile)
		} else {
			w.Write(configFile, text)
		}
	},
	"hot-plug": func(w *world) {
		if a := pick(w, adapters); w.Dir(a.Name) == "" {
			w.plug(a)
		} else {
			w.Remove(a.Name)
		}
	},
	"flap a port": func(w *world) {
		if a := pick(w, adapters); w.Dir(a.Name) != "" {
			w.Delete(w.Dir(a.Name) + "/ports/1/state")
			w.SetState(a.Name, 1, pick(w, []string{fakehost.Down, fakehost.Init, fakehost.Active, fakehost.Active}))
		}
	},
	"break a sysfs file": func(w *world) {
		if a := pick(w, adapters); w.Dir(a.Name) != "" {
			w.Break(w.Dir(a.Name) + pick(w, []string{"/ports/1/state", "/ports/1/link_layer"}))
		}
	},
	"stall a read":  func(w *world) { w.stall() },
	"block the log": func(w *world) { w.logBlocked.Store(true) },
	"corrupt the state": func(w *world) {
		damage := pick(w, []string{"", "{", `{"version": 1, "state": {}}`, "\x00\x00"})
		_ = os.WriteFile(w.Path(stateDir+"/state.json"), []byte(damage), 0o644) // there may be no room
	},
	"leave no room for the state": func(w *world) { w.fill(stateDir) },
	"leave no room for specs":     func(w *world) { w.fill(cdiDir) },
	"deny the watch":              func(w *world) { w.API.With((*apiserver.Objects).DenyWatch) },
	"register the Node again": func(w *world) {
		w.API.With(func(o *apiserver.Objects) { o.ReplaceNode(strconv.Itoa(w.random.Int())) })
	},
	"step the clock back": func(w *world) { w.restartWithTimesAhead() },
	"name an interface eth for a moment": func(w *world) {
		if a := pick(w, adapters); w.Dir(a.Name) != "" {
			own := w.Path(w.NetdevDir(a.Ports[0].Netdev))
			for _, step := range [][2]string{{own, filepath.Dir(own) + "/eth2"}, {filepath.Dir(own) + "/eth2", own}} {
				rig.Must(w.t, os.Rename(step[0], step[1]))
				w.MakeFile("event")
				w.Delete("/dev/infiniband/event")
				w.endOutages()
				w.awaitTruth()
			}
		}
	},
	"lose answers":          func(w *world) { w.API.With(func(o *apiserver.Objects) { o.LosesAnswers = true }) },
	"remove the conditions": func(w *world) { w.API.With(func(o *apiserver.Objects) { o.Conditions = nil }) },
	"delete the slices":     func(w *world) { w.API.With((*apiserver.Objects).DeleteSlices) },
	"fail the API server":   func(w *world) { w.API.Answer(http.StatusInternalServerError) },
	"prepare a claim": func(w *world) {
		pool := draPool(pick(w, resources))
		if devices := w.API.Devices(pool); len(devices) > 0 {
			w.API.Allocate("claim", pool, pick(w, devices))
			_, _ = w.Kubelet.Prepare("claim") // another fault may be under way
		}
	},
	"second instance": func(w *world) {
		if len(w.instances) == 1 {
			w.Write(configFile, w.goodConfig) // no instance starts on a bad one
			w.startInstance()
		} else {
			w.stopInstance(w.random.IntN(2))
		}
	},
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

func TestFaults(t *testing.T) {
	w := newWorld(t, rand.New(rand.NewPCG(*seed, 0)))
	names := slices.Sorted(maps.Keys(faults))
	var recent []string
	defer func() {
		if t.Failed() {
			t.Logf("Repeat with -seed %d. The last faults: %s", *seed, strings.Join(recent, ", "))
		}
	}()
	var allocator sync.WaitGroup
	done := make(chan struct{})
	allocator.Go(func() { w.keepAllocating(done) })
	defer allocator.Wait()
	defer close(done)

	const readings = 10
	first := w.restingUsage()
	t.Logf("%6s %s", "faults", usageHeading)
	t.Logf("%6d %v", 0, first)
	for n := 1; n <= *count; n++ {
		name := pick(w, names)
		recent = append(recent[max(0, len(recent)-40):], name)
		faults[name](w)
		time.Sleep(time.Duration(w.random.IntN(20)) * time.Millisecond) // to land in every phase of a recovery
		if w.random.IntN(12) == 0 {
			w.settle()
		}
		if n == *count || n%max(*count/readings, 200) == 0 {
			now := w.restingUsage()
			t.Logf("%6d %v", n, now)
			if err := w.Kubelet.Await(time.Minute, func() bool { now = measure(w); return now.within(first) }); err != nil {
				_ = pprof.Lookup("goroutine").WriteTo(t.Output(), 1) // only a help for the reader
				t.Fatalf("usage has grown from %v to %v", first, now)
			}
		}
	}
	if *count > usualCount { // the reporter's limits can make this take a minute
		w.expectSoundNode()
	}
	if t.Log("allocations checked:", w.allocations.Load()); w.allocations.Load() == 0 {
		t.Error("no allocation succeeded")
	}
}

// keepAllocating checks each answer: "even" and "odd" never get each other's adapters.
func (w *world) keepAllocating(done <-chan struct{}) {
	for turn := 0; ; turn++ {
		select {
		case <-done:
			return
		case <-time.After(2 * time.Millisecond):
		}
		parity := turn % len(resources)
		ids := w.Kubelet.State(resources[parity]).Healthy()
		if len(ids) == 0 {
			continue
		}
		response, err := w.Kubelet.Allocate(resources[parity], ids[turn/2%len(ids)])
		if err != nil {
			continue // a fault came between the list and the call
		}
		w.allocations.Add(1)
		if err := checkGrant(response, parity); err != nil {
			w.t.Errorf("%s: %v: %v", resources[parity], err, response)
			return
		}
	}
}
