package node

import (
	"net/http"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// warnedPods counts the pods of a namespace that have a Warning among the Events.
func warnedPods(events []event, namespace string) int {
	pods := map[string]bool{}
	for _, e := range events {
		if e.Type == "Warning" && e.InvolvedObject["namespace"] == namespace {
			pods[e.InvolvedObject["name"]] = true
		}
	}
	return len(pods)
}

func TestAPodHearsOfAProblemWhileItLastsAndOfItsEnd(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0", "k1")
		r.run("jobs", 1, "unharmed")
		r.expect("at first", messagesOf(r.pass(40*time.Minute, down).podEvents), "mlx5_0 is DOWN. This is a fault of the node.")
		r.expect("after 45 minutes", reasonsOf(r.pass(10*time.Minute, down).podEvents), "LinkDown")
		r.expect("with a second problem", messagesOf(r.pass(10*time.Minute, down, lost).podEvents),
			"mlx5_0 is DOWN; mlx5_1 is lost. This is a fault of the node.")
		r.expect("with only the second", reasonsOf(r.pass(10*time.Minute, lost).podEvents), "AdapterLost")
		events := r.pass(2 * time.Hour).podEvents
		r.expect("after its end", reasonsOf(events), "AdapterLostResolved")
		if events[0].Type != "Normal" || events[0].InvolvedObject["name"] != "pod0" {
			t.Errorf("got %+v", events[0])
		}
	})
}

func TestEachPodOfAFullNodeHearsOfAShortOutageEvenIfLate(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 110, "k0")
		during := r.pass(30*time.Second, down).podEvents
		later := r.pass(15 * time.Minute).podEvents
		if len(during) > nodeBurst+6 || warnedPods(during, "jobs")+warnedPods(later, "jobs") != 110 {
			t.Errorf("%d pods were warned during the outage, and %d later", len(during), warnedPods(later, "jobs"))
		}
		if len(later) != 110 { // a late warning tells of the end too
			t.Errorf("after the outage there were %d Events", len(later))
		}
		const want = "from 00:00:00 to 00:00:30 UTC: mlx5_0 is DOWN. This was a fault of the node."
		if e := later[0]; e.Message != want || e.Reason != "LinkDown" {
			t.Errorf("got %+v", e)
		}
	})
}

func TestAPodThatAProblemHasEndedStillHearsOfIt(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 110, "k0")
		events := r.pass(30*time.Second, down).podEvents
		r.change(func() { r.running.Holders = nil })
		events = append(events, r.pass(2*time.Hour, down).podEvents...)
		if warnedPods(events, "jobs") != 110 || len(events) != 110 {
			t.Errorf("%d pods were warned, by %d Events", warnedPods(events, "jobs"), len(events))
		}
	})
}

func TestAPodThatHeardOfOneProblemAlsoHearsOfAnotherThatItMissed(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0", "k1")
		for _, problems := range [][]pool.Problem{{down}, {inInit}, {down}, {down, lost}} { // the first three use up its burst
			r.pass(time.Second, problems...)
		}
		r.expect("the Events", messagesOf(r.pass(10*time.Minute, down).podEvents),
			"mlx5_0 is DOWN; from 00:00:03 to 00:00:04 UTC: mlx5_1 is lost. This is a fault of the node.")
	})
}

func TestAPodHearsOfASecondOutageOfTheSameLink(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 1, "k0")
		for _, problems := range [][]pool.Problem{{down}, nil, {down}, nil, {down}} {
			r.pass(time.Second, problems...)
		}
		r.expect("the Events", reasonsOf(r.pass(10*time.Minute).podEvents), "LinkDown", "LinkDownResolved")
	})
}

func TestANamespaceThatRefusesEventsHoldsNoOtherUp(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusNotFound} {
		withReporter(t, func(r *reporting) {
			r.run("closed", 55, "k0")
			r.run("open", 10, "k0")
			r.change(func() { r.eventStatus["closed"] = status })
			if got := warnedPods(r.pass(time.Second, down).podEvents, "open"); got != 10 {
				t.Errorf("beside a namespace that answers %d, %d pods were warned at once", status, got)
			}
			r.pass(10*time.Minute, down)
			if r.refusedEvents > 11 {
				t.Errorf("in ten minutes that namespace was asked %d times", r.refusedEvents)
			}
			if r.log.Count("namespace=closed") != 1 || r.log.Count("recovered") > 0 {
				t.Errorf("the log has:\n%s", &r.log)
			}
			r.change(func() { clear(r.eventStatus) })
			if got := warnedPods(r.pass(10*time.Minute, down).podEvents, "closed"); got != 55 {
				t.Errorf("once it takes Events, %d of its pods were warned", got)
			}
			if r.log.Count("msg=recovered namespace=closed") != 1 {
				t.Errorf("then the log has:\n%s", &r.log)
			}
		})
	}
}

func TestAFailingAPIServerIsAskedWithPausesAndLosesNoEvent(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 10, "k0")
		r.change(func() { r.eventStatus["jobs"] = http.StatusInternalServerError })
		r.pass(10*time.Minute, down)
		if r.refusedEvents > 130 || r.log.Count("cannot record an Event on a pod") != 1 {
			t.Errorf("in ten minutes it has tried %d times, and logged:\n%s", r.refusedEvents, &r.log)
		}
		r.change(func() { clear(r.eventStatus) })
		if got := warnedPods(r.pass(maxPause).podEvents, "jobs"); got != 10 {
			t.Errorf("%d pods were warned", got)
		}
	})
}

func TestAStormOnAFullNodeCausesFewEvents(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 110, "k0", "k1")
		events := 0
		for range 90 {
			events += len(r.pass(time.Second, down, lost).podEvents) + len(r.pass(time.Second).podEvents)
		}
		if most := nodeBurst + int(3*time.Minute/nodeInterval); events > most {
			t.Errorf("three minutes made %d Events, and the limit is %d", events, most)
		}
	})
}
