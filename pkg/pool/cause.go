package pool

// A Cause tells why a device or a pool is not healthy. It is empty if it is.
// The values appear in metrics and in JSON.
type Cause string

// The causes for a device.
const (
	// Lost is a member that is gone from the host.
	Lost Cause = "lost"
	// Left is a member that is still on the host, and no longer matches the selectors.
	Left Cause = "left"
	// Withheld is a device that matches, and cannot be given to a pod.
	Withheld     Cause = "withheld"
	Down         Cause = "down"
	Slow         Cause = "slow"
	Flapping     Cause = "flapping"
	NotAnswering Cause = "not_answering"
)

// The causes for a pool.
const (
	NotScanned    Cause = "not_scanned"
	Exclusive     Cause = "exclusive_mode"
	NoDevices     Cause = "no_devices"
	NoMembers     Cause = "no_members"
	NoSlots       Cause = "no_slots"
	TooFewDevices Cause = "too_few_devices"
	TooManySlots  Cause = "too_many_slots"
	NoCDISpec     Cause = "no_cdi_spec"
	NoDRA         Cause = "no_dra"
	Retired       Cause = "retired"
)

// A Trouble is a device that a pool has, or should have, and that is not healthy.
type Trouble struct {
	Key, Device string
	Cause       Cause
	// Message names the device, the cause and the fix.
	Message string
	// Missed tells that the pool serves less than it did, or than its health rule
	// asks for. It is false for an uncabled port that no rule needs.
	Missed bool
	// InProblem tells that the pool's Problem includes Message.
	InProblem bool
}

func (p *Pool) fail(cause Cause, message string) {
	p.Cause = cause
	p.Problem = message
}

// NeedsDRA is why a resource is in [Snapshot.OtherAPI].
const NeedsDRA = `its apis has only "dra", which this binary lacks: run k8s-rdma-shared-dra, or add "devicePlugin"`

// Unprepared reports whether the pool has no slots because of this instance or its config, and not because of the node.
func (p *Pool) Unprepared() bool {
	return p.Cause == NotScanned || p.Cause == NoCDISpec || p.Cause == TooManySlots
}
