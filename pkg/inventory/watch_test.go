package inventory

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestBurstMakesOneScanAndOneMoreOnceSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		events, began := make(chan struct{}), time.Now()
		scans := make(chan time.Duration, 100)
		go debounce(t.Context(), events, func() { scans <- time.Since(began) })
		for range 10 {
			time.Sleep(time.Millisecond)
			events <- struct{}{}
		}
		time.Sleep(time.Minute)
		if got, want := drain(scans), []time.Duration{10*time.Millisecond + burstGap, 10*time.Millisecond + settleDelay}; !slices.Equal(got, want) {
			t.Errorf("scanned at %v, want %v", got, want)
		}

		for range 1000 {
			events <- struct{}{}
			time.Sleep(time.Millisecond)
		}
		if got, want := len(drain(scans)), int(time.Second/burstLimit); got != want {
			t.Errorf("a second of events made %d scans, want %d", got, want)
		}
	})
}

func drain(c chan time.Duration) []time.Duration {
	var all []time.Duration
	for len(c) > 0 {
		all = append(all, <-c)
	}
	return all
}

func TestLinkEventsAreFilteredAndTheSubscriptionRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log rig.Log
		w := NewWatcher("/", slog.New(slog.NewTextHandler(&log, nil)))
		w.links.Store(linksOf(rdma.Host{Devices: []rdma.Device{{Netdevs: []rdma.Netdev{{Name: "under-rxe", Index: 7}}}}}))
		subscriptions, attempts := make(chan chan<- netlink.LinkUpdate, 1), 0
		w.subscribe = func(updates chan<- netlink.LinkUpdate, _ <-chan struct{}) error {
			if attempts++; attempts > 1 && attempts < 5 {
				return errors.New("no buffer space")
			}
			subscriptions <- updates
			return nil
		}
		go w.followLinks(t.Context(), func() {})
		expect := func(what string, want bool) {
			t.Helper()
			synctest.Wait()
			if got := len(w.events) > 0; got != want {
				t.Errorf("%s: scan due is %t, want %t", what, got, want)
			} else if got {
				<-w.events
			}
		}

		updates := <-subscriptions
		for i := range 5000 {
			updates <- netlink.LinkUpdate{Link: &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "veth", Index: 100 + i}}}
		}
		expect("pod churn", false)
		for what, link := range map[string]netlink.Link{
			"a known link, renamed": &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "new", Index: 7}},
			"a new adapter":         &netlink.Device{}, "a new bond": &netlink.Bond{}, "a new IPoIB child": &netlink.IPoIB{},
		} {
			updates <- netlink.LinkUpdate{Link: link}
			expect(what, true)
		}

		scans := 0
		for range 2400 { // 20 flaps a second, for a minute
			updates <- netlink.LinkUpdate{Link: &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 7}}}
			time.Sleep(25 * time.Millisecond)
			if synctest.Wait(); len(w.events) > 0 {
				<-w.events
				scans++
			}
		}
		if scans < 30 || scans > 80 {
			t.Errorf("a minute of flapping asked for %d scans, want 30 to 80", scans)
		}
		updates <- netlink.LinkUpdate{Link: &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 8}}}
		expect("another link, beside the flapping one", true)

		close(updates)
		expect("a broken subscription", false)
		defer close(<-subscriptions)
		expect("a renewed subscription", true)
		if n := log.Count("cannot subscribe"); n != 1 {
			t.Errorf("three failures made %d lines, want 1", n)
		}
	})
}

func TestEventDuringTheFirstScanIsNotLost(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(1)...)
	w := NewWatcher(h.Root, slog.New(slog.DiscardHandler))
	subscription := make(chan chan<- netlink.LinkUpdate, 1)
	w.subscribe = func(updates chan<- netlink.LinkUpdate, done <-chan struct{}) error {
		subscription <- updates
		go func() { <-done; close(updates) }()
		return nil
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	var states []rdma.State
	w.Watch(ctx, Start{Patient: true}, func(r Result) {
		if states = append(states, r.Host.Devices[0].Ports[0].State); len(states) > 1 {
			stop()
		} else if len(subscription) == 0 {
			t.Error("the first scan came before the subscription")
		} else {
			h.SetState("mlx5_0", 1, fakehost.Down) // it is in no plan, so no poll sees this
			<-subscription <- netlink.LinkUpdate{Link: &netlink.Device{}}
		}
	})
	if !slices.Equal(states, []rdma.State{rdma.Active, rdma.Down}) {
		t.Errorf("got %v", states)
	}
}

