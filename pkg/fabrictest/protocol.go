package fabrictest

// This file has what "kubectl rdma test" and the program in its pods tell each other, as JSON.

import (
	"net/netip"
	"time"
)

// AgentCommand is the command of the plugin's program that the test runs. Its first argument is a step.
const AgentCommand = "test-agent"

// The steps. All but the first take a [Request] as their argument, and print a [Reply].
const (
	// StepWait keeps the pod running.
	StepWait     = "wait"
	StepPorts    = "ports"
	StepTransfer = "transfer"
	// StepCounters runs in the plugin's pod, since the kernel shows counters only in the node's own network namespace.
	StepCounters = "counters"
)

// ProtocolVersion changes whenever an older program could not work with a newer one.
const ProtocolVersion = 1

// FirstTCPPort is that of a node's first RDMA port. Each further RDMA port takes the next one.
const FirstTCPPort = 18515

// A Request has the fields of one step.
type Request struct {
	Version int `json:"version"`
	// Pools are those that the pod has requested.
	Pools []string `json:"pools,omitempty"`

	// Tasks run at the same time, and each moves data for Duration.
	Tasks    []Task        `json:"tasks,omitempty"`
	Duration time.Duration `json:"duration,omitempty"`
	// Patience is how long a task waits for its partner's greeting, and then for each other part of its work.
	Patience time.Duration `json:"patience,omitempty"`
	// TrafficClass is nil to take that of the pod's variables.
	TrafficClass *int `json:"trafficClass,omitempty"`

	// Ports are those whose counters are wanted.
	Ports []Subject `json:"ports,omitempty"`
}

// Limit returns the time within which each task ends.
func (r Request) Limit() time.Duration { return r.Duration + 2*r.Patience }

// A Task is one end of a transfer.
type Task struct {
	// ID is the same at both ends, and differs between all transfers of all runs.
	ID    string `json:"id"`
	Sends bool   `json:"sends"`
	Port  Port   `json:"port"`
	// Receiver is the TCP address on the cluster's network at which both ends meet.
	Receiver netip.AddrPort `json:"receiver"`
}

// A Reply has the fields of one step. Its lists are in the order of the request's.
type Reply struct {
	Ports []Port `json:"ports,omitempty"`
	// Unusable tells why RDMA cannot work in the pod at all, or is empty.
	Unusable     string        `json:"unusable,omitempty"`
	Measurements []Measurement `json:"measurements,omitempty"`
	Counters     []Counters    `json:"counters,omitempty"`
}

// PeerHasEnded is the reason of a task that could not go on, since its partner had ended. It is never the first cause.
const PeerHasEnded = "perftest has ended at the other end"

// Combine returns the result of a transfer from those of its two ends.
func Combine(sender, receiver Measurement) Measurement {
	hasOwnReason := func(m Measurement) bool { return m.Untested != "" && m.Untested != PeerHasEnded }
	switch {
	case sender.hasMovedData() || hasOwnReason(sender):
		return sender
	case hasOwnReason(receiver): // a receiver that was killed makes the sender fail, which says nothing about the fabric
		return receiver
	case sender.Failure == "" && receiver.Failure != "":
		return receiver
	}
	return sender
}
