package dra

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	slicesURL = "http://localhost/apis/resource.k8s.io/v1/resourceslices"
	watchURL  = slicesURL + "?watch=true"
)

// A guardFixture is a guard, and the transport behind it, which reaches no network.
type guardFixture struct {
	t     *testing.T
	guard *watchGuard
	log   *rig.Log
	// status is that of the next answers. With 0, the connection fails.
	status  int
	creates atomic.Int64
}

var errNoConnection = errors.New("no connection")

func newGuardFixture(t *testing.T) *guardFixture {
	t.Helper()
	logger, log := newLog()
	f := &guardFixture{t: t, log: log, status: http.StatusOK}
	f.guard = &watchGuard{
		next:       f,
		denied:     &atomic.Bool{},
		retry:      node.NewRetry(logger, "the watch", "cannot follow"),
		firstWatch: make(chan struct{}),
	}
	return f
}

func (f *guardFixture) RoundTrip(request *http.Request) (*http.Response, error) {
	if f.status == 0 {
		return nil, errNoConnection
	}
	if request.Method == http.MethodPost {
		f.creates.Add(1)
	}
	return &http.Response{StatusCode: f.status, Status: strconv.Itoa(f.status), Body: http.NoBody}, nil
}

// send makes a request through the guard. The answer stays open until end is called.
func (f *guardFixture) send(method, url string) (end func(), err error) {
	request := httptest.NewRequestWithContext(f.t.Context(), method, url, nil)
	response, err := f.guard.RoundTrip(request) //nolint:bodyclose // The caller decides when a watch ends.
	return func() { _ = response.Body.Close() }, err
}

func (f *guardFixture) openWatch() (end func()) {
	f.t.Helper()
	end, err := f.send(http.MethodGet, watchURL)
	rig.Must(f.t, err)
	return end
}

func (f *guardFixture) expectCreate(wantPassed bool) {
	f.t.Helper()
	f.status = http.StatusOK
	before := f.creates.Load()
	_, err := f.send(http.MethodPost, slicesURL)
	passed := f.creates.Load() > before
	if passed != wantPassed || errors.Is(err, errNoWatch) == wantPassed {
		f.t.Errorf("the create has reached the API server: %t, with the error %v", passed, err)
	}
}

func TestOnlyAnOpenWatchLetsASliceBeCreated(t *testing.T) {
	for name, c := range map[string]struct {
		method, url string
		status      int
		wantCreate  bool
		wantDenied  bool
		wantLogged  string
	}{
		"a watch":              {url: watchURL, status: http.StatusOK, wantCreate: true},
		"a list":               {url: slicesURL, status: http.StatusOK},
		"a throttled watch":    {url: watchURL, status: http.StatusTooManyRequests, wantLogged: "answers 429"},
		"a throttled list":     {url: slicesURL, status: http.StatusTooManyRequests, wantLogged: "answers 429"},
		"a failed watch":       {url: watchURL, status: http.StatusInternalServerError, wantLogged: "answers 500"},
		"an outdated watch":    {url: watchURL, status: http.StatusGone},
		"a forbidden watch":    {url: watchURL, status: http.StatusForbidden, wantDenied: true, wantLogged: "may not list"},
		"a forbidden read":     {url: slicesURL + "/one", status: http.StatusForbidden},
		"a forbidden deletion": {method: http.MethodDelete, url: slicesURL, status: http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newGuardFixture(t)
				f.status = c.status
				_, err := f.send(c.method, c.url) // an empty method is GET
				rig.Must(t, err)
				f.expectCreate(c.wantCreate)
				expectEqual(t, f.guard.denied.Load(), c.wantDenied)
				logged := f.log.String()
				if !strings.Contains(logged, c.wantLogged) || (logged == "") != (c.wantLogged == "") {
					t.Errorf("logged %q, want %q", logged, c.wantLogged)
				}
			})
		})
	}
}

func TestGuardPassesOnTheFailureOfAConnection(t *testing.T) {
	f := newGuardFixture(t)
	f.status = 0
	if _, err := f.send(http.MethodGet, watchURL); !errors.Is(err, errNoConnection) {
		t.Errorf("got %v", err)
	}
}

func TestFirstCreateWaitsForTheFirstWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newGuardFixture(t)
		result := make(chan error, 1)
		go func() {
			_, err := f.send(http.MethodPost, slicesURL)
			result <- err
		}()
		synctest.Wait()
		if len(result) > 0 {
			t.Fatal("the create did not wait:", <-result)
		}
		f.openWatch()
		synctest.Wait()
		expectEqual(t, f.creates.Load(), 1)
		rig.Must(t, <-result)
	})
}

func TestCreatesStopWithTheWatchAndResumeWithTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newGuardFixture(t)
		endWatch := f.openWatch()
		f.expectCreate(true)
		endWatch()
		endWatch() // client-go can close a body twice
		f.expectCreate(false)

		f.status = http.StatusForbidden
		f.openWatch()
		f.expectCreate(false)
		f.openWatch()
		f.expectCreate(true)
		expectEqual(t, f.guard.denied.Load(), false)
		expectEqual(t, f.log.Count("recovered"), 1)
	})
}

func TestSliceIsCreatedOnlyOnceTheAPIServerStopsThrottlingTheWatch(t *testing.T) {
	t.Parallel()
	api := apiserver.Start(t, nil)
	logger, log := newLog()
	f := New(nil, &node.Client{Name: apiserver.NodeName, Kubeconfig: api.Kubeconfig}, nil, logger)
	client, _, err := f.connect(t.Context())
	rig.Must(t, err)
	offer := func(name string) { f.Offer(snapshotOf(nil, name, "", adapter(0, rdma.Active)), true) }
	devicesIn := func(name string) []string { return api.Devices(apiserver.NodeName + "/rdma-" + name) }

	offer("old")
	var publisher sync.WaitGroup
	publisher.Go(func() { f.followNode(t.Context(), client) })
	t.Cleanup(publisher.Wait)
	rig.Await(t, "the first slice", func() bool { return len(devicesIn("old")) > 0 })

	api.With((*apiserver.Objects).ThrottleWatch)
	rig.Await(t, "a throttled watch", func() bool { return log.Count("the API server answers 429") > 0 })
	offer("new")
	rig.Await(t, "a refused create", func() bool { return log.Count(errNoWatch.Error()) > 0 })
	expectEqual(t, devicesIn("new"), nil)

	api.With(func(o *apiserver.Objects) { o.ThrottlesWatch = false })
	rig.Await(t, "the new slice", func() bool { return len(devicesIn("new")) > 0 })
	expectEqual(t, devicesIn("new"), []string{wholePool})
}
