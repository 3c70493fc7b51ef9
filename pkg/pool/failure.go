package pool

import (
	"cmp"
	"slices"
	"time"
)

// lastingTime is how long a failure must last to be remembered through a reboot. A host that
// shuts down can unload its drivers, or take its addresses away, while the plugin still runs.
const lastingTime = time.Minute

// A failure tells that the node is to blame for a problem. What has failed gets no time to come back.
type failure struct {
	Since time.Time `json:"since,omitzero"`
	// IsLasting tells that it outlasts a reboot.
	IsLasting bool `json:"lasting,omitempty"`
}

func (f failure) exists() bool { return f != failure{} }

// with returns the failure once this problem is known to be the node's.
func (f failure) with(problem Problem, now time.Time) failure {
	since := notAfter(cmp.Or(f.Since, now), now)
	hasHadItsGracePeriod := problem.Cause == Down || problem.Cause == BondDegraded
	return failure{Since: since, IsLasting: f.IsLasting || hasHadItsGracePeriod || !now.Before(since.Add(lastingTime))}
}

// lastsFrom returns when the failure becomes a lasting one, or zero.
func (f failure) lastsFrom() time.Time {
	if !f.exists() || f.IsLasting {
		return time.Time{}
	}
	return f.Since.Add(lastingTime)
}

func (f failure) afterReboot() failure { return failure{IsLasting: f.IsLasting} }

// poolFailure returns the failure for those problems of a pool that belong to none of its adapters on the host.
func (b builder) poolFailure(problems []Problem) failure {
	for _, p := range problems {
		isOfPool := slices.Contains([]Cause{Lost, Left, Dead, Missing, Exclusive, NoCDISpec}, p.Cause)
		if isOfPool && p.Blame() == BlameNode {
			return b.before.Failure.with(p, b.now)
		}
	}
	return failure{}
}

// isUndecided reports whether the node may still have a fault that it had before, although no problem shows that yet.
func (s *Snapshot) isUndecided(in Input) bool {
	if in.PodAddresses == nil && s.NeedsPodAddresses() {
		return true
	}
	return s.Memory.hasFailure() && s.awaitsFacts()
}

// awaitsFacts reports whether a pool waits for labels, or for an adapter to show its state.
func (s *Snapshot) awaitsFacts() bool {
	for _, p := range s.Pools {
		isWaiting := func(problem DeviceProblem) bool { return problem.Cause.Meaning().Normal }
		isReturning := func(problem Problem) bool { return problem.History == Returning }
		if slices.ContainsFunc(p.DeviceProblems, isWaiting) || slices.ContainsFunc(p.OtherProblems, isReturning) {
			return true
		}
	}
	return slices.ContainsFunc(s.Absent, func(problem Problem) bool { return problem.Cause == NoLabels })
}

func (m Memory) hasFailure() bool {
	for _, h := range m.Adapters {
		if h.Failure.exists() {
			return true
		}
	}
	return len(m.Failed) > 0
}
