package fabrictest_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// The fixture's rails are not joined, so a wrong match gives a finding.

func TestRailsAreMatchedInPCIOrderAndNotByName(t *testing.T) {
	f := newFixture(t, 4, 3, rdma.InfiniBand)
	for i := range f.Nodes[1].Ports {
		f.Nodes[1].Ports[i].PCIAddress = fmt.Sprintf("0001:%da:00.0", i) // another model
	}
	ports := f.Nodes[2].Ports
	ports[0], ports[2] = ports[2], ports[0]
	f.run().expectFindings()

	ports[0].PCIAddress, ports[2].PCIAddress = ports[2].PCIAddress, ports[0].PCIAddress
	f.run().expectFindings("failed rail 0 gpu-2 mlx5_2 it reaches rail 2", "failed rail 2 gpu-2 mlx5_0 it reaches rail 0")
}

func TestASubnetGoesBeforeThePCIOrder(t *testing.T) {
	f := newFixture(t, 2, 2, rdma.Ethernet)
	ports := f.Nodes[1].Ports
	ports[0].PCIAddress, ports[1].PCIAddress = ports[1].PCIAddress, ports[0].PCIAddress
	if got := f.run().expectFindings().result.Rails[1].Subnet; got != ports[1].Subnet {
		t.Errorf("the rail 1 has the subnet %s", got)
	}
}

func TestSubnetsThatNameNoRailAreIgnored(t *testing.T) {
	for name, subnetOf := range map[string]func(node, rail int) string{
		"one for all rails":                func(int, int) string { return "10.0.0.0/8" },
		"one for each adapter":             func(node, rail int) string { return fmt.Sprintf("10.%d.%d.0/24", rail, node) },
		"one for each of two equal leaves": func(node, rail int) string { return fmt.Sprintf("10.%d.%d.0/24", rail, node/3) },
		"a leaf with most nodes":           func(node, rail int) string { return fmt.Sprintf("10.%d.%d.0/24", rail, node/4) },
	} {
		f := newFixture(t, 6, 2, rdma.Ethernet)
		for node := range f.Nodes {
			for rail := range 2 {
				f.Nodes[node].Ports[rail].Subnet = netip.MustParsePrefix(subnetOf(node, rail))
			}
		}
		if rails := f.run().expectFindings().result.Rails; len(rails) != 2 || rails[0].Subnet.IsValid() != (name == "a leaf with most nodes") {
			t.Errorf("%s gives the rails %+v", name, rails)
		}
	}
}

func TestANodeThatLacksACardKeepsItsOtherRails(t *testing.T) {
	f := newFixture(t, 4, 3, rdma.InfiniBand)
	f.RemoveCard(0, 0)
	f.RemoveCard(3, 1)
	f.Nodes[3].Missing = []string{"mlx5_1 is lost"}
	const lacks = "its pod has no port on rail 1, and most nodes like it have one"
	f.run().expectFindings("untested - gpu-3 mlx5_1 is lost", "untested rail 0 gpu-0 its pod has no port on rail 0", "untested rail 1 gpu-3 "+lacks)
	f.expectSummary("4 nodes: 2 passed, 2 untested.")

	f.RemoveCard(1, 0) // half of the nodes may be meant to lack it
	f.run().expectFindings("untested - gpu-3 mlx5_1 is lost", "untested rail 1 gpu-3 "+lacks)
}

func TestPortsThatCannotBeMatchedShareNoRail(t *testing.T) {
	for name, change := range map[string]func(*fabrictest.Node){
		"another pool":      func(n *fabrictest.Node) { n.Ports[0].Pool, n.Ports[1].Pool = "rdma/z", "rdma/z" },
		"another link type": func(n *fabrictest.Node) { n.Ports[0].LinkLayer, n.Ports[1].LinkLayer = "other", "other" },
		"another model": func(n *fabrictest.Node) {
			n.Ports = n.Ports[1:]
			n.Ports[0].PCIAddress = "0001:00:00.0"
		},
	} {
		f := newFixture(t, 4, 2, rdma.InfiniBand)
		change(&f.Nodes[0])
		change(&f.Nodes[1])
		if rails := f.run().expectFindings().result.Rails; rails[0].Ports != 2 || rails[0].Device != "mlx5_0" || rails[2].Number != 2 {
			t.Errorf("%s gives the rails %+v", name, rails)
		}
	}
}

func TestTwoPortsOfOneNodeNeverMeet(t *testing.T) {
	f := newFixture(t, 4, 2, rdma.Ethernet)
	f.AreRailsJoined = true
	f.Nodes[0].Ports[1].Subnet = f.Nodes[0].Ports[0].Subnet
	f.run().expectFindings("untested rail 1 gpu-0 its pod has no port on rail 1")
	for _, batch := range f.batches {
		expectDisjoint(t, batch, f.options.Parallel)
	}
}

func TestNodesThatAreTestedApartGetANote(t *testing.T) {
	f := newFixture(t, 6, 2, rdma.InfiniBand)
	for _, node := range []int{2, 3} {
		f.RemoveCard(node, 0)
		f.Nodes[node].Ports[0].PCIAddress = "0001:00:00.0"
	}
	const want = "Nodes such as gpu-2 have 1 port in rdma/all, and others have 2. A node was tested only with nodes that have as many ports."
	if notes := f.run().expectFindings().result.Notes; len(notes) != 2 || notes[0] != want {
		t.Errorf("the notes are %q", notes)
	}
}

func TestAPartOfANodesPortsIsMatchedOnlyByItsPlace(t *testing.T) {
	f := newFixture(t, 4, 2, rdma.InfiniBand)
	for node := range f.Nodes {
		f.RemoveCard(node, node/3)
		f.Nodes[node].MayLackPorts = true
	}
	f.run().expectFindings("untested rail 0 gpu-3 mlx5_0 no other node has a working port on its rail", "untested rail 1 gpu-3 its pod has no port")
}

func TestANodeThatMayLackPortsChangesNothingForTheOthers(t *testing.T) {
	f := newFixture(t, 8, 2, rdma.InfiniBand)
	for _, n := range f.Nodes[6:] { // another model, whose first card has the address of the others' second
		n.Ports[0].PCIAddress, n.Ports[1].PCIAddress = n.Ports[1].PCIAddress, "0000:28:00.0"
	}
	f.Nodes[0].MayLackPorts = true
	f.run().expectFindings()
	f.RemoveCard(0, 1)
	f.run().expectFindings("untested rail 1 gpu-0 its pod has no port")
}
