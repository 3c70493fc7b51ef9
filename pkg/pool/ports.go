package pool

// This file finds the problems of an adapter's ports.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const checkCable = "check the cable and the switch port"

// examinePorts tells why none of a member's ports is good. The result is zero if one is.
func (b builder) examinePorts(m Member) Problem {
	d, first := m.Device, m.Ports[0]
	if d.Unanswered {
		return problemOf(d, NotAnswering, first.Status(), first.Advice())
	}
	if d.Pending {
		return problemOf(d, Pending, "is new, and has not answered yet", "")
	}

	rule := cmp.Or(b.entry.Health, &config.Health{})
	var found Problem
	for _, port := range m.Ports {
		isFlapping := rule.LimitsFlaps && b.node.Ports[portKey(d, port.Number)].Peak > rule.MaxFlaps
		isSlow := port.RateGbps > 0 && d.Carries(port) < rule.MinRateGbps
		switch {
		case isFlapping:
			fact := fmt.Sprintf("port %d is flapping: it left ACTIVE more than %d times in 10 minutes, "+
				"and counts as down until it has been steady for 10 minutes", port.Number, rule.MaxFlaps)
			found = problemOf(d, Flapping, fact, "check the cable")
			found.History = b.historyOf(d, b.hadLink(d, port))
		case port.State != rdma.Active:
			// Another port may be good.
		case isSlow:
			found = b.slowPort(d, port, rule.MinRateGbps)
		default:
			return Problem{}
		}
	}
	if found.Exists() {
		return found
	}
	// Of several ports, one that has never had a cable is of no interest.
	i := slices.IndexFunc(m.Ports, func(port rdma.Port) bool { return b.hadLink(d, port) })
	return b.downPort(d, m.Ports[max(i, 0)])
}

// problemOf returns a problem of a device. fact follows the device's name.
func problemOf(d rdma.Device, cause Cause, fact, fix string) Problem {
	return Problem{Cause: cause, Subject: d.Key, Fact: d.Name + " " + fact, Fix: fix}
}

// downPort is the problem of a port that is not ACTIVE. Such a port is spare until a health rule needs it.
func (b builder) downPort(d rdma.Device, port rdma.Port) Problem {
	problem := problemOf(d, Down, port.Status(), port.Advice())
	problem.History = b.historyOf(d, b.hadLink(d, port))
	problem.Spare = true
	return problem
}

// partialFaults returns the problems with which an adapter still works, and carries less than it should.
func (b builder) partialFaults(m Member) []Problem {
	problems := b.lostLinks(m)
	for _, port := range m.Ports {
		for _, problem := range b.degradations(m.Device, port) {
			if !slices.Contains(problems, problem) { // the ports of a device share its PCIe link
				problems = append(problems, problem)
			}
		}
	}
	return problems
}

// lostLinks returns a problem for each port that has lost its link, unless the member's own problem says that.
func (b builder) lostLinks(m Member) []Problem {
	d := m.Device
	isSaid := m.Problem.Cause == Down || m.Problem.Cause == Flapping
	hasNoStates := d.Unanswered || d.Pending
	mayBeDownOnPurpose := d.PhysicalPortsUnknown || d.IsVirtual() // as the port of a representor is
	if isSaid || hasNoStates || mayBeDownOnPurpose {
		return nil
	}
	var problems []Problem
	for _, port := range m.Ports {
		if port.State != rdma.Active && b.hadLink(d, port) {
			problems = append(problems, b.downPort(d, port))
		}
	}
	return problems
}

// slowPort is the problem of a port that carries less than minRateGbps. It names the cause, if the hardware shows one.
func (b builder) slowPort(d rdma.Device, port rdma.Port, minGbps float64) Problem {
	fact := fmt.Sprintf("port %d is slow: it runs at %g Gb/s, and minRateGbps is %g", port.Number, d.Carries(port), minGbps)
	problem := problemOf(d, Slow, fact, checkCable)
	hadRate := b.adapters[d.Key].Links[port.Number] >= minGbps
	problem.History = b.historyOf(d, hadRate)
	if !hadRate {
		problem.Fix += ", or correct minRateGbps"
	}

	causes := b.degradations(d, port)
	if len(causes) == 0 || d.FullRate(port) < minGbps {
		return problem
	}
	cause := causes[0]
	problem.Fact += " (" + cause.Fact + ")"
	problem.Fix = cause.Fix
	if cause.IsLoss() {
		problem.History = cause.History
	}
	return problem
}

// degradations tell why an ACTIVE port carries less than it should.
func (b builder) degradations(d rdma.Device, port rdma.Port) []Problem {
	if port.State != rdma.Active {
		return nil
	}
	accepted := b.adapters[d.Key].Accepted
	var problems []Problem
	if fact, fix := d.PCIeFault(); fact != "" {
		problem := Problem{Cause: NarrowPCIe, Subject: d.Key, Fact: fact, Fix: fix, History: Had}
		if accepted.coversPCIe(d) {
			problem = problem.accepted()
		}
		problems = append(problems, problem)
	}
	for _, link := range d.BondLinks(port) {
		if !link.Bond.Down {
			continue
		}
		problem := problemOf(d, BondDegraded, fmt.Sprintf("has lost the link %s of %s", link.Name, link.Bond.Name), checkCable)
		problem.History = b.lossOf(d.Key, b.gracePeriod())
		if slices.Contains(accepted.BondLinks, link.Name) {
			problem = problem.accepted()
		}
		problems = append(problems, problem)
	}
	return problems
}

func hasActivePort(ports []rdma.Port) bool {
	return slices.ContainsFunc(ports, func(port rdma.Port) bool { return port.State == rdma.Active })
}
