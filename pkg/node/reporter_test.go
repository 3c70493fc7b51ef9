package node

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// A reporting is a reporter with a clock of its own, and the API server's side of it.
type reporting struct {
	t      *testing.T
	health wake.Latest[*report.Health]
	log    rig.Log
	stop   func()

	mu            sync.Mutex
	onNode        node
	writes        []string
	refusesEvents bool
}

func withReporter(t *testing.T, test func(*testing.T, *reporting)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &reporting{t: t}
		r.start()
		defer func() { r.stop() }()
		test(t, r)
	})
}

func (r *reporting) start() {
	ctx, cancel := context.WithCancel(r.t.Context())
	client := &Client{Name: "worker", config: &rest.Config{Host: "http://api", QPS: -1}, http: &http.Client{Transport: r}}
	var running sync.WaitGroup
	running.Go(func() { client.Report(ctx, slog.New(slog.NewTextHandler(&r.log, nil)), r.health.Get) })
	r.stop = func() { cancel(); running.Wait() }
}

func (r *reporting) RoundTrip(request *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	response := httptest.NewRecorder()
	switch request.Method {
	case http.MethodGet:
		_ = json.NewEncoder(response).Encode(r.onNode)
	case http.MethodPatch:
		_ = json.NewDecoder(request.Body).Decode(&r.onNode)
		r.writes = append(r.writes, r.onNode.Status.Conditions[0].Status)
	case http.MethodPost:
		var e event
		if _ = json.NewDecoder(request.Body).Decode(&e); r.refusesEvents {
			response.WriteHeader(http.StatusForbidden)
		} else {
			r.writes = append(r.writes, e.Reason)
		}
	}
	return response.Result(), nil
}

// after lets time pass with these problems. It returns the writes of that time: a condition's status, or an Event's reason.
func (r *reporting) after(d time.Duration, problems ...pool.Problem) string {
	r.health.Set(&report.Health{Problems: problems, Summary: "fine"})
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	writes := strings.Join(r.writes, " ")
	r.writes = nil
	return writes
}

func (r *reporting) expect(want string, d time.Duration, problems ...pool.Problem) {
	r.t.Helper()
	if got := r.after(d, problems...); got != want {
		r.t.Errorf("with %v it wrote %q, want %q", problems, got, want)
	}
}

var (
	down     = pool.Problem{Cause: pool.Down, Subject: "k0", Message: "mlx5_0 is DOWN"}
	inInit   = pool.Problem{Cause: pool.Down, Subject: "k0", Message: "mlx5_0 is INIT"}
	withheld = pool.Problem{Cause: pool.Withheld, Subject: "k1", Message: "mlx5_1 is withheld"}
)

func TestOnlyChangesAreWritten(t *testing.T) {
	withReporter(t, func(t *testing.T, r *reporting) {
		t.Helper()
		r.expect("True", time.Hour)
		r.expect("False LinkDown", time.Hour, down)
		since := r.onNode.Status.Conditions[0].LastTransitionTime
		r.expect("False LinkDown", time.Hour, inInit) // new words resolve nothing
		if c := r.onNode.Status.Conditions[0]; !c.LastTransitionTime.Equal(&since) || c.LastHeartbeatTime.Equal(&since) {
			t.Errorf("it has been False since %v, and says %+v", since, c)
		}
		r.expect("True LinkDownResolved", time.Hour)
	})
}

func TestTransientProblemCountsOnceItLastsAndOutlastsARestart(t *testing.T) {
	withReporter(t, func(_ *testing.T, r *reporting) {
		r.expect("True", time.Minute)
		r.expect("", 9*time.Second, withheld)
		r.expect("", time.Minute)
		r.expect("False AdapterWithheld", 10*time.Second, withheld)
		r.stop()
		r.start()
		r.expect("", time.Minute, withheld)
	})
}

func TestFlapsCauseFewWrites(t *testing.T) {
	withReporter(t, func(t *testing.T, r *reporting) {
		t.Helper()
		var writes string
		for range 150 {
			writes += " " + r.after(time.Second, down) + " " + r.after(time.Second)
		}
		// An update is one condition and one Event. There are ten at once, and then one in 30 s.
		if n := len(strings.Fields(writes)); n < 2*10 || n > 2*(10+10) {
			t.Errorf("five minutes of flaps made %d writes", n)
		}
	})
}

func TestRefusedEventsAreOneErrorUntilTheyWork(t *testing.T) {
	withReporter(t, func(t *testing.T, r *reporting) {
		t.Helper()
		r.refusesEvents = true
		r.expect("False", time.Hour, down)
		if r.log.Count("\n") != 1 || r.log.Count("cannot report") != 1 {
			t.Errorf("want one error in:\n%s", &r.log)
		}
		r.mu.Lock()
		r.refusesEvents = false
		r.mu.Unlock()
		if r.expect("LinkDown", time.Minute, down); r.log.Count("recovered") != 1 {
			t.Errorf("want one recovery in:\n%s", &r.log)
		}
	})
}

func TestConditionThatAnotherHasChangedIsWrittenAgain(t *testing.T) {
	withReporter(t, func(_ *testing.T, r *reporting) {
		r.expect("True", time.Hour)
		r.mu.Lock()
		r.onNode = node{}
		r.mu.Unlock()
		r.expect("True", 15*time.Minute+sampleInterval)
	})
}
