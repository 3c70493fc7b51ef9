package node

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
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
	losesAnswers  bool
	holders       []report.Holder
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
	running.Go(func() { client.Report(ctx, slog.New(slog.NewTextHandler(&r.log, nil)), r) })
	r.stop = func() { cancel(); running.Wait() }
}

func (r *reporting) Health() (*report.Health, <-chan struct{}) { return r.health.Get() }
func (r *reporting) Holders() ([]report.Holder, bool)          { return r.holders, true }
func (r *reporting) Alone() bool                               { return false }

// onPod gives the problems of the first adapter to its holders too.
var onPod = report.Adapter{Resource: "rdma/ib", Device: "mlx5_0"}

func (r *reporting) RoundTrip(request *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	response := httptest.NewRecorder()
	switch request.Method {
	case http.MethodGet:
		_ = json.NewEncoder(response).Encode(r.onNode)
	case http.MethodPatch:
		var patch node
		_ = json.NewDecoder(request.Body).Decode(&patch)
		for _, c := range patch.Status.Conditions {
			others := slices.DeleteFunc(r.onNode.Status.Conditions, func(old condition) bool { return old.Type == c.Type })
			r.onNode.Status.Conditions = append([]condition{c}, others...)
		}
		if r.writes = append(r.writes, patch.Status.Conditions[0].Status); r.losesAnswers {
			r.losesAnswers = false
			return nil, context.DeadlineExceeded
		}
	case http.MethodPost:
		var e event
		if _ = json.NewDecoder(request.Body).Decode(&e); r.refusesEvents {
			response.WriteHeader(http.StatusForbidden)
		} else {
			r.writes = append(r.writes, e.InvolvedObject["namespace"]+e.Reason)
		}
	}
	return response.Result(), nil
}

// after lets time pass with these problems. It returns the writes of that time: a condition's status, or an Event's reason.
func (r *reporting) after(d time.Duration, problems ...pool.Problem) string {
	health := &report.Health{Problems: problems, Summary: "fine"}
	if len(problems) > 0 {
		health.Adapters = map[report.Adapter][]pool.Problem{onPod: problems}
	}
	r.health.Set(health)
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
		r.expect("True", time.Minute+sampleInterval)
	})
}

func TestAWriteThatTimedOutMayHaveBeenApplied(t *testing.T) {
	withReporter(t, func(_ *testing.T, r *reporting) {
		r.expect("True", time.Second)
		r.losesAnswers = true
		r.expect("False", time.Millisecond, down)
		r.expect("True", time.Second)
	})
}

func (r *reporting) hold(pods int) {
	for i := range pods {
		r.holders = append(r.holders, report.Holder{Adapter: onPod, Pod: report.Pod{Namespace: "pod:", Name: fmt.Sprint(i)}})
	}
}

func TestAPodHearsOfAProblemWhileItLastsAndOfItsEnd(t *testing.T) {
	withReporter(t, func(_ *testing.T, r *reporting) {
		r.hold(1)
		r.expect("False LinkDown pod:LinkDown", 40*time.Minute, down)
		r.expect("pod:LinkDown", 10*time.Minute, down)
		r.expect("True LinkDownResolved pod:LinkDownResolved", time.Hour)
	})
}

func TestAStormOnAFullNodeCausesFewEventsAndReachesEveryPod(t *testing.T) {
	withReporter(t, func(t *testing.T, r *reporting) {
		t.Helper()
		r.hold(110)
		var ports []pool.Problem
		for i := range 8 {
			ports = append(ports, pool.Problem{Cause: pool.Down, Subject: fmt.Sprint(i), Message: fmt.Sprint("port ", i)})
		}
		var writes string
		for range 90 {
			writes += r.after(time.Second, ports...) + r.after(time.Second)
		}
		if n := strings.Count(writes, "LinkDown"); n > 112 {
			t.Errorf("three minutes made %d Events", n)
		}
		r.after(time.Hour)
		if n := strings.Count(r.after(10*time.Minute, ports...), "pod:"); n != 110 {
			t.Errorf("%d pods have heard of it", n)
		}
	})
}
