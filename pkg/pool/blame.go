package pool

import (
	"fmt"
	"slices"
)

// isEmptiedByEdit reports whether an edit took the pool's last healthy slot, and the pool has had none since.
// SIGHUP accepts the edit, and ends this state.
func (b builder) isEmptiedByEdit(isHealthy bool) bool {
	isEdited := b.before.Entry != "" && b.before.Entry != b.hashes.Entry
	isEmptiedNow := b.before.Healthy && isEdited
	return !isHealthy && (isEmptiedNow || b.before.Emptied)
}

// blameEdit returns the diagnosis of a pool that an edit has emptied. What the pool's
// new rules find is then no fault of the node, so that a typo cannot drain the fleet.
func (b builder) blameEdit(found diagnosis, devices map[string]deviceMemory) diagnosis {
	found.devices = slices.Clone(found.devices)
	for i, problem := range found.devices {
		hasNeverHadCable := problem.Cause == Down && !devices[problem.Subject].Worked
		if problem.Cause.Meaning().ByRule || hasNeverHadCable {
			found.devices[i].Needed = false
		}
	}

	followsFromEdit := func(p Problem) bool { return p.Cause.Meaning().ByRule || p.Cause == Unmet }
	emptied := b.problem(Emptied,
		fmt.Sprintf("an edit has left %s with no healthy slot (%s)", b.entry.Resource(), found.problem.Message()),
		"undo it, or send the plugin SIGHUP if that is meant")
	found.others = append(slices.DeleteFunc(slices.Clone(found.others), followsFromEdit), emptied)
	return found
}
