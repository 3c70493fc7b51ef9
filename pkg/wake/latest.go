package wake

import "sync"

// Latest holds the newest of a series of values. There is no queue, so a slow reader skips values.
// The zero Latest is ready to use.
type Latest[T any] struct {
	mu    sync.Mutex
	value T
	// replaced is nil until a reader asks for it.
	replaced chan struct{}
}

// Get returns the value, and a channel that is closed when there is a newer one.
func (l *Latest[T]) Get() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced == nil {
		l.replaced = make(chan struct{})
	}
	return l.value, l.replaced
}

// Set replaces the value. It never blocks.
func (l *Latest[T]) Set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced != nil {
		close(l.replaced)
	}
	l.value = value
	l.replaced = nil
}
