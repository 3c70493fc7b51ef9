// Package fabric simulates the wires of a fabric whose rails are not joined, with noise and with faults.
package fabric

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Fault is that of one port.
type Fault string

// The faults. A port with any of them has a link, so only a transfer shows the fault.
const (
	Dead           Fault = "dead"
	Slow           Fault = "slow"
	CannotSend     Fault = "cannot send"
	CannotReceive  Fault = "cannot receive"
	SendsSlowly    Fault = "sends slowly"
	ReceivesSlowly Fault = "receives slowly"
	WrongRail      Fault = "wrong rail"
)

// AllFaults lists them.
var AllFaults = []Fault{Dead, Slow, CannotSend, CannotReceive, SendsSlowly, ReceivesSlowly, WrongRail}

// FullGbps is what a sound transfer reaches at best, on links of 400 Gb/s.
const FullGbps = 390

// A Fabric has nodes with the names gpu-0, gpu-1 and so on. The adapter mlx5_N of each is meant for the rail N.
type Fabric struct {
	Nodes  []fabrictest.Node
	Faults map[fabrictest.Subject]Fault
	// Behind has the ports of a leaf whose uplink passes only the part Uplink of each transfer.
	Behind map[fabrictest.Subject]bool
	Uplink float64
	// Congestion is the chance that a transfer loses up to half of its rate. Each also loses up to Jitter.
	Congestion, Jitter float64
	// AreRailsJoined lets data cross between rails.
	AreRailsJoined bool

	rails    int
	cabledTo map[fabrictest.Subject]int
	random   *rand.Rand
}

// New returns a sound fabric without noise. On Ethernet each rail has a subnet of its own.
func New(nodes, rails int, linkLayer rdma.LinkLayer, seed uint64) *Fabric {
	f := &Fabric{
		Faults: map[fabrictest.Subject]Fault{}, Behind: map[fabrictest.Subject]bool{},
		rails: rails, cabledTo: map[fabrictest.Subject]int{}, random: rand.New(rand.NewPCG(seed, 0)),
	}
	for n := range nodes {
		node := fabrictest.Node{Name: Port(n, 0).Node}
		for rail := range rails {
			port := fabrictest.Port{
				Pool: "rdma/all", Device: Port(n, rail).Device, Number: 1, PCIAddress: fmt.Sprintf("0000:%02x:00.0", 16*rail+8),
				LinkLayer: linkLayer, State: rdma.Active, RateGbps: 400,
			}
			if linkLayer == rdma.Ethernet {
				port.Subnet = netip.MustParsePrefix(fmt.Sprintf("10.%d.0.0/16", rail))
			}
			node.Ports = append(node.Ports, port)
			f.cabledTo[Port(n, rail)] = rail
		}
		f.Nodes = append(f.Nodes, node)
	}
	return f
}

// Port names the port of a node that is meant for a rail.
func Port(node, rail int) fabrictest.Subject {
	return fabrictest.Subject{Node: fmt.Sprint("gpu-", node), Device: fmt.Sprint("mlx5_", rail), Port: 1}
}

// AddNoise slows one transfer in 50 by up to a half, and each by up to 8 %.
func (f *Fabric) AddNoise() { f.Congestion, f.Jitter = 0.02, 0.08 }

// Break gives a port a fault.
func (f *Fabric) Break(port fabrictest.Subject, fault Fault) {
	f.Faults[port] = fault
	if fault == WrongRail {
		f.cabledTo[port] = (f.cabledTo[port] + 1 + f.random.IntN(f.rails-1)) % f.rails
	}
}

// BreakSome gives one of the faults to a part of the sound ports, and to at least one.
func (f *Fabric) BreakSome(part float64, faults ...Fault) {
	var ports []fabrictest.Subject
	for _, n := range f.Nodes {
		for _, p := range n.Ports {
			if port := (fabrictest.Subject{Node: n.Name, Device: p.Device, Port: p.Number}); !f.Behind[port] {
				ports = append(ports, port)
			}
		}
	}
	for _, i := range f.random.Perm(len(ports))[:max(1, int(part*float64(len(ports))))] {
		f.Break(ports[i], faults[f.random.IntN(len(faults))])
	}
}

