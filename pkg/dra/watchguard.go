package dra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
)

var (
	errDenied  = errors.New("the plugin may not list and watch ResourceSlices: " + rights)
	errNoWatch = errors.New("no ResourceSlice is created while the API server allows no watch of them")
)

// A watchGuard stands between the library's controller and the API server. It follows the watch of the slices.
//
// The controller learns only from that watch which slices exist. Without the watch it forgets a slice that it has
// made, and makes another one, again and again. So the guard lets no slice be created unless a watch is open.
// It also logs why a watch is refused, about which the controller says nothing.
type watchGuard struct {
	next http.RoundTripper
	// denied tells the front end that the watch is forbidden.
	denied *atomic.Bool
	// retry is used only for lists and watches, of which the controller makes one at a time.
	retry *node.Retry

	openWatches atomic.Int64
	// firstWatch is closed once a watch has opened.
	firstWatch chan struct{}
	noteFirst  sync.Once
}

// sliceClient returns a client for one controller.
func (f *FrontEnd) sliceClient() (kubernetes.Interface, error) {
	config, connections, err := f.node.Connect()
	if err != nil {
		return nil, err
	}
	guard := &watchGuard{
		next:       cmp.Or(connections.Transport, http.DefaultTransport),
		denied:     &f.denied,
		retry:      node.NewRetry(f.log, "the watch of ResourceSlices", "cannot follow ResourceSlices"),
		firstWatch: make(chan struct{}),
	}
	return kubernetes.NewForConfigAndClient(config, &http.Client{Transport: guard})
}

func (g *watchGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPost {
		g.awaitFirstWatch(request.Context())
		if g.openWatches.Load() == 0 {
			return nil, errors.Join(errNoWatch, request.Body.Close()) // a RoundTripper must always close the body
		}
	}
	response, err := g.next.RoundTrip(request)
	isListOrWatch := request.Method == http.MethodGet && path.Base(request.URL.Path) == "resourceslices"
	if err != nil || !isListOrWatch {
		return response, err
	}

	switch {
	case response.StatusCode == http.StatusForbidden:
		g.denied.Store(true)
		g.retry.Failed(errDenied)
	case response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError:
		g.retry.Failed(fmt.Errorf("the API server answers %s", response.Status))
	case response.StatusCode == http.StatusOK && request.URL.Query().Has("watch"):
		g.denied.Store(false)
		g.retry.Succeeded()
		response.Body = g.follow(response.Body)
	}
	return response, nil
}

// awaitFirstWatch waits, for a limited time, until a watch has been opened.
// The controller can begin to write just before it opens its first watch.
func (g *watchGuard) awaitFirstWatch(ctx context.Context) {
	select {
	case <-g.firstWatch:
	case <-ctx.Done():
	case <-time.After(node.Timeout):
	}
}

// follow counts a watch as open until its body is closed. The controller closes the body when the watch ends.
func (g *watchGuard) follow(body io.ReadCloser) io.ReadCloser {
	g.openWatches.Add(1)
	g.noteFirst.Do(func() { close(g.firstWatch) })
	return watchBody{ReadCloser: body, closed: sync.OnceFunc(func() { g.openWatches.Add(-1) })}
}

// A watchBody calls closed when it is closed.
type watchBody struct {
	io.ReadCloser
	closed func()
}

func (b watchBody) Close() error {
	b.closed()
	return b.ReadCloser.Close()
}
