package deviceplugin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

var (
	errRestart       = errors.New("a restart was asked for")
	errStreamEnded   = errors.New("kubelet ended the stream")
	errDropped       = errors.New("kubelet accepted the registration, and dropped it before it opened a stream")
	errSocketDeleted = errors.New("the socket was deleted")
	errPeerGone      = errors.New("another instance is gone, and kubelet may have been using it")
	errIgnored       = errors.New("kubelet is up but has opened no stream: does it watch this folder, and is --kubelet-root-dir its --root-dir?")
)

// An attempt is one socket. It serves until it fails or is closed.
type attempt struct {
	// Endpoint is nil if the attempt failed before it had a socket.
	*kubelet.Endpoint
	route        Route
	began        time.Time
	kubeletStart time.Time
	// streaming is notified when a stream opens, and failed holds the first failure.
	streaming wake.Signal
	failed    chan failure
	close     context.CancelFunc
}

// fail closes the attempt. Only the first failure is kept.
func (a *attempt) fail(cause cause, err error) {
	select {
	case a.failed <- failure{cause, err}:
	default:
	}
	a.close()
}

// open serves on a fresh socket. Its goroutines join tasks.
func (s *server) open(ctx context.Context, route Route, tasks *sync.WaitGroup) *attempt {
	view, _ := s.Kubelet.View()
	ctx, cancel := context.WithCancel(ctx)
	a := &attempt{
		route:        route,
		began:        time.Now(),
		kubeletStart: view.StartedAt,
		streaming:    wake.NewSignal(),
		failed:       make(chan failure, 1),
		close:        cancel,
	}
	dir, err := s.folderFor(ctx, route)
	if err != nil {
		a.fail(kubeletAway, err)
		return a
	}
	info := &registration.PluginInfo{Type: registration.DevicePlugin, Name: s.resource, SupportedVersions: []string{v1beta1.Version}}
	a.Endpoint, err = kubelet.NewEndpoint(filepath.Join(dir, s.Kubelet.FreshSocket(s.service)), info)
	if err != nil {
		a.fail(cannotListen, err)
		return a
	}
	v1beta1.RegisterDevicePluginServer(a.Server, &service{server: s, attempt: a})
	tasks.Go(func() {
		if err := a.Run(ctx); err != nil {
			a.fail(cannotListen, err)
		}
	})
	if route == Legacy {
		tasks.Go(func() { a.SetVerdict(s.register(ctx, a.Path)) })
	}
	return a
}

// folderFor returns the folder in which a route needs its socket.
func (s *server) folderFor(ctx context.Context, route Route) (string, error) {
	if route == Legacy {
		return s.Kubelet.Find(ctx)
	}
	return s.Kubelet.Registry, nil
}

// register asks the kubelet beside the socket to connect to it. Up to 1.24
// kubelet agrees before it has tried, so only a stream proves success.
func (s *server) register(ctx context.Context, socket string) error {
	conn, err := kubelet.GRPC(kubelet.Socket(filepath.Dir(socket)))
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = v1beta1.NewRegistrationClient(conn).Register(ctx, &v1beta1.RegisterRequest{
		Version: v1beta1.Version, Endpoint: filepath.Base(socket), ResourceName: s.resource, Options: s.options(),
	})
	return err
}

// A watch follows one attempt until there is a reason to register again.
type watch struct {
	*attempt
	// onStream is called when kubelet opens its first stream, at streamedAt.
	onStream   func()
	streamedAt time.Time
	// These timers are nil once a stream is open. timeout ends the wait for a stream.
	// unconnected runs while kubelet has accepted the registration, and is not connected.
	timeout, unconnected <-chan time.Time
}

func (w *watch) hasStreamed() bool { return !w.streamedAt.IsZero() }

func (w *watch) noteStream() {
	if !w.hasStreamed() {
		w.streamedAt, w.timeout, w.unconnected = time.Now(), nil, nil
		w.onStream()
	}
}

// supervise waits for a reason to register again. It calls streaming once a stream is open.
func (s *server) supervise(ctx context.Context, a *attempt, patience time.Duration, streaming func()) outcome {
	w := &watch{attempt: a, timeout: time.After(patience), onStream: func() {
		streaming()
		s.countRegistration(a.route)
	}}
	reason := s.awaitFailure(ctx, w, patience)
	if len(a.streaming) > 0 { // a stream has opened and ended since the last look
		w.noteStream()
	}
	o := outcome{failure: reason, route: a.route, streamed: w.hasStreamed(), kubeletStart: a.kubeletStart}
	if o.streamed {
		o.streamTime = time.Since(w.streamedAt)
	}
	return o
}

func (s *server) awaitFailure(ctx context.Context, w *watch, patience time.Duration) failure {
	if w.Endpoint == nil {
		return <-w.failed
	}
	kubeletStart := w.kubeletStart
	for {
		view, surveyed := s.Kubelet.View()
		if !w.Exists() {
			w.fail(socketDeleted, errSocketDeleted) // unless it has failed before
		}
		// kubelet leaves our stream open when it switches to another instance, and does not switch back.
		if w.hasStreamed() && view.PeerGoneAt[s.service].After(w.began) {
			return failure{peerGone, errPeerGone}
		}
		if !w.hasStreamed() && !view.StartedAt.Equal(kubeletStart) { // a new kubelet gets the whole time again
			kubeletStart, w.timeout = view.StartedAt, time.After(patience)
		}

		select {
		case <-surveyed:
		case <-w.streaming:
			w.noteStream()
		case <-w.Changed:
			w.readVerdict()
		case <-w.unconnected:
			return failure{dropped, errDropped}
		case <-w.timeout:
			_, err := s.Kubelet.Find(ctx)
			if err == nil || w.route == Legacy {
				return failure{timedOut, fmt.Errorf("%s: %w", filepath.Dir(w.Path), errIgnored)}
			}
			// The socket stays: kubelet finds it as it starts.
			s.reportFailure("waiting for kubelet", failure{kubeletAway, err})
			w.timeout = time.After(watcherPatience)
		case <-s.restarts:
			return failure{restartAsked, errRestart}
		case f := <-w.failed:
			return f
		case <-ctx.Done():
			return failure{stopped, ctx.Err()}
		}
	}
}

// readVerdict fails an attempt that kubelet has rejected. If kubelet has accepted it and is not connected, it starts a timer.
func (w *watch) readVerdict() {
	w.unconnected = nil
	accepted, rejection := w.Accepted()
	if rejection != nil {
		w.fail(rejected, rejection)
	} else if accepted && !w.hasStreamed() && !w.Connected() {
		w.unconnected = time.After(dropTime)
	}
}

func (s *server) countRegistration(route Route) {
	if route == Watcher {
		s.byWatcher.Add(1)
	} else {
		s.byLegacy.Add(1)
	}
	s.Log.Info("registered with kubelet", "route", route)
}
