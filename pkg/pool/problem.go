package pool

// A Problem is a way in which a device, a pool or the plugin serves less than it should. The zero value is no problem.
type Problem struct {
	Cause Cause
	// Subject tells apart the problems that have the same Cause. It is usually a
	// pool's resource or a device's key, and is empty for the whole plugin.
	Subject string
	// Fact tells what is wrong. Fix tells the operator what to do about it, and may be empty.
	Fact, Fix string
	// History and Spare choose the blame, together with Cause.
	History History
	// Spare tells that no rule of the pool needs the device, as with a port that has never had a cable.
	Spare bool
}

// Exists is false for the zero value.
func (p Problem) Exists() bool { return p.Cause != "" }

// Message gives the fact and the fix.
func (p Problem) Message() string {
	if p.Fix == "" {
		return p.Fact
	}
	return p.Fact + ": " + p.Fix
}

// A DeviceProblem is the problem of a device that a pool has, or should have.
// Its subject is the device's key, and its fact names the device.
type DeviceProblem struct {
	Problem
	// Device is the device's name, or its key if another device has taken that name.
	Device string
	// InPoolProblem tells that the pool's own problem includes this message.
	InPoolProblem bool

	// isOptional tells that "minActiveDevices": "all" does not wait for the device because of this problem.
	isOptional bool
}
