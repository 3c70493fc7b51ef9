package inventory

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// quietWatcher returns a Watcher that gets no link events but those that are sent to the channel in subscription.
func quietWatcher(h *fakehost.Host) (w *Watcher, subscription chan chan<- netlink.LinkUpdate) {
	w = NewWatcher(h.Root, slog.New(slog.DiscardHandler))
	subscription = make(chan chan<- netlink.LinkUpdate, 1)
	w.subscribe = func(updates chan<- netlink.LinkUpdate, done <-chan struct{}) error {
		subscription <- updates
		go func() {
			<-done
			close(updates)
		}()
		return nil
	}
	return w, subscription
}

func TestEventDuringTheFirstScanIsNotLost(t *testing.T) {
	t.Parallel()
	h := newHost(t, fakehost.GPUNode(1)...)
	w, subscription := quietWatcher(h)
	ctx, stop := context.WithTimeout(t.Context(), rig.Patience)
	defer stop()
	var states []rdma.State
	w.Watch(ctx, Start{Patient: true}, func(r Result) {
		state := r.Host.Devices[0].Ports[0].State
		states = append(states, state)
		switch {
		case state == rdma.Down:
			stop()
		case len(states) > 1: // the scan has not seen the change yet
		case len(subscription) == 0:
			t.Error("the first scan came before the subscription")
			stop()
		default:
			h.SetState("mlx5_0", 1, fakehost.Down) // it is in no plan, so no poll sees this
			updates := <-subscription
			updates <- netlink.LinkUpdate{Link: &netlink.Device{}}
		}
	})
	expectEqual(t, "the states", slices.Compact(states), []rdma.State{rdma.Active, rdma.Down})
}

func TestANewDeviceFileIsAnEvent(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	w, _ := quietWatcher(h)
	tried := wake.NewSignal()
	var follower sync.WaitGroup
	t.Cleanup(follower.Wait)
	follower.Go(func() { w.followFiles(t.Context(), tried.Notify) })
	<-tried
	h.MakeFile("uverbs9")
	rig.Await(t, "an event", func() bool { return takeSignal(w.events) })
}

func TestOnlyAPlanWithOtherPollsOrAnotherIntervalWakesTheWatcher(t *testing.T) {
	w := NewWatcher("/", slog.New(slog.DiscardHandler))
	for _, step := range []struct {
		name string
		plan Plan
		want bool
	}{
		{name: "the same plan", plan: Plan{}},
		{name: "only the routes", plan: Plan{FollowRoutes: true}},
		{name: "another interval", plan: Plan{RescanInterval: time.Minute}, want: true},
		{name: "other polls", plan: Plan{RescanInterval: time.Minute, Poll: map[string]Reads{pf: {}}}, want: true},
	} {
		w.SetPlan(step.plan)
		expectEqual(t, step.name, takeSignal(w.replanned), step.want)
	}
}

// A loop is a Watcher's loop in a synctest bubble, on a host with the one device mlx5_0.
type loop struct {
	*Watcher
	host    *fakehost.Host
	spy     *spy
	results chan Result
}

// startLoop returns after the first result.
func startLoop(t *testing.T, plan Plan) loop {
	t.Helper()
	h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf})
	s, spy := spiedScanner(h)
	w, _ := quietWatcher(h)
	w.SetPlan(plan)
	results := make(chan Result, 100)
	go w.keepScanning(t.Context(), s, usualPatience, func(r Result) { results <- r })
	<-results
	synctest.Wait()
	return loop{Watcher: w, host: h, spy: spy, results: results}
}

// resultsIn lets time pass, and returns the results since the last call.
func (l loop) resultsIn(d time.Duration) []Result {
	time.Sleep(d)
	synctest.Wait()
	return drain(l.results)
}

// statesIn is resultsIn, with only the state of the device's port.
func (l loop) statesIn(d time.Duration) []rdma.State {
	var states []rdma.State
	for _, r := range l.resultsIn(d) {
		states = append(states, r.Host.Devices[0].Ports[0].State)
	}
	return states
}

var pollPF = Plan{Poll: map[string]Reads{pf: {}}}

func TestEachScanIsDeliveredAndAPollOnlyWithNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, pollPF)
		expectEqual(t, "an idle host", l.statesIn(5*wake.Tick), nil)
		l.Rescan()
		expectEqual(t, "a scan without news", l.statesIn(0), []rdma.State{rdma.Active})
		l.host.SetState("mlx5_0", 1, fakehost.Down)
		expectEqual(t, "a poll with news", l.statesIn(wake.Tick), []rdma.State{rdma.Down})
		l.host.Rename("mlx5_0", "renamed")
		expectEqual(t, "the name after a rename", l.resultsIn(wake.Tick)[0].Host.Devices[0].Name, "renamed")
	})
}

func TestANewPlanIsPolledAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, Plan{})
		l.host.SetState("mlx5_0", 1, fakehost.Down)
		expectEqual(t, "without a plan", l.statesIn(wake.Tick), nil)
		l.SetPlan(pollPF)
		expectEqual(t, "with a plan", l.statesIn(0), []rdma.State{rdma.Down})
	})
}

func TestPeriodicScansKeepTheirIntervalBetweenPolls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 2*wake.Tick + time.Second
		l := startLoop(t, Plan{RescanInterval: interval})
		expectEqual(t, "the scans before the interval", len(l.resultsIn(interval-time.Millisecond)), 0)
		expectEqual(t, "the scans at the interval", len(l.resultsIn(time.Millisecond)), 1)
		expectEqual(t, "the scans in three more intervals", len(l.resultsIn(3*interval)), 3)
	})
}

func TestAStuckDeviceIsReportedAtItsDeadlineAndAfterItsRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, pollPF)
		time.Sleep(wake.Tick / 2) // so that the deadline comes between two polls
		release := l.spy.block(t, l.host.Dir("mlx5_0")+"/ports/1/state")
		l.Rescan()
		expectEqual(t, "before the deadline", l.statesIn(readDeadline-time.Millisecond), []rdma.State{rdma.Active})
		expectEqual(t, "at the deadline", l.statesIn(time.Millisecond), []rdma.State{rdma.NoAnswer})
		release()
		expectEqual(t, "after the next poll", l.statesIn(wake.Tick), []rdma.State{rdma.Active})
	})
}

func TestASlowAnswerIsDeliveredAsSoonAsItComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLoop(t, Plan{})
		l.host.SetState("mlx5_0", 1, fakehost.Down)
		release := l.spy.block(t, l.host.Dir("mlx5_0")+"/ports/1/state")
		l.Rescan()
		expectEqual(t, "without the answer", l.statesIn(2*usualPatience), []rdma.State{rdma.Active})
		release()
		expectEqual(t, "with the answer", l.statesIn(0), []rdma.State{rdma.Down})
	})
}

func TestAResultIsNewsIfItsHostOrItsSuccessDiffers(t *testing.T) {
	failure := Result{Err: errors.New("one")}
	for _, c := range []struct {
		name       string
		last, next Result
		want       bool
	}{
		{name: "another duration", next: Result{Took: time.Second}},
		{name: "another host", next: Result{Host: rdma.Host{Exclusive: true}}, want: true},
		{name: "a failure", next: failure, want: true},
		{name: "a recovery", last: failure, want: true},
		{name: "another failure", last: failure, next: Result{Err: errors.New("two")}},
	} {
		expectEqual(t, c.name, c.next.differsFrom(c.last), c.want)
	}
}

func TestAResultTellsWhichRequestForAFullScanItAnswers(t *testing.T) {
	t.Parallel()
	h := newHost(t, fakehost.GPUNode(1)...)
	w, _ := quietWatcher(h)
	ctx, stop := context.WithTimeout(t.Context(), rig.Patience)
	defer stop()
	var request uint64
	keys := map[uint64]rdma.PKey{}
	w.Watch(ctx, Start{Patient: true}, func(r Result) {
		keys[r.Request] = r.Host.Devices[0].Ports[0].PKey
		if request == 0 {
			request = w.ScanInFull()
		} else if keys[request] != "" {
			stop()
		}
	})
	expectEqual(t, "the P_Keys by request", keys, map[uint64]rdma.PKey{0: "", 1: "0xffff"})
}

func TestAFullScanIsAnsweredOnlyWhenAStuckDeviceHasPassedItsDeadline(t *testing.T) {
	t.Parallel()
	h := newHost(t, fakehost.GPUNode(1)...)
	w, _ := quietWatcher(h)
	ctx, stop := context.WithTimeout(t.Context(), rig.Patience)
	defer stop()
	var request uint64
	var answer rdma.Device
	w.Watch(ctx, Start{Patient: true}, func(r Result) {
		if request == 0 {
			t.Cleanup(h.Hang(h.Dir("mlx5_0") + "/ports/1/state"))
			request = w.ScanInFull()
		} else if r.Request == request {
			answer = r.Host.Devices[0]
			stop()
		}
	})
	expectEqual(t, "whether the device is shown as stuck", answer.Unanswered, true)
}
