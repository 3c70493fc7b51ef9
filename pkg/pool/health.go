package pool

import (
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// applyHealthRule decides the health of each member, and records it.
//
// A grace period keeps health but never restores it: a device that comes back
// with a dead port gets none, nor does one that joins an unhealthy pool.
func (p *Pool) applyHealthRule(before poolMemory, ports map[string]portRecord, now time.Time) {
	graceForNewDevices := len(before.Devices) == 0 || before.Healthy
	for i := range p.Members {
		m := &p.Members[i]
		if cause, message := examinePorts(*m, p.Config.Health, ports); cause != "" {
			m.Problem = Problem{cause, m.Device.Key, m.Device.Name + " " + message}
		}
		last, seen := before.Devices[m.Device.Key]
		r := recordOf(m.Device)
		r.Member, r.Working = true, m.Problem.Cause == ""
		r.Worked = r.Working || last.Worked
		if p.Config.Health != nil && p.Config.Health.OnlyDownCounts && m.Problem.Cause == Down {
			r.Working = slices.ContainsFunc(m.Ports, func(port rdma.Port) bool { return port.State != rdma.Down })
		}
		switch {
		case r.Working || p.Config.Health == nil || !m.Problem.Cause.Meaning().Grace:
		case last.Working || !seen && graceForNewDevices:
			r.GraceSince = now
		default:
			r.GraceSince = notAfter(last.GraceSince, now)
		}
		m.Usable = r.Working || p.Config.Health == nil || now.Before(r.GraceSince.Add(p.Config.Health.Grace))
		if !m.Usable {
			r.GraceSince = time.Time{}
		} else if !r.GraceSince.IsZero() {
			p.deadlines = append(p.deadlines, r.GraceSince.Add(p.Config.Health.Grace))
		}
		p.memory.Devices[m.Device.Key] = r
	}
}

// examinePorts returns why none of a member's ports is good, with a message. rule may be nil.
func examinePorts(m Member, rule *config.Health, ports map[string]portRecord) (cause Cause, message string) {
	if rule == nil {
		rule = &config.Health{}
	}
	cause, message = Down, m.Ports[0].String()
	if m.Device.Unanswered {
		return NotAnswering, message
	} else if m.Device.Pending {
		return Pending, "is new, and has not answered yet"
	}
	for _, port := range m.Ports {
		switch {
		case rule.LimitsFlaps && ports[portKey(m.Device, port.Number)].Peak > rule.MaxFlaps:
			cause = Flapping
			message = fmt.Sprintf("port %d is flapping: it left ACTIVE more than %d times in 10 minutes, and counts as down "+
				"until it has been steady for 10 minutes: check the cable", port.Number, rule.MaxFlaps)
		case port.State != rdma.Active:
		case port.RateGbps > 0 && m.Device.Carries(port) < rule.MinRateGbps:
			fix := "check the cable and the switch port"
			if len(degradations(m.Device, port)) > 0 {
				fix = "see its other problem"
			}
			cause = Slow
			message = fmt.Sprintf("port %d is slow: it runs at %g Gb/s, and minRateGbps is %g: %s", port.Number, m.Device.Carries(port), rule.MinRateGbps, fix)
		default:
			return "", ""
		}
	}
	return cause, message
}

// degradations tell why an ACTIVE port carries less than it should.
func degradations(d rdma.Device, port rdma.Port) (problems []Problem) {
	if d.PCIe.Limits(port.RateGbps) {
		problems = append(problems, Problem{NarrowPCIe, d.Key, fmt.Sprintf("%s runs at %s, and carries %g of %g Gb/s: reseat the card, or move it to a faster slot",
			d.Name, d.PCIe, d.Carries(port), port.RateGbps)})
	}
	for _, link := range d.BondLinks(port) {
		if link.Bond.Down && port.State == rdma.Active {
			problems = append(problems, Problem{BondDegraded, d.Key, fmt.Sprintf("%s has lost the link %s of %s: check the cable and the switch port",
				d.Name, link.Name, link.Bond.Name)})
		}
	}
	return problems
}
