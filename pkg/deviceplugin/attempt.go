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

func (a *attempt) fail(cause cause, err error) {
	select {
	case a.failed <- failure{cause, err}:
	default:
	}
	a.close()
}

// open serves on a fresh socket. Its goroutines join tasks.
func (s *server) open(ctx context.Context, route Route, tasks *sync.WaitGroup) *attempt {
	v, _ := s.Kubelet.View()
	a := &attempt{route: route, began: time.Now(), kubeletStart: v.StartedAt, streaming: wake.NewSignal(), failed: make(chan failure, 1)}
	ctx, a.close = context.WithCancel(ctx)
	var err error
	dir := s.Kubelet.Registry
	if route == Legacy {
		if dir, err = s.Kubelet.Find(ctx); err != nil {
			a.fail(kubeletAway, err)
			return a
		}
	}
	info := &registration.PluginInfo{Type: registration.DevicePlugin, Name: s.resource, SupportedVersions: []string{v1beta1.Version}}
	if a.Endpoint, err = kubelet.NewEndpoint(filepath.Join(dir, s.Kubelet.FreshSocket(s.service)), info); err != nil {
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

// supervise waits for a reason to register again. It calls streaming once a stream is open.
func (s *server) supervise(ctx context.Context, a *attempt, patience time.Duration, streaming func()) outcome {
	var since time.Time
	var unconnected <-chan time.Time
	opened, timeout := a.streaming, time.After(patience)
	noteStream := func() {
		since = time.Now()
		opened, timeout, unconnected = nil, nil, nil
		streaming()
		s.countRegistration(a.route)
	}
	end := func(f failure) outcome {
		if len(opened) > 0 {
			noteStream()
		}
		o := outcome{failure: f, route: a.route, streamed: !since.IsZero(), kubeletStart: a.kubeletStart}
		if o.streamed {
			o.streamTime = time.Since(since)
		}
		return o
	}
	if a.Endpoint == nil {
		return end(<-a.failed)
	}
	for kubeletStart := a.kubeletStart; ; {
		v, changed := s.Kubelet.View()
		if !a.Exists() {
			a.fail(socketDeleted, errSocketDeleted) // unless it has failed before
		}
		// kubelet leaves our stream open when it switches to another instance.
		if v.PeerGoneAt[s.service].After(a.began) && !since.IsZero() {
			return end(failure{peerGone, errPeerGone})
		}
		if !v.StartedAt.Equal(kubeletStart) && since.IsZero() {
			kubeletStart, timeout = v.StartedAt, time.After(patience)
		}
		select {
		case <-changed:
		case <-opened:
			noteStream()
		case <-a.Changed:
			unconnected = a.readVerdict(!since.IsZero())
		case <-unconnected:
			return end(failure{dropped, errDropped})
		case <-timeout:
			_, err := s.Kubelet.Find(ctx)
			if err == nil || a.route == Legacy {
				return end(failure{timedOut, fmt.Errorf("%s: %w", filepath.Dir(a.Path), errIgnored)})
			}
			// The socket stays: kubelet finds it as it starts.
			s.reportFailure("waiting for kubelet", failure{kubeletAway, err})
			timeout = time.After(watcherPatience)
		case <-s.restarts:
			return end(failure{restartAsked, errRestart})
		case f := <-a.failed:
			return end(f)
		case <-ctx.Done():
			return end(failure{stopped, ctx.Err()})
		}
	}
}

// readVerdict fails an attempt that kubelet has rejected. If kubelet has accepted
// it and is not connected, the result fires when the attempt counts as dropped.
func (a *attempt) readVerdict(streamed bool) <-chan time.Time {
	accepted, rejection := a.Accepted()
	if rejection != nil {
		a.fail(rejected, rejection)
	} else if accepted && !streamed && !a.Connected() {
		return time.After(dropTime)
	}
	return nil
}

func (s *server) countRegistration(route Route) {
	if route == Watcher {
		s.byWatcher.Add(1)
	} else {
		s.byLegacy.Add(1)
	}
	s.Log.Info("registered with kubelet", "route", route)
}