func TestPollSeesWhatHasNoEvent(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(3)...)
	s := newScanner(newTree(h.Root), nil)
	plan := Plan{Poll: map[string]Reads{"0000:13:00.0": {}, "0000:1b:00.0": {Rate: true}}}
	for _, step := range []struct {
		name   string
		change func()
		want   bool
	}{
		{"nothing", func() {}, false},
		{"a rate that no rule needs", func() { h.SetRate("mlx5_0", 1, 100) }, false},
		{"a rate that a rule needs", func() { h.SetRate("mlx5_2", 1, 100) }, true},
		{"a pooled port", func() { h.SetState("mlx5_0", 1, fakehost.Down) }, true},
		{"a port in no pool", func() { h.SetState("mlx5_1", 1, fakehost.Down) }, false},
		{"a rename", func() { h.Rename("mlx5_1", "other") }, true},
		{"a device file", func() { h.Delete("/dev/infiniband/rdma_cm") }, true},
		{"the mode", func() { h.SetExclusive(true) }, true},
		{"an owner that cannot be read", func() { h.Break("/sys/class/infiniband_verbs/uverbs0/ibdev") }, false},
		{"nothing, after a scan that met it", func() {}, true},
	} {
		host, err := s.once()
		if err != nil {
			t.Fatal(err)
		}
		step.change()
		if scanDue := s.poll(t.Context(), host, plan, time.Minute); (scanDue || s.differs(host)) != step.want {
			t.Errorf("after a change of %s, the poll's news is %t", step.name, !step.want)
		}
	}
}

func TestScanAsksTheFirmwareForLittle(t *testing.T) {
	h := fakehost.New(t.TempDir())
	h.Add(fakehost.GPUNode(2)...)
	h.AddBridges()
	h.SetState("mlx5_1", 1, fakehost.Down)
	var mu sync.Mutex
	reads := map[string]int{}
	tree := newTree(h.Root)
	tree.visit = func(file, _ string) {
		mu.Lock()
		defer mu.Unlock()
		reads[path.Base(file)]++
	}
	s := newScanner(tree, nil)
	for range 3 {
		if _, err := s.once(); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprint(reads["state"], reads["rate"], reads["phys_state"], reads["vpd"]); got != "18 15 3 1" {
		t.Errorf("three scans read state, rate, phys_state and the marked vpd %s times", got)
	}
	request := linkRequest(1).Serialize()
	if mask := binary.NativeEndian.Uint32(request[len(request)-4:]); mask&nl.RTEXT_FILTER_VF != 0 {
		t.Error("netlink is asked for the details of VFs")
	}
}

func TestStuckSourceHasOneReadInFlightAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stuck, other source[int]
		release, ended := make(chan struct{}), wake.NewSignal()
		slow := func(_ int, set func(int)) { <-release; set(1) }
		quick := func(n int, set func(int)) { set(n + 1) }
		began := time.Now()
		runJobs(t.Context(), []func(){stuck.read(slow), other.read(quick)}, usualPatience, ended)
		if took := time.Since(began); other.get().value != 1 || took > usualPatience+3*stallTime || stuck.get().late {
			t.Errorf("after %v the neighbour has %+v, and the stuck one %+v", took, other.get(), stuck.get())
		}
		if time.Sleep(readDeadline); !stuck.get().late || stuck.read(slow) != nil {
			t.Error("past its deadline it is not late, or takes a second read")
		}
		close(release)
		if <-ended; !stuck.get().late {
			t.Error("a late answer counts as recovery")
		}
		if stuck.read(quick)(); stuck.get().late {
			t.Error("an answer in time does not count as recovery")
		}
	})
}
