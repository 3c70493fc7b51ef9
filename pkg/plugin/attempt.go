package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
)

// drainTime lets an Allocate that is under way finish, but not a kubelet that has stopped reading.
const drainTime = 200 * time.Millisecond

var (
	errRestart       = errors.New("a restart was asked for")
	errStreamEnded   = errors.New("kubelet ended the stream")
	errSocketDeleted = errors.New("the socket was deleted")
	errPeerGone      = errors.New("another instance is gone, and kubelet may have been using it")
	errIgnored       = errors.New("kubelet is up but has opened no stream: does it watch this folder, and is --kubelet-root-dir its --root-dir?")
)

// An attempt is one socket. It serves until it fails or is closed.
type attempt struct {
	route         Route
	socket        string
	began         time.Time
	socketModTime int64
	// streaming rings when a stream opens, and failed holds the first failure.
	streaming alarm.Alarm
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
func (s *Server) open(ctx context.Context, route Route, tasks *sync.WaitGroup) *attempt {
	v, _ := s.kubelet.view.Get()
	a := &attempt{route: route, began: time.Now(), socketModTime: v.socketModTime, streaming: alarm.New(), failed: make(chan failure, 1)}
	ctx, a.close = context.WithCancel(ctx)
	dir := s.kubelet.registry
	if route == Legacy {
		var err error
		if dir, err = s.kubelet.find(ctx); err != nil {
			a.fail(kubeletAway, err)
			return a
		}
	}
	a.socket = filepath.Join(dir, s.kubelet.freshSocket(s.resource))
	cut, cutConnections := context.WithCancel(context.Background())
	l, err := listen(cut, a.socket)
	if err != nil {
		cutConnections()
		a.fail(cannotListen, err)
		return a
	}

	closing := make(chan struct{})
	svc := &service{server: s, attempt: a, closing: closing}
	rpc := svc.grpcServer()
	tasks.Go(func() {
		if err := rpc.Serve(l); err != nil {
			a.fail(cannotListen, err)
		}
	})
	if route == Legacy {
		tasks.Go(func() {
			if err := register(ctx, a.socket, s.resource, svc.options()); err != nil {
				a.fail(refused, err)
			}
		})
	}
	tasks.Go(func() {
		<-ctx.Done()
		_ = os.Remove(a.socket) // first, so that other instances see us go before kubelet reacts
		close(closing)
		defer cutConnections()
		defer time.AfterFunc(drainTime, cutConnections).Stop()
		rpc.GracefulStop()
	})
	return a
}

// supervise waits for a reason to register again. It calls streaming once a stream is open.
func (s *Server) supervise(ctx context.Context, a *attempt, patience time.Duration, streaming func()) outcome {
	var since time.Time
	opened := a.streaming
	timeout := time.After(patience)
	noteStream := func() {
		since = time.Now()
		opened, timeout = nil, nil
		streaming()
		s.countRegistration(a.route)
	}
	end := func(f failure) outcome {
		if len(opened) > 0 {
			noteStream()
		}
		o := outcome{failure: f, route: a.route, streamed: !since.IsZero(), socketModTime: a.socketModTime}
		if o.streamed {
			o.streamTime = time.Since(since)
		}
		return o
	}
	for socketModTime := a.socketModTime; ; {
		v, changed := s.kubelet.view.Get()
		if _, err := os.Lstat(a.socket); err != nil {
			a.fail(socketDeleted, errSocketDeleted) // unless it has failed before
		}
		// kubelet leaves our stream open when it switches to another instance.
		if v.peerGoneAt[resourceHash(s.resource)].After(a.began) && !since.IsZero() {
			return end(failure{peerGone, errPeerGone})
		}
		if v.socketModTime != socketModTime && since.IsZero() {
			socketModTime = v.socketModTime
			timeout = time.After(patience)
		}
		select {
		case <-changed:
		case <-opened:
			noteStream()
		case <-timeout:
			_, err := s.kubelet.find(ctx)
			if err == nil || a.route == Legacy {
				return end(failure{timedOut, fmt.Errorf("%s: %w", filepath.Dir(a.socket), errIgnored)})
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

func (s *Server) countRegistration(route Route) {
	if route == Watcher {
		s.byWatcher.Add(1)
	} else {
		s.byLegacy.Add(1)
	}
	s.log.Info("registered with kubelet", "route", route)
}
