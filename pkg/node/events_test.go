package node

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

func TestTheNodeGetsAnEventWhenAProblemBeginsAndEnds(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.expect("at first", reasonsOf(r.pass(time.Hour).nodeEvents))
		r.expect("with a problem", messagesOf(r.pass(time.Hour, down).nodeEvents), "mlx5_0 is DOWN: check the cable")
		r.expect("with new words", reasonsOf(r.pass(time.Hour, inInit).nodeEvents), "LinkDown")

		otherPort := pool.Problem{Cause: pool.Down, Subject: "k1", Fact: "mlx5_1 is DOWN"}
		events := r.pass(time.Hour, otherPort).nodeEvents
		r.expect("with another port", reasonsOf(events), "LinkDown", "LinkDownResolved")
		if e := events[1]; e.Type != "Normal" || e.Message != "No longer reported: mlx5_0 is INIT" || e.InvolvedObject["uid"] != "worker" {
			t.Errorf("got %+v", e)
		}
		r.expect("with another cause", reasonsOf(r.pass(time.Hour, lost).nodeEvents), "AdapterLost", "LinkDownResolved")
	})
}

func TestManyProblemsAtOnceGetFewEvents(t *testing.T) {
	withReporter(t, func(r *reporting) {
		var ports []pool.Problem
		for i := range 8 {
			ports = append(ports, pool.Problem{Cause: pool.Down, Subject: fmt.Sprint(i), Fact: fmt.Sprint("port ", i), History: pool.Had})
		}
		r.expect("the Events", messagesOf(r.pass(time.Hour, ports...).nodeEvents), "port 0", "port 1", "port 2", "port 3")
	})
}

func TestRefusedEventsAreOneErrorUntilTheyWork(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.change(func() { r.eventStatus[""] = http.StatusForbidden })
		r.expect("the statuses", r.pass(time.Hour, down).statuses, "False")
		if r.log.Count("\n") != 1 || r.log.Count("cannot record an Event on the Node") != 1 {
			t.Errorf("want one error in:\n%s", &r.log)
		}
		r.change(func() { clear(r.eventStatus) })
		r.expect("the Events", reasonsOf(r.pass(time.Minute, down).nodeEvents), "LinkDown")
		if r.log.Count("recovered") != 1 {
			t.Errorf("want one recovery in:\n%s", &r.log)
		}
	})
}

func TestARetryDoesNotRepeatTheEventsThatWereRecorded(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.pass(time.Minute, down, lost)
		r.change(func() { r.eventDelay = time.Second })
		r.expect("before the failure", reasonsOf(r.pass(2500*time.Millisecond, refused).nodeEvents), "ConfigRefused", "LinkDownResolved")
		r.change(func() { r.eventStatus[""] = http.StatusInternalServerError })
		r.pass(time.Minute, refused)
		r.change(func() { clear(r.eventStatus) })
		r.expect("after the failure", reasonsOf(r.pass(time.Minute, refused).nodeEvents), "AdapterLostResolved")
	})
}
