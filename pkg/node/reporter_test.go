package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

var (
	down     = pool.Problem{Cause: pool.Down, Subject: "k0", Fact: "mlx5_0 is DOWN", Fix: "check the cable", History: pool.Had}
	inInit   = pool.Problem{Cause: pool.Down, Subject: "k0", Fact: "mlx5_0 is INIT", History: pool.Had}
	lost     = pool.Problem{Cause: pool.Lost, Subject: "k1", Fact: "mlx5_1 is lost", History: pool.Had}
	withheld = pool.Problem{Cause: pool.Withheld, Subject: "k2", Fact: "mlx5_2 is withheld", History: pool.Had}
	refused  = pool.Problem{Cause: pool.ConfigRefused, Fact: "the config file is refused"}
)

// A reporting is a reporter with a clock of its own. It is also that reporter's source, and its API server.
type reporting struct {
	t      *testing.T
	health wake.Latest[*report.Health]
	log    rig.Log
	stop   func()

	mu sync.Mutex
	server
	running       holders.List
	kubeletIsAway bool
	kubeletCalls  int
	isAlone       bool
}

// server is the state of the API server.
type server struct {
	conditions map[string]condition
	// written has what it has taken since the last call of [reporting.pass].
	written writes
	// eventStatus holds the answer to Events by namespace, if that is no success. eventDelay is how long each takes.
	eventStatus     map[string]int
	eventDelay      time.Duration
	refusedEvents   int
	losesNextAnswer bool
}

type writes struct {
	// statuses has that of RDMAHealthy for each write that changes it. heartbeats has the times of its other writes.
	statuses              []string
	heartbeats            []time.Time
	nodeEvents, podEvents []event
}

func withReporter(t *testing.T, test func(r *reporting)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &reporting{t: t, server: server{conditions: map[string]condition{}, eventStatus: map[string]int{}}}
		r.start()
		defer func() { r.stop() }()
		test(r)
	})
}

func (r *reporting) start() {
	ctx, cancel := context.WithCancel(r.t.Context())
	client := &Client{Name: "worker", config: &rest.Config{Host: "http://api", QPS: -1}, http: &http.Client{Transport: r}}
	var running sync.WaitGroup
	running.Go(func() { client.Report(ctx, slog.New(slog.NewTextHandler(&r.log, nil)), r) })
	r.stop = func() { cancel(); running.Wait() }
}

// change runs a function that changes the source or the server.
func (r *reporting) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *reporting) Health() (*report.Health, <-chan struct{}) { return r.health.Get() }

func (r *reporting) Holders() (holders.List, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kubeletCalls++
	if r.kubeletIsAway {
		return holders.List{}, errors.New("kubelet is not reachable")
	}
	return r.running, nil
}

func (r *reporting) Alone() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.isAlone
}

// run adds pods that hold the adapters with these keys.
func (r *reporting) run(namespace string, pods int, keys ...string) {
	record := grant.Record{Resource: "rdma/ib"}
	for _, key := range keys {
		record.Adapters = append(record.Adapters, grant.Adapter{Key: key})
	}
	r.change(func() {
		all := slices.Clone(r.running.Holders)
		for range pods {
			all = append(all, holders.Holder{Pod: holders.Pod{Namespace: namespace, Name: fmt.Sprint("pod", len(all))}, Record: record})
		}
		r.running.Holders = all
	})
}

func (r *reporting) RoundTrip(request *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	var err error
	switch request.Method {
	case http.MethodGet:
		r.serveNode(response)
	case http.MethodPatch:
		err = r.patchNode(request)
	case http.MethodPost:
		err = r.takeEvent(response, request)
	}
	if err != nil {
		return nil, err
	}
	return response.Result(), nil
}

func (r *reporting) serveNode(response http.ResponseWriter) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var n node
	for _, c := range r.conditions {
		n.Status.Conditions = append(n.Status.Conditions, c)
	}
	_ = json.NewEncoder(response).Encode(n)
}

func (r *reporting) patchNode(request *http.Request) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var patch node
	if err := json.NewDecoder(request.Body).Decode(&patch); err != nil {
		return err
	}
	for _, c := range patch.Status.Conditions {
		isHeartbeat := c.saysTheSameAs(r.conditions[c.Type])
		r.conditions[c.Type] = c
		switch {
		case c.Type != report.Healthy:
		case isHeartbeat:
			r.written.heartbeats = append(r.written.heartbeats, c.LastHeartbeatTime.Time)
		default:
			r.written.statuses = append(r.written.statuses, c.Status)
		}
	}
	if r.losesNextAnswer {
		r.losesNextAnswer = false
		return context.DeadlineExceeded
	}
	return nil
}

func (r *reporting) takeEvent(response http.ResponseWriter, request *http.Request) error {
	var e event
	if err := json.NewDecoder(request.Body).Decode(&e); err != nil {
		return err
	}
	var delay time.Duration
	r.change(func() { delay = r.eventDelay })
	if !wake.Sleep(request.Context(), delay) {
		return request.Context().Err()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch status := r.eventStatus[e.InvolvedObject["namespace"]]; {
	case status != 0:
		r.refusedEvents++
		response.WriteHeader(status)
	case e.InvolvedObject["kind"] == "Node":
		r.written.nodeEvents = append(r.written.nodeEvents, e)
	default:
		r.written.podEvents = append(r.written.podEvents, e)
	}
	return nil
}

// pass lets time pass with these problems, and returns what was written meanwhile.
func (r *reporting) pass(d time.Duration, problems ...pool.Problem) writes {
	health := &report.Health{Problems: problems, Summary: "fine", Adapters: map[report.Adapter][]pool.Problem{}}
	for _, p := range problems {
		if p.Subject != "" {
			adapter := report.Adapter{Resource: "rdma/ib", Key: p.Subject}
			health.Adapters[adapter] = append(health.Adapters[adapter], p)
		}
	}
	return r.passWith(d, health)
}

func (r *reporting) passWith(d time.Duration, health *report.Health) writes {
	r.health.Set(health)
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	written := r.written
	r.written = writes{}
	if most := int(d/(heartbeatInterval-heartbeatJitter-sampleInterval)) + 1; len(written.heartbeats) > most {
		r.t.Errorf("in %v, %d writes changed nothing", d, len(written.heartbeats))
	}
	return written
}

func (r *reporting) expect(what string, got []string, want ...string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func reasonsOf(events []event) (reasons []string) {
	for _, e := range events {
		reasons = append(reasons, e.Reason)
	}
	return reasons
}

func messagesOf(events []event) (messages []string) {
	for _, e := range events {
		messages = append(messages, e.Message)
	}
	return messages
}

func TestSlowEventsDelayNoCondition(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 110, "k0")
		r.change(func() { r.eventDelay = 4 * time.Second })
		r.pass(time.Second, down)
		r.expect("the statuses", r.pass(time.Millisecond, lost).statuses, "False")
		if got := r.conditions[report.Healthy].Reason; got != "AdapterLost" {
			t.Errorf("the reason is %s", got)
		}
	})
}

func TestAnInstanceThatMustNotReportWritesNothing(t *testing.T) {
	withReporter(t, func(r *reporting) {
		r.run("jobs", 110, "k0")
		r.pass(time.Second, down)
		if got := r.passWith(time.Hour, nil); len(got.statuses)+len(got.nodeEvents)+len(got.podEvents) > 0 {
			t.Errorf("it has written %+v", got)
		}
	})
}
