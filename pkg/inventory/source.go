package inventory

import (
	"sync"
	"time"
)

// readDeadline is how long a read may take before it counts as late. A firmware
// command can block for minutes, and nothing can interrupt it.
const readDeadline = 2 * time.Second

// A source is a part of the host that may stop answering. It keeps the newest answer.
// It allows only one read at a time, so that a stuck adapter costs only one thread.
type source[T any] struct {
	mu    sync.Mutex
	value T
	// known tells that value has been set.
	known bool
	// busy tells that a job has been made and has not ended. It may still wait in a queue.
	busy bool
	// began is when the running job began. It is zero if none is running.
	began time.Time
	// late tells that the last job ended after its deadline.
	late bool
}

// read returns a job that calls get, or nil if the source is busy. The caller must run the job.
// get is given the last value, and passes each new value to set.
func (s *source[T]) read(get func(last T, set func(T))) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy {
		return nil
	}
	s.busy = true
	return func() {
		last := s.begin()
		get(last, s.set)
		s.end()
	}
}

// begin starts the clock of a job, and returns the last value.
func (s *source[T]) begin() T {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.began = time.Now()
	return s.value
}

func (s *source[T]) set(value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.value = value
	s.known = true
}

func (s *source[T]) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.late = time.Since(s.began) >= readDeadline
	s.began = time.Time{}
	s.busy = false
}

// A reading is what a source has given so far.
type reading[T any] struct {
	value T
	known bool
	busy  bool
	// late tells that a read has passed its deadline. It stays true until a read ends in time.
	late bool
	// deadline is that of the running read. It is zero if none is running, or if the deadline has passed.
	deadline time.Time
}

func (s *source[T]) get() reading[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := reading[T]{value: s.value, known: s.known, busy: s.busy, late: s.late}
	if s.began.IsZero() {
		return r
	}
	deadline := s.began.Add(readDeadline)
	if time.Now().Before(deadline) {
		r.deadline = deadline
	} else {
		r.late = true
	}
	return r
}
