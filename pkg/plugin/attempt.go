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

const (
	// patience is how long a running kubelet gets to open a stream.
	patience = 3 * time.Second
	// drainTime lets an Allocate that is under way finish, but not a kubelet that has stopped reading.
	drainTime = 200 * time.Millisecond
)

var (
	errRestart       = errors.New("a restart was asked for")
	errStreamEnded   = errors.New("kubelet ended the stream")
	errSocketDeleted = errors.New("the socket was deleted")
	errDeserted      = errors.New("another instance is gone, and kubelet may have been using it")
	errIgnored       = errors.New("kubelet is up but has opened no stream: does it watch this folder, and is --kubelet-root-dir its --root-dir?")
)

// An outcome tells how an attempt went.
type outcome struct {
	route Route
	// streamTime is 0 if no stream came.
	streamTime time.Duration
	cause      error
}

func (o outcome) streamed() bool { return o.streamTime > 0 }

// attempt serves on a fresh socket for as long as that is of use.
func (s *Server) attempt(ctx context.Context, route Route) outcome {
	began, dir := time.Now(), s.kubelet.registry
	if route == Legacy {
		var err error
		if dir, err = s.kubelet.find(ctx); err != nil {
			return outcome{route: route, cause: err}
		}
	}
	socket := filepath.Join(dir, s.kubelet.freshSocket(s.resource))
	cut, cutConnections := context.WithCancel(context.Background())
	defer cutConnections()
	l, err := listen(cut, socket)
	if err != nil {
		return outcome{route: route, cause: err}
	}

	ctx, end := context.WithCancelCause(ctx)
	closing := make(chan struct{})
	svc := &service{server: s, closing: closing, end: end, streaming: alarm.New()}
	rpc := svc.grpcServer()
	var tasks sync.WaitGroup
	tasks.Go(func() { end(rpc.Serve(l)) })
	if route == Legacy {
		tasks.Go(func() {
			if err := register(ctx, socket, s.resource, svc.options()); err != nil {
				end(err)
			}
		})
	}

	o := s.supervise(ctx, route, socket, began, svc.streaming)
	end(nil)
	_ = os.Remove(socket) // first, so that other instances see us go before kubelet reacts
	close(closing)
	defer time.AfterFunc(drainTime, cutConnections).Stop()
	rpc.GracefulStop()
	tasks.Wait()
	return o
}

// supervise waits for a reason to give the socket up.
func (s *Server) supervise(ctx context.Context, route Route, socket string, began time.Time, streaming <-chan struct{}) outcome {
	var since time.Time
	ended := func(cause error) outcome {
		if since.IsZero() {
			return outcome{route: route, cause: cause}
		}
		return outcome{route, time.Since(since), cause}
	}
	var kubeletBorn int64
	timeout := time.After(patience)
	for {
		v, changed := s.kubelet.view.get()
		if _, err := os.Lstat(socket); err != nil {
			return ended(errSocketDeleted)
		}
		// kubelet leaves our stream open when it switches to another instance.
		if v.deserted[resourceHash(s.resource)].After(began) && !since.IsZero() {
			return ended(errDeserted)
		}
		if v.kubeletBorn != kubeletBorn && since.IsZero() {
			kubeletBorn, timeout = v.kubeletBorn, time.After(s.patience(route))
		}
		select {
		case <-changed:
		case <-streaming:
			since, timeout, streaming = time.Now(), nil, nil
			s.countRegistration(route)
		case <-timeout:
			_, err := s.kubelet.find(ctx)
			if err == nil || route == Legacy {
				return ended(fmt.Errorf("%s: %w", filepath.Dir(socket), errIgnored))
			}
			// The socket stays: kubelet finds it as it starts.
			s.sayOnce("waiting for kubelet", err)
			timeout = time.After(patience)
		case <-s.restarts:
			return ended(errRestart)
		case <-ctx.Done():
			return ended(context.Cause(ctx))
		}
	}
}

// patience is short for a kubelet that has ignored plugins_registry before.
func (s *Server) patience(route Route) time.Duration {
	if route == Watcher && s.unwatched && s.kubelet.route == Auto {
		return steadyStream
	}
	return patience
}

func (s *Server) countRegistration(route Route) {
	if route == Watcher {
		s.byWatcher.Add(1)
	} else {
		s.byLegacy.Add(1)
	}
	s.log.Info("registered with kubelet", "route", route)
}
