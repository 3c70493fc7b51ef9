// Package plugin speaks kubelet's device plugin protocol: it serves one
// resource on one socket, and keeps it registered. It knows no hardware.
package plugin

import (
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// An Offer is what a resource gives at one time. Its functions must answer from
// memory: kubelet calls them with no deadline, and admits no pod meanwhile.
type Offer struct {
	Slots []slot.Range
	Grant func(ids []string) (Grant, error)
	// Prefer is nil if all slots are alike.
	Prefer func(available, must []string, size int) []string
}

// A Grant is what one container gets.
type Grant struct {
	// Files are device files, at the same path on the host and in the container.
	Files       []string
	CDIDevices  []string
	Env         map[string]string
	Annotations map[string]string
}

// latest holds the newest of a series of values. There is no queue, so a slow
// reader skips values and never holds the writer up.
type latest[T any] struct {
	mu       sync.Mutex
	value    T
	replaced chan struct{}
}

// get returns the value, and a channel that is closed when there is a newer one.
func (l *latest[T]) get() (T, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced == nil {
		l.replaced = make(chan struct{})
	}
	return l.value, l.replaced
}

func (l *latest[T]) set(value T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.replaced != nil {
		close(l.replaced)
	}
	l.value, l.replaced = value, nil
}
