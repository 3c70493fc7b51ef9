// Package alarm wakes a goroutine without ever blocking the one that rings.
package alarm

// An Alarm has a value to receive once it has been rung. Rings that come before
// that value is taken count as one.
type Alarm chan struct{}

// New returns an alarm that has not been rung.
func New() Alarm { return make(Alarm, 1) }

// Ring returns at once.
func (a Alarm) Ring() {
	select {
	case a <- struct{}{}:
	default:
	}
}
