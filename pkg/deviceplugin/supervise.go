package deviceplugin

import (
	"context"
	"fmt"
	"path/filepath"
	"time"
)

// A watch follows one attempt until there is a reason to register again.
type watch struct {
	*attempt
	// streamedAt is when kubelet opened its first stream.
	streamedAt time.Time
	// steady fires once that stream has lasted for steadyStream. Then onSteady is called.
	steady   <-chan time.Time
	onSteady func()
	// These timers are nil once a stream is open. timeout ends the wait for a stream.
	// unconnected runs while kubelet has accepted the registration, and is not connected.
	timeout, unconnected <-chan time.Time
}

func (w *watch) hasStreamed() bool { return !w.streamedAt.IsZero() }

// noteStream records that kubelet has opened a stream. Only the first stream of an attempt counts.
func (s *server) noteStream(w *watch) {
	if !w.hasStreamed() {
		w.streamedAt = time.Now()
		w.timeout, w.unconnected = nil, nil
		w.steady = time.After(steadyStream)
		s.countRegistration(w.route)
	}
}

// supervise waits for a reason to register again. It calls onSteady when the attempt has a steady stream.
func (s *server) supervise(ctx context.Context, a *attempt, patience time.Duration, onSteady func()) outcome {
	w := &watch{attempt: a, timeout: time.After(patience), onSteady: onSteady}
	reason := s.awaitFailure(ctx, w, patience)
	if len(a.streaming) > 0 { // a stream has opened and ended since the last look
		s.noteStream(w)
	}
	o := outcome{failure: reason, route: a.route, streamed: w.hasStreamed(), kubeletStart: a.kubeletStart}
	if o.streamed {
		o.streamTime = time.Since(w.streamedAt)
	}
	return o
}

// awaitFailure returns the first reason to register again. patience is how long kubelet may take to open a stream.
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
		hasPeerEnded := view.PeerGoneAt[s.service].After(w.began)
		if w.hasStreamed() && hasPeerEnded {
			return failure{cause: peerGone, err: errPeerGone}
		}
		isNewKubelet := !view.StartedAt.Equal(kubeletStart)
		if !w.hasStreamed() && isNewKubelet {
			kubeletStart = view.StartedAt
			w.timeout = time.After(patience) // a new kubelet gets the whole time again
		}

		select {
		case <-surveyed:
		case <-w.streaming:
			s.noteStream(w)
		case <-w.steady:
			w.onSteady()
		case <-w.Changed:
			w.readVerdict()
		case <-w.unconnected:
			return failure{cause: dropped, err: errDropped}
		case <-w.timeout:
			_, err := s.Kubelet.Find(ctx)
			kubeletAnswers := err == nil
			if kubeletAnswers || w.route == Legacy {
				return failure{cause: timedOut, err: fmt.Errorf("%s: %w", filepath.Dir(w.Path), errIgnored)}
			}
			// The socket stays: kubelet finds it as it starts.
			s.reportFailure("waiting for kubelet", failure{cause: kubeletAway, err: err})
			w.timeout = time.After(watcherPatience)
		case <-s.restarts:
			return failure{cause: restartAsked, err: errRestart}
		case f := <-w.failed:
			return f
		case <-ctx.Done():
			return failure{cause: stopped, err: ctx.Err()}
		}
	}
}

// readVerdict fails an attempt that kubelet has rejected.
// If kubelet has accepted the attempt and is not connected, it starts the timer unconnected.
func (w *watch) readVerdict() {
	w.unconnected = nil
	accepted, rejection := w.Accepted()
	if rejection != nil {
		w.fail(rejected, rejection)
		return
	}
	awaitsStream := accepted && !w.hasStreamed()
	if awaitsStream && !w.Connected() {
		w.unconnected = time.After(dropTime)
	}
}
