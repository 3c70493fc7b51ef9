// Package wake hands a value or a signal to another goroutine without ever blocking the sender.
// It also lets pollers wake at the same time.
package wake

// A Signal has a value to receive after a call of Notify. Calls that come before
// that value is taken count as one.
type Signal chan struct{}

// NewSignal returns a signal that has no value yet.
func NewSignal() Signal { return make(Signal, 1) }

// Notify gives the signal a value, and returns at once.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
