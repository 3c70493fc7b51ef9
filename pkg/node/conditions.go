package node

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

const (
	// A flapping link must not flood the API server. So after updateBurst updates, there is one in each updateInterval.
	updateBurst    = 10
	updateInterval = 30 * time.Second
	// The conditions are read again within rereadInterval. Someone may have removed them, or an older instance may have written last.
	rereadInterval = time.Minute
	// A condition is written again within heartbeatInterval, so that a reader can tell that the plugin
	// was killed. Each write comes up to heartbeatJitter earlier, so that the nodes do not all write together.
	heartbeatInterval = 5 * time.Minute
	heartbeatJitter   = time.Minute
	// lastWriteTime bounds the write at a stop, since the program must end within a second.
	lastWriteTime = 400 * time.Millisecond
)

// The statuses of a condition.
const (
	statusTrue    = "True"
	statusFalse   = "False"
	statusUnknown = "Unknown"
)

var conditionTypes = []string{report.Healthy, report.ConfigOK}

// A conditionWriter keeps the Node's conditions in line with the health of the node.
type conditionWriter struct {
	api     *Client
	retry   *Retry
	limiter *rate.Limiter
	// counted hands the problems that count to the writer of the Node's Events.
	counted wake.Latest[countedProblems]

	// onNode holds the conditions by type, as they were last read or written.
	onNode   map[string]condition
	rereadAt time.Time
	// renewAfter is the age at which a heartbeat is renewed. It changes with each write.
	renewAfter time.Duration
	// isInDoubt tells that the last write has failed. The API server may have applied it all the same.
	isInDoubt bool
	// seen tells since when each problem has lasted.
	seen problemTimes
	// term is nil while this instance does not report.
	term *term
}

// A term is one period in which this instance is the one that reports.
type term struct {
	// inherited are the problems that the Node showed when the term began. An earlier instance has recorded their Events.
	inherited []pool.Problem
}

// countedProblems are those that make a condition False. term is nil while this instance must not report.
type countedProblems struct {
	term     *term
	problems []pool.Problem
}

func newConditionWriter(api *Client, log *slog.Logger) *conditionWriter {
	return &conditionWriter{
		api:        api,
		retry:      NewRetry(log, "reports to the Node", "cannot report to the Node"),
		limiter:    rate.NewLimiter(rate.Every(updateInterval), updateBurst),
		renewAfter: nextRenewal(),
	}
}

// nextRenewal allows for the time until the next sample, so that the write is never late.
func nextRenewal() time.Duration { return heartbeatInterval - sampleInterval - rand.N(heartbeatJitter) }

// run updates the conditions at each change, until ctx ends.
func (w *conditionWriter) run(ctx context.Context, source Source) {
	defer w.markStopped(ctx, source)
	for {
		health, changed := source.Health()
		pause := wake.Until(sampleInterval)
		if health == nil {
			w.endTerm()
		} else if err := w.update(ctx, *health); err != nil {
			w.retry.FailedUnlessStopped(ctx, err)
			pause, changed = w.retry.Pause(), nil // a change does not cut this pause short
		} else if w.seen.isAnyYoung(time.Now()) {
			pause = youngInterval
		}
		if !await(ctx, changed, pause) {
			return
		}
	}
}

// endTerm forgets what the Node shows, since another instance may write from now on.
func (w *conditionWriter) endTerm() {
	w.term, w.rereadAt = nil, time.Time{}
	w.counted.Set(countedProblems{})
}

// update writes the conditions that differ from the health, and then hands the problems on for their Events.
func (w *conditionWriter) update(ctx context.Context, health report.Health) error {
	if err := w.reread(ctx); err != nil {
		return err
	}
	now := time.Now()
	w.seen = w.seen.after(health.Problems, now)
	if w.term == nil {
		w.term = &term{inherited: filter(health.Problems, w.shows)}
	}
	// A problem that the Node already shows has lasted long enough, although this instance may have only just seen it.
	counted := filter(health.Problems, func(p pool.Problem) bool { return w.shows(p) || !w.seen.isYoung(p, now) })

	err := w.write(ctx, w.changedConditions(health, counted, now))
	w.counted.Set(countedProblems{term: w.term, problems: counted})
	return err
}

// reread reads the conditions from the Node, if that is due.
func (w *conditionWriter) reread(ctx context.Context) error {
	if time.Now().Before(w.rereadAt) {
		return nil
	}
	onNode, err := w.api.readConditions(ctx)
	if err != nil {
		return err
	}
	w.onNode = onNode
	w.rereadAt = time.Now().Add(Jitter(rereadInterval))
	return nil
}

// shows reports whether the message of a condition on the Node includes a problem.
func (w *conditionWriter) shows(p pool.Problem) bool {
	return strings.Contains(w.onNode[report.ConditionOf(p)].Message, p.Message())
}

