package fabrictest

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// resultVersion is that of the [Result]. A release may add fields and keep the version.
const resultVersion = 1

// A Result is the outcome of a test, in its public JSON form. Its lists are never null.
type Result struct {
	Version int `json:"version"`
	// Verdict is the worst of the nodes that decide the exit code.
	Verdict Verdict `json:"verdict"`
	// Focus names the one node whose findings decide the exit code, if there is one.
	Focus    string       `json:"node,omitempty"`
	Rails    []RailResult `json:"rails"`
	Nodes    []NodeResult `json:"nodes"`
	Findings []Finding    `json:"findings"`
	// Notes tell what the test cannot show.
	Notes     []string         `json:"notes"`
	Transfers []TransferResult `json:"transfers"`
}

// A Verdict is what the test says of a port, a node or a transfer.
type Verdict string

// The verdicts.
const (
	Failed Verdict = "failed"
	Slow   Verdict = "slow"
	// Path tells that transfers were bad, and that they do not show one port to be the cause.
	Path     Verdict = "path"
	Untested Verdict = "untested"
	// Warning is only for a finding. It does not keep its ports from passing.
	Warning Verdict = "warning"
	Passed  Verdict = "passed"
	// Spare is for the ports of a rail on which no node has ever had a link.
	Spare Verdict = "spare"
)

var worstFirst = []Verdict{Failed, Slow, Path, Untested, Warning, Passed, Spare}

func (v Verdict) rank() int { return slices.Index(worstFirst, v) }

func worse(a, b Verdict) Verdict { return worstFirst[min(a.rank(), b.rank())] }

// A RailResult sums up one rail.
type RailResult struct {
	Number    int            `json:"number"`
	Pool      string         `json:"pool"`
	LinkLayer rdma.LinkLayer `json:"linkType"`
	// Device is the name that most nodes have for their adapter on the rail.
	Device string `json:"device"`
	// Subnet is valid if the rail was matched by it.
	Subnet netip.Prefix `json:"subnet,omitzero"`
	Ports  int          `json:"ports"`
	Passed int          `json:"passed"`
	// MedianGbps and LowestGbps are 0 if no data has moved. LinkGbps is the median of the ports' own rates.
	MedianGbps float64 `json:"medianGbps"`
	LowestGbps float64 `json:"lowestGbps"`
	LinkGbps   float64 `json:"linkGbps"`
}

// A NodeResult has the worst verdict of the node's findings.
type NodeResult struct {
	Name    string       `json:"name"`
	Verdict Verdict      `json:"verdict"`
	Ports   []PortResult `json:"ports"`
}

// A PortResult has a port's best rate in each direction, on its own rail.
type PortResult struct {
	Device      string  `json:"device"`
	Number      int     `json:"port"`
	Rail        int     `json:"rail"`
	Verdict     Verdict `json:"verdict"`
	SendGbps    float64 `json:"sendGbps"`
	ReceiveGbps float64 `json:"receiveGbps"`
	// Errors has the rise of each error counter that rose during the test.
	Errors Counters `json:"errors,omitempty"`
}

// gbps returns the lower rate of the directions in which the port has moved data, or 0.
func (p PortResult) gbps() float64 {
	if p.SendGbps == 0 || p.ReceiveGbps == 0 {
		return max(p.SendGbps, p.ReceiveGbps)
	}
	return min(p.SendGbps, p.ReceiveGbps)
}

// A Finding is one thing that was not good.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	// Rail is nil if the finding is about a whole node.
	Rail *int `json:"rail,omitempty"`
	// Subjects is empty for a warning about a whole rail.
	Subjects []Subject `json:"subjects"`
	Message  string    `json:"message"`
}

// A Subject names a port, or a whole node.
type Subject struct {
	Node   string `json:"node"`
	Device string `json:"device,omitempty"`
	Port   int    `json:"port,omitempty"`
}

// Subject names the port.
func (e *End) Subject() Subject { return Subject{Node: e.Node, Device: e.Device, Port: e.Number} }

// String leaves out the number of the first port, since most adapters have no other.
func (s Subject) String() string {
	switch {
	case s.Device == "":
		return s.Node
	case s.Port == 1:
		return s.Node + " " + s.Device
	}
	return fmt.Sprintf("%s %s port %d", s.Node, s.Device, s.Port)
}

// A TransferResult is one transfer.
type TransferResult struct {
	From    Subject `json:"from"`
	To      Subject `json:"to"`
	Verdict Verdict `json:"verdict"`
	Measurement
}

// IsProblem reports whether a port or a path has failed, or is slow.
func (v Verdict) IsProblem() bool { return v.rank() < Untested.rank() }
