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
		r := record{Name: m.Device.Name, NUMANode: m.Device.NUMANode, Member: true, Working: m.Problem.Cause == ""}
		r.Worked = r.Working || last.Worked
		if p.Config.Health != nil && p.Config.Health.OnlyDownCounts && m.Problem.Cause == Down {
			r.Working = slices.ContainsFunc(m.Ports, func(port rdma.Port) bool { return port.State != rdma.Down })
		}
		switch {
		case r.Working || p.Config.Health == nil || !m.Problem.Cause.Meaning().Grace:
		case last.Working || !seen && graceForNewDevices:
			r.GraceSince = now
		default:
			r.GraceSince = last.GraceSince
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
		case port.RateGbps > 0 && port.RateGbps < rule.MinRateGbps:
			cause = Slow
			message = fmt.Sprintf("port %d is slow: it runs at %g Gb/s, and minRateGbps is %g: check the cable and the switch port",
				port.Number, port.RateGbps, rule.MinRateGbps)
		default:
			return "", ""
		}
	}
	return cause, message
}
