package rdma

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/process"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/simhost"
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
		var log process.Log
		w := NewWatcher("/", slog.New(slog.NewTextHandler(&log, nil)))
		w.Follow(Host{Devices: []Device{{Netdevs: []Netdev{{Name: "under-rxe", Index: 7}}}}}, nil)
		subscriptions, attempts := make(chan chan<- netlink.LinkUpdate, 1), 0
		w.subscribe = func(updates chan<- netlink.LinkUpdate, _ <-chan struct{}) error {
			if attempts++; attempts > 1 && attempts < 5 {
				return errors.New("no buffer space")
			}
			subscriptions <- updates
			return nil
		}
		go w.followLinks(t.Context())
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

		close(updates)
		expect("a broken subscription", false)
		defer close(<-subscriptions)
		expect("a renewed subscription", true)
		if n := log.Count("cannot subscribe"); n != 1 {
			t.Errorf("three failures made %d lines, want 1", n)
		}
	})
}

func TestPollSeesWhatHasNoEvent(t *testing.T) {
	h := simhost.New(t.TempDir())
	h.Add(simhost.GPUNode(2)...)
	w := NewWatcher(h.Root, slog.New(slog.DiscardHandler))
	for _, step := range []struct {
		name   string
		change func()
		want   bool
	}{
		{"nothing", func() {}, false},
		{"a pooled port", func() { h.SetState("mlx5_0", 1, simhost.Down) }, true},
		{"a port in no pool", func() { h.SetState("mlx5_1", 1, simhost.Down) }, false},
		{"a rename", func() { h.Rename("mlx5_1", "other") }, true},
		{"a device file", func() { h.Delete("/dev/infiniband/rdma_cm") }, true},
		{"the mode", func() { h.SetExclusive(true) }, true},
		{"an owner that cannot be read", func() { h.Break("/sys/class/infiniband_verbs/uverbs0/ibdev") }, false},
		{"nothing, after a scan that met it", func() {}, true},
	} {
		host, err := Scan(h.Root)
		if err != nil {
			t.Fatal(err)
		}
		w.Follow(host, host.Devices[:1])
		if step.change(); w.outdated() != step.want {
			t.Errorf("after a change of %s, outdated is %t", step.name, !step.want)
		}
	}
}
