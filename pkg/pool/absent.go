package pool

// This file looks for signs of adapters that a pool should have, and has not had since the host booted.
//
// In this file, everMembers holds each device that the pool has, or has had since the host booted, by key.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// deadCards returns a problem for each card that should be in the pool, and has no RDMA device.
// awaited counts the adapters from before the reboot that are not back.
func (b builder) deadCards(members []Member, everMembers map[string]deviceMemory, others []string, awaited int) []DeviceProblem {
	var problems []DeviceProblem
	for _, card := range b.in.Host.BareCards {
		address := card.PCI.Address
		_, wasMember := everMembers[address]
		isReportedAsLost := wasMember || b.wasWithheld(address, others)
		isAccepted := slices.Contains(b.node.AcceptedCards, address)
		isExpected, isCertain := b.expects(card, members)
		if !isExpected || isReportedAsLost || isAccepted {
			continue
		}
		problem := DeviceProblem{Problem: deadCard(card), Device: address}
		// A card with a netdev may be a NIC whose RDMA is off on purpose. If the pool may not even want it, a twin proves nothing.
		problem.Spare = !isCertain && len(card.Names) > 0
		problem.History = b.historyOfCard(card, !problem.Spare, awaited)
		// If it is only a guess that the card belongs to the pool, "minActiveDevices": "all" does not wait for the card.
		problem.isOptional = !isCertain
		problems = append(problems, problem)
	}
	return problems
}

// historyOfCard tells whether a card is meant to have an RDMA device. Without a sign
// of that, it may be a plain NIC that the selectors name, or the node may never have had its RDMA driver.
func (b builder) historyOfCard(card rdma.Card, twinCounts bool, awaited int) History {
	hasWorkingTwin := slices.ContainsFunc(b.in.Host.Devices, func(d rdma.Device) bool { return isSameModel(d.PCI, card.PCI) })
	if hasWorkingTwin && twinCounts || b.adapters[card.PCI.Address].Selected {
		return b.lossOf(card.PCI.Address, briefTime)
	}
	if b.historyOfPool(awaited > 0) == Returning {
		return Returning // it may be an awaited adapter with a new address
	}
	return NeverHad
}

func isSameModel(a, b rdma.PCI) bool { return a.Vendor == b.Vendor && a.DeviceID == b.DeviceID }

// expects reports whether the selectors would match a card if it had an RDMA device, and whether that is certain.
func (b builder) expects(card rdma.Card, members []Member) (isExpected, isCertain bool) {
	isBridgeOnSameCard := func(d rdma.Device) bool {
		return d.Kind == rdma.Management && rdma.CardOf(d.PCI.Address) == rdma.CardOf(card.PCI.Address)
	}
	if slices.ContainsFunc(b.in.Host.Devices, isBridgeOnSameCard) {
		return false, false
	}
	isLikeMember := slices.ContainsFunc(members, func(m Member) bool { return isSameModel(m.Device.PCI, card.PCI) })
	return b.matcher.Expects(card, isLikeMember)
}

func deadCard(card rdma.Card) Problem {
	driver := "no driver"
	if card.PCI.Driver != "" {
		driver = "the driver " + card.PCI.Driver
	}
	return Problem{
		Cause:   Dead,
		Subject: card.PCI.Address,
		Fact: fmt.Sprintf("the card %s (%s:%s) is on the PCI bus with %s, and has no RDMA device",
			card.PCI.Address, card.PCI.Vendor, card.PCI.DeviceID, driver),
		Fix: "see dmesg, and load the card's RDMA driver. If the card is not for RDMA, exclude its address",
	}
}

// absentAdapters returns the problems of adapters of which the host shows no trace.
func (b builder) absentAdapters(members []Member, everMembers map[string]deviceMemory, missing int) []Problem {
	resource := b.entry.Resource()
	var problems []Problem
	if missing > 0 {
		problems = append(problems, b.missingProblem(missing))
	}
	for _, address := range b.emptyAddresses(members, everMembers) {
		problems = append(problems, Problem{
			Cause:   Unmet,
			Subject: address,
			Fact:    fmt.Sprintf("%s lists the address %s, which has no RDMA device", resource, address),
			Fix:     "if other nodes have an adapter there, see lspci and dmesg on this one. If not, correct pciAddresses",
		})
	}
	return problems
}

// emptyAddresses returns the entries of pciAddresses that have no RDMA device, if the pool needs all of its devices.
// It leaves out the address of a lost adapter or of a dead card, since those have problems of their own.
func (b builder) emptyAddresses(members []Member, everMembers map[string]deviceMemory) []string {
	needsAll := b.entry.Health != nil && b.entry.Health.MinActive == config.AllDevices
	if !needsAll || !b.isScanned() {
		return nil
	}
	hasOwnProblem := map[string]bool{}
	for key := range everMembers {
		hasOwnProblem[key] = true
	}
	for _, card := range b.in.Host.BareCards {
		if isExpected, _ := b.expects(card, members); isExpected {
			hasOwnProblem[card.PCI.Address] = true
		}
	}
	unused := b.matcher.UnusedAddresses(b.in.Host.Devices)
	return slices.DeleteFunc(unused, func(address string) bool {
		isMissing := b.adapters[address].Selected && b.before.Awaited > 0
		return hasOwnProblem[address] || isMissing
	})
}

// unmetNodeSelector returns a problem if the pool's nodeSelector
// has chosen this node, the pool has no adapter, and no other problem tells why.
func (b builder) unmetNodeSelector(s selection, deviceProblems []DeviceProblem, others []Problem) []Problem {
	hasNodeSelector := len(b.entry.NodeSelector) > 0 // it matches this node, or the pool would not be built
	if !hasNodeSelector || len(s.members) > 0 || !b.isScanned() {
		return nil
	}
	// Exclusive mode is a problem of the whole host, so it is in neither list.
	hasOtherProblem := len(deviceProblems) > 0 || len(others) > 0 || b.in.Host.Exclusive
	if hasOtherProblem {
		return nil
	}
	fact := b.entry.Resource() + " has a nodeSelector that matches this node, but has no adapter here"
	if near := nearMatches(s.verdicts); near != "" {
		fact += " (" + near + ")"
	}
	fix := "if other nodes with the same labels have adapters, see lspci and dmesg on this one. If not, correct the selectors or the labels"
	return []Problem{b.problem(Unmet, fact, fix)}
}

// missingDrivers returns a problem for each interface that ifNames asks for, and that has no RDMA device.
func (b builder) missingDrivers(members []Member) []Problem {
	// If the pool has members, a glob such as eth* may match an ordinary NIC by accident. Then only exact names count.
	countsGlobs := len(members) == 0
	var problems []Problem
	for _, nic := range b.matcher.Undriven(b.in.Host.PlainNICs, countsGlobs) {
		problems = append(problems, Problem{
			Cause:   NoDriver,
			Subject: nic.Name,
			Fact:    "the interface " + nic.Name + " has no RDMA device",
			Fix:     nic.Fix,
			History: b.historyOfInterface(nic.Name),
		})
	}
	return problems
}
