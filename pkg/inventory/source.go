package inventory

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

const (
	// readDeadline is how long a read may take. A firmware command can block for
	// minutes, and nothing can interrupt it.
	readDeadline = 2 * time.Second
	// stallTime is how long queued reads wait behind a slow one.
	stallTime = 3 * time.Millisecond
)

// A source is a part of the host that may stop answering. It has at most one
// read in flight, so that a stuck adapter costs one thread.
type source[T any] struct {
	mu    sync.Mutex
	value T
	known bool
	busy  bool
	// began is zero unless a read is running.
	began time.Time
	// late tells that the last read ended after its deadline.
	late bool
}

// read returns a job that calls get, or nil if one is in flight. get is given
// the last value, and passes each new one to set.
func (s *source[T]) read(get func(last T, set func(T))) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy {
		return nil
	}
	s.busy = true
	return func() {
		s.mu.Lock()
		s.began = time.Now()
		last := s.value
		s.mu.Unlock()

		get(last, s.set)

		s.mu.Lock()
		defer s.mu.Unlock()
		s.late = time.Since(s.began) >= readDeadline
		s.began = time.Time{}
		s.busy = false
	}
}

func (s *source[T]) set(value T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.value = value
	s.known = true
}

// A reading is what a source has given so far.
type reading[T any] struct {
	value T
	known bool
	busy  bool
	// late stays true until a read ends within its deadline.
	late bool
	// deadline is that of the running read, if it is still to come.
	deadline time.Time
}

func (s *source[T]) get() reading[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := reading[T]{value: s.value, known: s.known, busy: s.busy, late: s.late}
	if s.began.IsZero() {
		return r
	}
	if deadline := s.began.Add(readDeadline); time.Now().Before(deadline) {
		r.deadline = deadline
	} else {
		r.late = true
	}
	return r
}

// runJobs runs the jobs that are not nil. It returns when all have ended, or
// when the rest have started and none has ended for the time given. Each job
// that ends after that notifies ended.
//
// One goroutine serves while jobs are quick, since waking threads is most of
// the cost of a poll. More join when the queue is long or stands still.
// Nobody waits for the workers: the kernel may never release one.
func runJobs(ctx context.Context, jobs []func(), patience time.Duration, ended wake.Signal) {
	queue := make(chan func(), len(jobs))
	for _, job := range jobs {
		if job != nil {
			queue <- job
		}
	}
	close(queue)
	if len(queue) == 0 {
		return
	}
	var left atomic.Int64
	left.Store(int64(len(queue)))
	var abandoned atomic.Bool
	defer abandoned.Store(true)
	done := make(chan struct{})
	work := func() {
		for job := range queue {
			job()
			if abandoned.Load() {
				ended.Notify()
			}
			if left.Add(-1) == 0 {
				close(done)
			}
		}
	}

	before, progressAt, workers := left.Load(), time.Now(), 1
	go work()
	tick := time.NewTicker(stallTime)
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		switch {
		case left.Load() < before:
			before = left.Load()
			progressAt = time.Now()
			if len(queue) > 0 && workers < runtime.GOMAXPROCS(0) {
				workers++
				go work()
			}
		case len(queue) > 0:
			for range min(workers, len(queue)) {
				workers++
				go work()
			}
			progressAt = time.Now()
		case time.Since(progressAt) >= patience:
			return
		}
	}
}

// A memo remembers the answers to a question. Callers with the same key wait for one answer.
type memo[T any] struct {
	mu      sync.Mutex
	answers map[string]func() T
}

// get calls ask unless it has an answer. ask tells whether its answer is worth keeping.
func (m *memo[T]) get(key string, ask func() (answer T, keep bool)) T {
	m.mu.Lock()
	if m.answers == nil {
		m.answers = map[string]func() T{}
	}
	answer := m.answers[key]
	if answer == nil {
		answer = sync.OnceValue(func() T {
			value, keep := ask()
			if !keep {
				m.forget(func(k string) bool { return k == key })
			}
			return value
		})
		m.answers[key] = answer
	}
	m.mu.Unlock()
	return answer()
}

func (m *memo[T]) forget(unwanted func(key string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range m.answers {
		if unwanted(key) {
			delete(m.answers, key)
		}
	}
}
