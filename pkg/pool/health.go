package pool

import (
	"slices"
	"time"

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
	hadFailed := b.adapters[m.Device.Key].Failure.exists() // as before a reboot
	joinsSoundPool := !isKnown && poolWasSound && !hadFailed
	since := notAfter(last.GraceSince, b.now)
	if last.Working || joinsSoundPool {
		since = b.now
	}
	if !b.now.Before(since.Add(b.entry.Health.Grace)) {
		return time.Time{}
	}
	return since
}
