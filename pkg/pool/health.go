package pool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A healthResult has the members with their health, and what the pool remembers of each, by key.
type healthResult struct {
	members []Member
	records map[string]deviceMemory
	// deadlines are the ends of the grace periods that are running.
	deadlines []time.Time
}

// applyHealthRule decides the health of each member.
func (b builder) applyHealthRule(members []Member) healthResult {
	result := healthResult{members: slices.Clone(members), records: make(map[string]deviceMemory, len(members))}
	for i := range result.members {
		m := &result.members[i]
		m.Problem = b.examinePorts(*m)

		r := memoryOf(m.Device)
		r.Member = true
		r.Working = b.isWorking(*m)
		r.Worked = !m.Problem.Exists() || b.before.Devices[m.Device.Key].Worked
		if !r.Working {
			r.GraceSince = b.runningGracePeriod(*m)
		}
		result.records[m.Device.Key] = r

		isInGrace := !r.GraceSince.IsZero()
		if isInGrace {
			result.deadlines = append(result.deadlines, r.GraceSince.Add(b.entry.Health.Grace))
		}
		m.Usable = r.Working || isInGrace || b.entry.Health == nil
	}
	return result
}

// isWorking reports whether a member has a port that the health rule accepts.
// The default rule also accepts a port that waits for a subnet manager.
func (b builder) isWorking(m Member) bool {
	onlyDownCounts := b.entry.Health != nil && b.entry.Health.OnlyDownCounts
	if onlyDownCounts && m.Problem.Cause == Down {
		return slices.ContainsFunc(m.Ports, func(port rdma.Port) bool { return port.State != rdma.Down })
	}
	return !m.Problem.Exists()
}

// runningGracePeriod returns when the grace period of a member that does not work began, or zero if none is running.
//
// A grace period keeps health, and never restores it. So a device that comes
// back with a dead port gets none, and nor does a device that joins an unhealthy pool.
func (b builder) runningGracePeriod(m Member) time.Time {
	if b.entry.Health == nil || !m.Problem.Cause.Meaning().Grace {
		return time.Time{}
	}
	last, isKnown := b.before.Devices[m.Device.Key]
	poolWasSound := len(b.before.Devices) == 0 || b.before.Healthy
	joinsSoundPool := !isKnown && poolWasSound
	since := notAfter(last.GraceSince, b.now)
	if last.Working || joinsSoundPool {
		since = b.now
	}
	if !b.now.Before(since.Add(b.entry.Health.Grace)) {
		return time.Time{}
	}
	return since
}

// examinePorts tells why none of a member's ports is good. The result is zero if one is.
func (b builder) examinePorts(m Member) Problem {
	d, first := m.Device, m.Ports[0]
	problem := func(cause Cause, fact, fix string) Problem {
		return Problem{Cause: cause, Subject: d.Key, Fact: d.Name + " " + fact, Fix: fix}
	}
	if d.Unanswered {
		return problem(NotAnswering, first.Status(), first.Advice())
	}
	if d.Pending {
		return problem(Pending, "is new, and has not answered yet", "")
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
			found = problem(Flapping, fact, "check the cable")
		case port.State != rdma.Active:
			// Another port may be good.
		case isSlow:
			fact := fmt.Sprintf("port %d is slow: it runs at %g Gb/s, and minRateGbps is %g", port.Number, d.Carries(port), rule.MinRateGbps)
			found = problem(Slow, fact, fixForSlowPort(d, port))
		default:
			return Problem{}
		}
	}
	return cmp.Or(found, problem(Down, first.Status(), first.Advice()))
}

func fixForSlowPort(d rdma.Device, port rdma.Port) string {
	if len(degradations(d, port)) > 0 {
		return "see its other problem"
	}
	return "check the cable and the switch port"
}

// degradations tell why an ACTIVE port carries less than it should.
func degradations(d rdma.Device, port rdma.Port) []Problem {
	var problems []Problem
	if fact, fix := d.PCIeFault(); fact != "" {
		problems = append(problems, Problem{Cause: NarrowPCIe, Subject: d.Key, Fact: fact, Fix: fix})
	}
	for _, link := range d.BondLinks(port) {
		if link.Bond.Down && port.State == rdma.Active {
			problems = append(problems, Problem{
				Cause: BondDegraded, Subject: d.Key,
				Fact: fmt.Sprintf("%s has lost the link %s of %s", d.Name, link.Name, link.Bond.Name),
				Fix:  "check the cable and the switch port",
			})
		}
	}
	return problems
}
