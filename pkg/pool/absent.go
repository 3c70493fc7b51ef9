package pool

// This file looks for signs of adapters that a pool should have, and has not had since the host booted.
//
// Operators drain a node that is reported as faulty, so a guess must not blame the node. Only two signs count as the
// node's fault: a card without an RDMA device, and fewer adapters than before the reboot. The others blame the config.
//
// In this file, everMembers holds each device that the pool has, or has had since the host booted, by key.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// deadCards returns a problem for each card that should be in the pool, and has no RDMA device.
func (b builder) deadCards(members []Member, everMembers map[string]deviceMemory) []DeviceProblem {
	var problems []DeviceProblem
	for _, card := range b.in.Host.BareCards {
		address := card.PCI.Address
		_, wasMember := everMembers[address] // it is then reported as lost
		isAccepted := slices.Contains(b.node.Accepted, address)
		isExpected, isCertain := b.expects(card, members)
		if !isExpected || wasMember || isAccepted {
			continue
		}
		problem := DeviceProblem{Problem: deadCard(card), Device: address, Needed: true}
		// If it is only a guess that the card belongs to the pool, "minActiveDevices": "all" does not wait for the card.
		problem.isOptional = !isCertain
		problems = append(problems, problem)
	}
	return problems
}

// expects reports whether the selectors would match a card if it had an RDMA device, and whether that is certain.
func (b builder) expects(card rdma.Card, members []Member) (isExpected, isCertain bool) {
	isSameModel := func(m Member) bool {
		return m.Device.PCI.Vendor == card.PCI.Vendor && m.Device.PCI.DeviceID == card.PCI.DeviceID
	}
	return b.matcher.Expects(card, slices.ContainsFunc(members, isSameModel))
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
		Fix: "see dmesg, and load its RDMA driver, or exclude its address if it is not for RDMA",
	}
}

// countMissing returns how many adapters from before the reboot are gone without a trace.
// awaited counts the adapters from before the reboot that are not in the pool yet.
// An adapter that is on the host, but is dead or withheld, has a problem of its own and is not counted again.
func (b builder) countMissing(awaited int, everMembers map[string]deviceMemory, problems []DeviceProblem) int {
	if !b.isScanned() {
		return 0
	}
	explained := 0
	for _, problem := range problems {
		_, wasMember := everMembers[problem.Subject]
		// A device that has a problem and was never a member is one of the awaited adapters, unless it is only a guess.
		if !wasMember && !problem.isOptional {
			explained++
		}
	}
	return max(0, awaited-explained)
}

// absentAdapters returns the problems of adapters of which the host shows no trace.
func (b builder) absentAdapters(members []Member, everMembers map[string]deviceMemory, missing int) []Problem {
	resource := b.entry.Resource()
	var problems []Problem
	if missing > 0 {
		problems = append(problems, b.problem(Missing,
			fmt.Sprintf("%s lacks %d of the adapters that it had before the reboot", resource, missing),
			"see dmesg, or send the plugin SIGHUP if they were removed on purpose"))
	}
	for _, address := range b.emptyAddresses(members, everMembers) {
		problems = append(problems, Problem{
			Cause:   Unmet,
			Subject: address,
			Fact:    fmt.Sprintf("%s lists the address %s, which has no RDMA device", resource, address),
			Fix:     "see dmesg, or correct pciAddresses",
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
	return slices.DeleteFunc(unused, func(address string) bool { return hasOwnProblem[address] })
}

// unmetNodeSelector returns a problem if the pool's nodeSelector
// has chosen this node, the pool has no adapter, and no other problem tells why.
func (b builder) unmetNodeSelector(members []Member, deviceProblems []DeviceProblem, others []Problem) []Problem {
	hasNodeSelector := len(b.entry.NodeSelector) > 0 // it matches this node, or the pool would not be built
	if !hasNodeSelector || len(members) > 0 || !b.isScanned() {
		return nil
	}
	// Exclusive mode is a problem of the whole host, so it is in neither list.
	hasOtherProblem := len(deviceProblems) > 0 || len(others) > 0 || b.in.Host.Exclusive
	if hasOtherProblem {
		return nil
	}
	fact := b.entry.Resource() + " is for this node by its nodeSelector, and has no adapter"
	return []Problem{b.problem(Unmet, fact, "run explain to see why")}
}

// missingDrivers returns a problem for each interface that ifNames asks for, and that has no RDMA device.
func (b builder) missingDrivers(members []Member) []Problem {
	// If the pool has members, a glob such as eth* may match an ordinary NIC by accident. Then only exact names count.
	countsGlobs := len(members) == 0
	var problems []Problem
	for _, message := range b.matcher.Undriven(b.in.Host.PlainNICs, countsGlobs) {
		problems = append(problems, Problem{Cause: NoDriver, Subject: message, Fact: message})
	}
	return problems
}
