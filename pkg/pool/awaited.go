package pool

// This file counts the adapters that a pool had before the reboot, and that have not come back.

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

func (b builder) selectsTheSame() bool { return b.before.selection() == b.hashes.selection() }

// otherAdapters returns the new value of [poolMemory.Others]. They count as
// adapters at a reboot, since the next boot may show them as members of their own.
func (b builder) otherAdapters(verdicts []Verdict, devices map[string]deviceMemory) []string {
	var others []string
	if b.selectsTheSame() {
		others = slices.Clone(b.before.Others)
	}
	for i, d := range b.in.Host.Devices {
		keys := append([]string{d.Key}, d.Partners...)
		_, wasMember := devices[d.Key]
		switch {
		case d.IsVirtual(), mayStillJoin(d, verdicts[i]):
			// A VF never counts. The other device stays as it was, until more is known.
		case wasMember || verdicts[i].Problem.Exists():
			others = append(others, keys...)
		default:
			others = slices.DeleteFunc(others, func(key string) bool { return slices.Contains(keys, key) })
		}
	}
	others = slices.DeleteFunc(others, func(key string) bool {
		_, wasMember := devices[key]
		return wasMember
	})
	slices.Sort(others)
	return slices.Compact(others)
}

// mayStillJoin reports whether it is too early to tell if a device belongs to the pool.
func mayStillJoin(d rdma.Device, v Verdict) bool {
	return v.Problem.Exists() && (d.Unidentified || v.Problem.Cause.Meaning().Normal)
}

// hasCounted reports whether an adapter has been counted as arrived in this boot.
func (b builder) hasCounted(key string) bool {
	_, wasMember := b.before.Devices[key]
	return wasMember || slices.Contains(b.before.Others, key) || slices.Contains(b.before.Uplink.Withheld, key)
}

// countAwaited returns how many of the adapters from before the reboot have not come back.
// Only their number is known, so each adapter that is new to the pool counts as one of them. A LAG counts as two.
func (b builder) countAwaited(members []Member, devices map[string]deviceMemory, others, uplinks []string) int {
	awaited := b.before.Awaited + b.before.AwaitedOthers
	editChangesNothing := b.before.Failure.exists() && b.hasSameMembers(members)
	isSamePool := b.selectsTheSame() || editChangesNothing
	if awaited == 0 || !isSamePool {
		return 0
	}
	keys := slices.Clone(others)
	for key, r := range devices {
		if !r.Virtual {
			keys = append(keys, key)
		}
	}
	for _, d := range b.in.Host.Devices {
		if slices.Contains(uplinks, d.Key) && !b.before.Uplink.Uncounted && !b.hasCounted(d.Key) {
			keys = append(append(keys, d.Key), d.Partners...)
		}
	}
	arrived := slices.DeleteFunc(keys, b.hasCounted)
	return max(0, awaited-len(arrived))
}

// countMissing returns how many of the awaited adapters are gone without a trace.
// One that is a dead card now, or that may still join the pool, has a problem of its own and is not counted again.
func (b builder) countMissing(awaited int, verdicts []Verdict, deadCards []DeviceProblem) int {
	if awaited == 0 || !b.isScanned() || b.in.Host.Exclusive {
		return 0
	}
	explained := 0
	for i, d := range b.in.Host.Devices {
		if mayStillJoin(d, verdicts[i]) && !b.hasCounted(d.Key) {
			explained += 1 + len(d.Partners)
		}
	}
	for _, card := range deadCards {
		if card.IsLoss() && !card.isOptional && !b.hasCounted(card.Subject) {
			explained++
		}
	}
	return max(0, awaited-explained)
}

// missingProblem is the problem of a pool that has fewer adapters than before the reboot.
func (b builder) missingProblem(missing int) Problem {
	resource, history := b.entry.Resource(), b.historyOfPool(true)
	if history == Had && !b.before.Failure.exists() && b.adapters.areAllBack() {
		// Selectors by name or by address can stop matching on each node of a fleet, as after a new kernel.
		return b.problem(Missing,
			fmt.Sprintf("%s lacks %d of the adapters that it had before the reboot, although all adapters are on the host", resource, missing),
			"run explain to see if their names or addresses have changed, or send the plugin SIGHUP to accept the change")
	}
	fact := fmt.Sprintf("%s lacks %d of the adapters that it had before the reboot", resource, missing)
	if away := b.adapters.notBack(); len(away) > 0 {
		const shown = 4
		fact += " (not back: " + wording.Join(away, ", ", shown) + ")"
	}
	problem := b.problem(Missing, fact, "see dmesg, or send the plugin SIGHUP if they were removed on purpose")
	problem.History = history
	return problem
}
