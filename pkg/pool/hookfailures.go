package pool

// This file turns the failures that the hook has recorded into problems.

import (
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// hookFailureTime is how long a failure counts if no success follows. A pool without slots
// gets no pod that could succeed, so after this time it tries again.
const hookFailureTime = 10 * time.Minute

// The causes of the hook, by what follows from them. A cause that is in none of these lists is only counted in a metric.
var (
	// takesPool and takesAdapter would stop every new pod, and no pod can bring them about. Only these can be the node's fault.
	takesPool    = []grant.HookCause{grant.LimitRefused}
	takesAdapter = []grant.HookCause{grant.GIDsOfHost, grant.NoIPVLAN}
	// onlyReported can come from the config, or from what pods do on this node or on another.
	onlyReported = []grant.HookCause{
		grant.ParentBusy, grant.WrongMode, grant.SubnetInUse, grant.NoAddress, grant.NoGID, grant.KernelRefused, grant.LimitOverridden,
	}
)

// stillCounts reports whether a failure is recent, and has come after the last success of its task, the boot, and the last SIGHUP.
func (b builder) stillCounts(failure grant.HookFailure, result grant.HookResult) bool {
	age := b.now.Sub(failure.At) // it is negative if the clock has stepped back
	if age < 0 || age >= hookFailureTime {
		return false
	}
	return failure.At.After(result.WorkedAt) && failure.At.After(b.in.BootTime) && failure.At.After(b.node.AcceptedAt)
}

// hookProblem returns the problem for a failure of a task that has one of these causes, and that still counts. It may be zero.
func (b builder) hookProblem(hook grant.Hook, causes []grant.HookCause) Problem {
	result := b.in.HookResults.Of(hook)
	for _, cause := range causes {
		failure := result.Failures[cause]
		if !b.stillCounts(failure, result) {
			continue
		}
		problem := b.problem(HookFailed, "the hook has stopped a container: "+failure.Fact, failure.Fix)
		if !slices.Contains(onlyReported, cause) {
			problem.Fix += ". Pods are tried again after 10 minutes, or after SIGHUP"
			// Only the very same task counts, so an edit that raises memlock cannot blame the node.
			problem.History = b.historyOfPool(result.WorkedAt.After(b.node.AcceptedAt))
		}
		return problem
	}
	return Problem{}
}

// hookProblems returns those of the pool's tasks that have failed with one of these causes.
func (b builder) hookProblems(members []Member, causes []grant.HookCause) []Problem {
	if len(b.in.HookResults) == 0 {
		return nil
	}
	var problems []Problem
	for _, hook := range hooksOf(b.entry, members) {
		if problem := b.hookProblem(hook, causes); problem.Exists() {
			problems = append(problems, problem)
		}
	}
	return problems
}

// hookFailuresEnd returns the times at which failures stop counting.
func hookFailuresEnd(results grant.HookResults) []time.Time {
	var times []time.Time
	for _, result := range results {
		for _, failure := range result.Failures {
			times = append(times, failure.At.Add(hookFailureTime))
		}
	}
	return times
}
