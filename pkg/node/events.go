package node

import (
	"context"
	"log/slog"
	"slices"

	"golang.org/x/time/rate"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// The types of an Event.
const (
	warning = "Warning"
	normal  = "Normal"
)

// maxEvents bounds the Events of one update of the Node. Further changes get none, and show only in the condition.
const maxEvents = 4

// A message is what one Event says.
type message struct{ eventType, reason, text string }

// A nodeEventWriter records an Event on the Node when a problem begins, and when it ends.
type nodeEventWriter struct {
	api     *Client
	retry   *Retry
	limiter *rate.Limiter
	// recorded are the problems that have had an Event for their start, and none for their end. They belong to one term.
	recorded []pool.Problem
	term     *term
}

func newNodeEventWriter(api *Client, log *slog.Logger) *nodeEventWriter {
	return &nodeEventWriter{
		api:     api,
		retry:   NewRetry(log, "Events on the Node", "cannot record an Event on the Node"),
		limiter: rate.NewLimiter(rate.Every(updateInterval), updateBurst),
	}
}

// run records the Events for each new list of problems, until ctx ends.
func (w *nodeEventWriter) run(ctx context.Context, counted *wake.Latest[countedProblems]) {
	for {
		latest, changed := counted.Get()
		pause := wake.Until(sampleInterval)
		if err := w.update(ctx, latest); err != nil {
			w.retry.FailedUnlessStopped(ctx, err)
			pause, changed = w.retry.Pause(), nil // a change does not cut this pause short
		}
		if !await(ctx, changed, pause) {
			return
		}
	}
}

// update records what has changed. If the limit on updates is reached, a later update records what has changed by then.
func (w *nodeEventWriter) update(ctx context.Context, latest countedProblems) error {
	if latest.term == nil {
		return nil
	}
	if latest.term != w.term {
		w.term, w.recorded = latest.term, slices.Clone(latest.term.inherited)
	}
	changes := changesBetween(w.recorded, latest.problems)
	if len(changes) > 0 && w.limiter.Tokens() < 1 {
		return nil
	}

	for _, c := range changes[:min(len(changes), maxEvents)] {
		if err := w.api.record(ctx, holders.Pod{}, c.message()); err != nil {
			return err
		}
		w.recorded = c.appliedTo(w.recorded) // so that a retry does not record it again
	}
	w.recorded = slices.Clone(latest.problems)
	if len(changes) > 0 {
		w.limiter.Allow()
		w.retry.Succeeded()
	}
	return nil
}

// A change is the start or the end of one problem.
type change struct {
	problem  pool.Problem
	hasEnded bool
}

// changesBetween returns the problems that are new, and then those that have ended.
// A problem that goes on in other words, as when a port goes from DOWN to INIT, is new and has not ended.
func changesBetween(before, now []pool.Problem) []change {
	var changes []change
	for _, p := range now {
		if !slices.Contains(before, p) {
			changes = append(changes, change{problem: p})
		}
	}
	for _, p := range before {
		goesOn := slices.ContainsFunc(now, func(other pool.Problem) bool { return isSameProblem(p, other) })
		if !goesOn {
			changes = append(changes, change{problem: p, hasEnded: true})
		}
	}
	return changes
}

// isSameProblem reports whether two problems differ at most in their words.
func isSameProblem(a, b pool.Problem) bool { return a.Cause == b.Cause && a.Subject == b.Subject }

func (c change) message() message {
	reason := c.problem.Cause.Meaning().Reason
	if c.hasEnded {
		return message{eventType: normal, reason: reason + "Resolved", text: "No longer reported: " + c.problem.Message()}
	}
	return message{eventType: warning, reason: reason, text: report.Describe(c.problem)}
}

func (c change) appliedTo(problems []pool.Problem) []pool.Problem {
	if c.hasEnded {
		return filter(problems, func(p pool.Problem) bool { return p != c.problem })
	}
	return append(problems, c.problem)
}
