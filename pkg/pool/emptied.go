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

// emptiedProblem is the problem of a pool that an edit has emptied. It tells why, unless another problem of the config does.
func (b builder) emptiedProblem(found diagnosis, s selection) Problem {
	fact := fmt.Sprintf("an edit has left %s with no healthy slot", b.entry.Resource())
	isOfConfig := func(p Problem) bool { return p.Blame() == BlameConfig }
	if !slices.ContainsFunc(found.all(), isOfConfig) {
		why := found.problem.Message()
		if near := nearMatches(s.verdicts); near != "" && len(s.members) == 0 && len(found.devices) == 0 {
			why += ": " + near
		}
		fact += " (" + why + ")"
	}
	return b.problem(Emptied, fact, "undo the edit, or send the plugin SIGHUP to accept the empty pool")
}
