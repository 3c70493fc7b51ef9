// Package latest passes values from a writer that must never wait.
package latest

import "sync"

// A Value holds the newest of a series. There is no queue, so a slow reader skips values.
type Value[T any] struct {
	mu       sync.Mutex
	value    T
	replaced chan struct{}
}

// Get returns the value, and a channel that is closed when there is a newer one.
func (l *Value[T]) Get() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced == nil {
		l.replaced = make(chan struct{})
	}
	return l.value, l.replaced
}

// Set never blocks.
func (l *Value[T]) Set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced != nil {
		close(l.replaced)
	}
	l.value = value
	l.replaced = nil
}
