// Package fabrictest plans the transfers that test a fabric, and judges their results. It does no I/O.
//
//	nodes ─> rails ─┬─> evidence ─┬─> Next ─> the caller runs a batch ─> Record ─┐
//	                │             └─> Result ─> text                             │
//	                └───────────────────────── transfers <───────────────────────┘
//
// The evidence is worked out anew from all transfers each time, so a node can leave the test at any point.
package fabrictest

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Node is a node that should be tested.
type Node struct {
	Name  string
	Ports []Port
	// Untested tells why the node takes no part, or is empty.
	Untested string
	// Missing has a sentence for each part of its pools that the test cannot reach, such as an adapter that the node has lost.
	Missing []string
	// MayLackPorts tells that Ports may be any part of the pools' ports. Their order then says nothing about their rails.
	MayLackPorts bool
}

// A Port is a port as the test's pod sees it.
type Port struct {
	Pool   string `json:"pool"`
	Device string `json:"device"`
	Number int    `json:"number"`
	// PCIAddress is empty for a software device.
	PCIAddress string `json:"pciAddress,omitempty"`
	// NUMANode is -1 if it is unknown.
	NUMANode  int            `json:"numaNode"`
	LinkLayer rdma.LinkLayer `json:"linkType"`
	State     rdma.State     `json:"state"`
	RateGbps  float64        `json:"rateGbps"`
	// GIDIndex is only for RoCE. Subnet is that of the GID, if that is an address of the pod.
	GIDIndex int          `json:"gidIndex"`
	Subnet   netip.Prefix `json:"subnet,omitzero"`
	// Unusable tells why no transfer can use the port, or is empty.
	Unusable string `json:"unusable,omitempty"`
	// History is what the plugin knows of a port without a link.
	History History `json:"-"`
	// Problem is what the plugin reports of the port's adapter, or empty.
	Problem string `json:"-"`
}

// A History tells a dead link from a port that is not meant to have a cable.
type History int

// The histories. A port's is unknown if its node has given no report.
const (
	UnknownHistory History = iota
	HasFault
	NeverLinked
)

// An End is a port at one end of a transfer.
type End struct {
	Node string
	Port
	// Index is the port's place among all ports of its node.
	Index int
	rail  *rail
}

// A Transfer moves data from one port to another. The caller fills in its Measurement.
type Transfer struct {
	From, To *End
	Measurement
}

// A Measurement is the result of a transfer. At most one of Failure and Untested is set.
type Measurement struct {
	Gbps float64 `json:"gbps"`
	MTU  int     `json:"mtu,omitempty"`
	// TrafficClass is the one that the sender has used.
	TrafficClass int `json:"trafficClass"`
	// Failure tells why no data has crossed the fabric.
	Failure string `json:"failure,omitempty"`
	// Untested tells why the transfer says nothing about the fabric, as when it could not start.
	Untested string `json:"untested,omitempty"`
}

func (m Measurement) hasMovedData() bool { return m.Failure == "" && m.Untested == "" }

// Options are the user's choices.
type Options struct {
	// Parallel is the most transfers in one batch.
	Parallel int
	// MinGbps is a rate below which each transfer is slow.
	MinGbps float64
	// AcrossRails also sends from each port to another rail.
	AcrossRails bool
	// Focus names the one node whose findings decide the result. It is empty if those of all nodes do.
	Focus string
}

// DefaultParallel loads 128 nodes that have 8 rails each.
const DefaultParallel = 512

// A Test is one run. It is not safe for concurrent use.
type Test struct {
	options Options
	nodes   []Node
	rails   []*rail
	// transfers are those that have run, in order.
	transfers []*Transfer
	// lost tells why a node has left the test.
	lost map[string]string
	// retestBatches counts the batches that had a retest.
	retestBatches int
}

// New matches the ports of the nodes into rails.
func New(nodes []Node, options Options) *Test {
	// Nodes with neighbouring names mostly share a leaf. Transfers between them test the ports, and spare the spines.
	nodes = slices.SortedFunc(slices.Values(nodes), func(a, b Node) int { return rdma.CompareNames(a.Name, b.Name) })
	return &Test{options: options, nodes: nodes, rails: matchRails(nodes), lost: map[string]string{}}
}

// Record takes a transfer of [Test.Next] that has run. One that is not recorded is planned again.
func (t *Test) Record(transfer *Transfer) { t.transfers = append(t.transfers, transfer) }

// Drop takes a node out of the test, which makes it untested. Its transfers no longer count, for its partners either.
func (t *Test) Drop(node, reason string) { t.lost[node] = cmp.Or(t.lost[node], reason) }

func (t *Test) isLost(e *End) bool { return t.lost[e.Node] != "" }

// only returns the items that are wanted.
func only[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !wanted(one) })
}

// median takes the upper one of two values in the middle. It returns 0 for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// commonest returns the value that is there most often, and the first of several. It returns zero for no values.
func commonest[T comparable](values []T) (best T) {
	counts := map[T]int{}
	for _, v := range values {
		counts[v]++
	}
	most := 0
	for _, v := range values {
		if counts[v] > most {
			best, most = v, counts[v]
		}
	}
	return best
}
