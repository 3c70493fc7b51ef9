package fleet

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// An ownership is one node's use of an address, or of a block of addresses for pods.
type ownership struct {
	device string
	// what is "the address 10.0.0.1" or "the block 10.20.1.0/24".
	what, fix string
}

// sharedAddresses returns a problem for each node that has a rail's address, or a block, which another node has too.
func sharedAddresses(nodes []*node) []Finding {
	owners := map[string][]string{}
	for _, n := range nodes {
		for _, o := range n.ownerships() {
			known := owners[o.what]
			if len(known) == 0 || known[len(known)-1] != n.Name {
				owners[o.what] = append(known, n.Name)
			}
		}
	}

	var findings []Finding
	for _, n := range nodes {
		var problems []report.Problem
		for _, o := range n.ownerships() {
			// A block follows from the adapter's address, so one problem is enough for each adapter.
			isSaid := slices.ContainsFunc(problems, func(p report.Problem) bool { return p.Device == o.device })
			if len(owners[o.what]) > 1 && !isSaid {
				fact := fmt.Sprintf("%s has %s, which is also on %s", o.device, o.what, nameOthers(owners[o.what], n.Name))
				problems = append(problems, report.Problem{Reason: "DuplicateAddress", Device: o.device, Fact: fact, Fix: o.fix})
			}
		}
		if len(problems) > 0 {
			findings = append(findings, n.withHolders(findingOf(n.Name, problems), nil))
		}
	}
	return findings
}

// nameOthers names one of the owners beside a node, and counts the rest.
func nameOthers(owners []string, self string) string {
	other := owners[0]
	if other == self {
		other = owners[1]
	}
	if len(owners) > 2 {
		return fmt.Sprintf("%s (and %d more)", other, len(owners)-2)
	}
	return other
}

// ownerships returns the addresses on the working ports of the node's pools, and then the blocks.
func (n *node) ownerships() []ownership {
	var all []ownership
	for _, d := range only(n.report.Devices, n.isInAPool) {
		for _, port := range only(d.Ports, report.Port.IsActive) {
			for _, address := range port.Addresses {
				if address.IsGlobalUnicast() { // a link-local address can be the same on each node
					all = append(all, ownership{device: d.Name, what: "the address " + address.String(), fix: "give each node an address of its own"})
				}
			}
		}
	}
	for _, p := range n.report.Pools {
		for _, parent := range p.Parents {
			if parent.Block != "" {
				all = append(all, ownership{device: parent.Device, what: "the block " + parent.Block, fix: "check the networks of both nodes' configs"})
			}
		}
	}
	return all
}