// isHeartbeatDue reports whether one of the conditions on the Node is old. Both are then renewed with one write.
func (w *conditionWriter) isHeartbeatDue(now time.Time) bool {
	return slices.ContainsFunc(conditionTypes, func(conditionType string) bool {
		present, isOnNode := w.onNode[conditionType]
		age := now.Sub(present.LastHeartbeatTime.Time).Abs() // the clock may have stepped back
		return isOnNode && age >= w.renewAfter
	})
}

// changedConditions returns the conditions that the Node should have, and does not.
// If a heartbeat is due, or the last write is in doubt, the unchanged ones count too.
func (w *conditionWriter) changedConditions(health report.Health, counted []pool.Problem, now time.Time) []condition {
	var changed []condition
	mustWriteAll := w.isInDoubt || w.isHeartbeatDue(now)
	for _, conditionType := range conditionTypes {
		isOfType := func(p pool.Problem) bool { return report.ConditionOf(p) == conditionType }
		problems := filter(counted, isOfType)
		present, isOnNode := w.onNode[conditionType]
		wanted := conditionFor(conditionType, problems, health)

		// A condition stays as it is while it is neither True nor False: while its only problems are too young
		// to count, or while it is not known yet whether a fault of the node has ended, as just after a restart.
		hasYoungProblem := slices.ContainsFunc(health.Problems, isOfType)
		isUndecided := conditionType == report.Healthy && health.Undecided
		if len(problems) == 0 && (hasYoungProblem || isUndecided) {
			if !isOnNode {
				continue
			}
			wanted = present
		}
		if mustWriteAll || !wanted.saysTheSameAs(present) {
			changed = append(changed, wanted.replacing(present, now))
		}
	}
	return changed
}

// write sends conditions to the API server. If the limit on updates is reached, a later update sends them.
func (w *conditionWriter) write(ctx context.Context, conditions []condition) error {
	if len(conditions) == 0 {
		w.retry.Succeeded()
		return nil
	}
	if w.limiter.Tokens() < 1 {
		return nil
	}
	err := w.api.writeConditions(ctx, conditions)
	w.isInDoubt = err != nil
	if err != nil {
		return err
	}
	w.limiter.Allow() // only a success takes a token, so that an outage does not use up the burst
	w.retry.Succeeded()
	w.renewAfter = nextRenewal()
	for _, c := range conditions {
		w.onNode[c.Type] = c
	}
	return nil
}

// markStopped sets the conditions to Unknown, so that a node without a plugin does not look healthy.
// Their messages keep the problems, so that the next instance does not record those again.
func (w *conditionWriter) markStopped(ctx context.Context, source Source) {
	health, _ := source.Health()
	hasReported := health != nil && w.term != nil
	if !hasReported || !source.Alone() {
		return
	}
	var conditions []condition
	for _, conditionType := range conditionTypes {
		present := w.onNode[conditionType]
		stopped := condition{Type: conditionType, Status: statusUnknown, Reason: "PluginStopped", Message: "the plugin has stopped"}
		if present.Status == statusFalse {
			stopped.Message += ", and had reported: " + present.Message
		}
		conditions = append(conditions, stopped.replacing(present, time.Now()))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWriteTime)
	defer cancel()
	_ = w.api.writeConditions(ctx, conditions) // nothing is left that could try again
}

// conditionFor returns one condition, without its times. problems are those that make it False.
func conditionFor(conditionType string, problems []pool.Problem, health report.Health) condition {
	isHealth := conditionType == report.Healthy
	if len(problems) == 0 && isHealth {
		return condition{Type: conditionType, Status: statusTrue, Reason: "RDMAIsHealthy", Message: health.Summary}
	}
	if len(problems) == 0 {
		return condition{Type: conditionType, Status: statusTrue, Reason: "RDMAConfigIsOK", Message: "the config file is in use"}
	}

	message := report.Describe(problems...)
	if isHealth && health.Cost != "" {
		message = wording.Sentences(message, health.Cost)
	}
	return condition{Type: conditionType, Status: statusFalse, Reason: problems[0].Cause.Meaning().Reason, Message: message}
}

func (c condition) saysTheSameAs(other condition) bool {
	return c.Status == other.Status && c.Reason == other.Reason && c.Message == other.Message
}

// replacing returns the condition with the times that it has when it replaces another one now.
func (c condition) replacing(before condition, now time.Time) condition {
	c.LastHeartbeatTime = metav1.NewTime(now)
	c.LastTransitionTime = metav1.NewTime(now)
	if c.Status == before.Status {
		c.LastTransitionTime = before.LastTransitionTime
	}
	return c
}

// filter returns the problems that pass a test.
func filter(problems []pool.Problem, test func(pool.Problem) bool) []pool.Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p pool.Problem) bool { return !test(p) })
}