// RemoveCard takes a node's adapter for a rail away.
func (f *Fabric) RemoveCard(node, rail int) {
	isCard := func(p fabrictest.Port) bool { return p.Device == Port(node, rail).Device }
	f.Nodes[node].Ports = slices.DeleteFunc(f.Nodes[node].Ports, isCard)
}

// CutLeaf puts the ports of some nodes on a rail behind the bad uplink. Unless
// they are scattered, those nodes have neighbouring names, as in a rack.
func (f *Fabric) CutLeaf(rail, nodes int, areScattered bool) {
	order := f.random.Perm(len(f.Nodes))
	for i := range nodes {
		node := (order[0] + i) % len(f.Nodes)
		if areScattered {
			node = order[i]
		}
		f.Behind[Port(node, rail)] = true
	}
}

// Measure returns the result of a transfer.
func (f *Fabric) Measure(from, to fabrictest.Subject) fabrictest.Measurement {
	part := min(partOf(f.Faults[from], CannotSend, SendsSlowly), partOf(f.Faults[to], CannotReceive, ReceivesSlowly))
	if f.cabledTo[from] != f.cabledTo[to] && !f.AreRailsJoined {
		part = 0
	}
	if f.Behind[from] != f.Behind[to] {
		part = min(part, f.Uplink)
	}
	if part == 0 {
		return fabrictest.Measurement{Failure: "the writes get no answer"}
	}
	gbps := FullGbps * part * (1 - f.Jitter*f.random.Float64())
	if f.random.Float64() < f.Congestion {
		gbps *= 1 - f.random.Float64()/2
	}
	return fabrictest.Measurement{Gbps: gbps, MTU: 4096}
}

// partOf returns the part of the full rate that a port reaches in one direction, whose own two faults are given.
func partOf(fault, cannot, slowly Fault) float64 {
	switch fault {
	case Dead, cannot:
		return 0
	case Slow, slowly:
		return 0.6
	}
	return 1
}

// Run does what "kubectl rdma test" does with a test, and returns its batches.
func (f *Fabric) Run(test *fabrictest.Test) (batches [][]*fabrictest.Transfer) {
	for batch := test.Next(); len(batch) > 0; batch = test.Next() {
		for _, t := range batch {
			t.Measurement = f.Measure(t.From.Subject(), t.To.Subject())
			test.Record(t)
		}
		batches = append(batches, batch)
	}
	return batches
}

// Mistakes returns each bad port that a result does not blame, each sound one that it blames, and each that it hides.
func (f *Fabric) Mistakes(result fabrictest.Result) []string {
	var mistakes []string
	for _, n := range result.Nodes {
		for _, p := range n.Ports {
			port := fabrictest.Subject{Node: n.Name, Device: p.Device, Port: p.Number}
			if !slices.Contains(f.rightVerdicts(port), p.Verdict) {
				mistakes = append(mistakes, fmt.Sprintf("%s has the fault %q and the verdict %q", port, f.Faults[port], p.Verdict))
			}
		}
	}
	return mistakes
}

func (f *Fabric) rightVerdicts(port fabrictest.Subject) []fabrictest.Verdict {
	switch f.Faults[port] {
	case Slow, SendsSlowly, ReceivesSlowly:
		return []fabrictest.Verdict{fabrictest.Slow}
	case Dead, CannotSend, CannotReceive:
		return []fabrictest.Verdict{fabrictest.Failed}
	case WrongRail:
		if f.Nodes[0].Ports[0].LinkLayer == rdma.Ethernet && f.hasCompanion(port) {
			return []fabrictest.Verdict{fabrictest.Failed, fabrictest.Path} // two such ports look like a leaf that is cut off
		}
		return []fabrictest.Verdict{fabrictest.Failed}
	}
	if f.Behind[port] {
		return []fabrictest.Verdict{fabrictest.Path}
	}
	return []fabrictest.Verdict{fabrictest.Passed}
}

// hasCompanion reports whether another port of the same rail is cabled to the same wrong one.
func (f *Fabric) hasCompanion(port fabrictest.Subject) bool {
	for other := range f.Faults {
		if other != port && other.Device == port.Device && f.cabledTo[other] == f.cabledTo[port] {
			return true
		}
	}
	return false
}
