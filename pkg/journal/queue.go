package journal

import (
	"io"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// maxBytes bounds the lines that wait for the reader.
const maxBytes = 1 << 20

// A Queue is a writer that never blocks, so a log reader that is slow or gone cannot
// stop the program. While it is full it drops whole lines.
type Queue struct {
	// filled wakes the goroutine that copies, and done is closed when that goroutine ends.
	filled wake.Signal
	done   chan struct{}

	mu      sync.Mutex
	lines   []byte
	dropped int
	closed  bool
}

// NewQueue starts to copy lines to out. Once there is room again after lines were
// dropped, it calls report with their number. report may write to the queue.
func NewQueue(out io.Writer, report func(dropped int)) *Queue {
	q := &Queue{filled: wake.NewSignal(), done: make(chan struct{})}
	go q.copy(out, report)
	return q
}

// Write takes one line. It reports success even if it drops the line.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines)+len(line) > maxBytes {
		q.dropped++
	} else {
		q.lines = append(q.lines, line...)
	}
	q.filled.Notify()
	return len(line), nil
}

// Close waits until the reader has every line, or until the time is up.
func (q *Queue) Close(limit time.Duration) {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.filled.Notify()
	select {
	case <-q.done:
	case <-time.After(limit):
	}
}

// copy writes the lines to out, until the queue is closed and empty.
func (q *Queue) copy(out io.Writer, report func(int)) {
	defer close(q.done)
	for range q.filled {
		lines, dropped, closed := q.take()
		if len(lines) > 0 {
			_, _ = out.Write(lines) // there is no other place to report this error
		}
		if dropped > 0 {
			report(dropped)
			q.filled.Notify() // one more turn, to copy what report has written, or to end after Close
			continue
		}
		if closed {
			return
		}
	}
}

// take empties the queue.
func (q *Queue) take() (lines []byte, dropped int, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines, q.lines = q.lines, nil
	dropped, q.dropped = q.dropped, 0
	return lines, dropped, q.closed
}
