package node

import (
	"context"
	"log/slog"
	"maps"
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
	// After a burst of updates, there is one in each updateInterval.
	burst          = 10
	updateInterval = 30 * time.Second
	// maxEvents bounds the Events of one update. The condition counts the rest.
	maxEvents = 4
	// sampleInterval is how often problems that have no signal are looked for.
	sampleInterval = 10 * time.Second
	// A transient problem counts once it has lasted for transientTime. Until then it is looked at in each pendingInterval.
	transientTime   = 10 * time.Second
	pendingInterval = time.Second
	// The conditions are read again within this time, in case someone has removed them, or an outgoing instance wrote last.
	recheckInterval = time.Minute
	// farewellTime bounds the last write, since the program stops within a second.
	farewellTime = 400 * time.Millisecond
)

// A session is what the reporter knows of its earlier updates.
type session struct {
	api     *Client
	limiter *rate.Limiter
	// onNode holds the conditions as they were last read or written. doubtful tells that a write has failed since, and may still have been applied.
	onNode    map[string]condition
	doubtful  bool
	recheckAt time.Time
	// recorded holds the problems that have had their Event. It is nil before the first update.
	recorded map[pool.Problem]bool
	// seenAt tells since when each transient problem has lasted.
	seenAt map[pool.Problem]time.Time
	// pending tells that one of them does not count yet.
	pending bool
}

// A Source gives a reporter what it reports.
type Source interface {
	// Health is nil while this instance must not report. The channel is closed when it may have changed.
	Health() (*report.Health, <-chan struct{})
	// Holders reports false if it cannot tell.
	Holders() ([]report.Holder, bool)
	// Alone reports whether no other instance will report once this one has stopped.
	Alone() bool
}

// Report keeps the Node's conditions, and records an Event for each change, until ctx ends.
func (c *Client) Report(ctx context.Context, log *slog.Logger, source Source) {
	s := session{api: c, limiter: rate.NewLimiter(rate.Every(updateInterval), burst)}
	defer s.farewell(ctx, source)
	retry := NewRetry(log, "reports to the Node", "cannot report to the Node")
	pods := newMessenger(c, log)
	for {
		now, changed := source.Health()
		wait := wake.Until(sampleInterval)
		if now == nil {
			s.recheckAt, s.recorded = time.Time{}, nil // another instance may write meanwhile
		} else if done, err := s.update(ctx, *now); ctx.Err() != nil {
			return
		} else if err != nil {
			retry.Failed(err)
			wait, changed = retry.Pause(), nil
		} else {
			if done {
				retry.Succeeded()
			}
			if s.pending {
				wait = pendingInterval
			}
			pods.update(ctx, *now, source.Holders)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// farewell keeps a node without a plugin from looking healthy. The message keeps the problems, so that a successor does not record them again.
func (s *session) farewell(ctx context.Context, source Source) {
	if health, _ := source.Health(); health == nil || s.recorded == nil || !source.Alone() {
		return
	}
	var last []condition
	for _, kind := range kinds {
		c := condition{Type: kind, Status: "Unknown", Reason: "PluginStopped", Message: "the plugin has stopped"}
		if before := s.onNode[kind]; before.Status == "False" {
			c.Message += ", and had reported: " + before.Message
		}
		last = append(last, c.after(s.onNode[kind], time.Now()))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTime)
	defer cancel()
	_ = s.api.writeConditions(ctx, last) // nothing is left that could try again
}

var kinds = []string{report.Healthy, report.ConfigOK}

// shows reports whether a condition on the Node names a problem.
func (s *session) shows(p pool.Problem) bool {
	return strings.Contains(s.onNode[report.ConditionOf(p)].Message, p.Message)
}

// update writes only what differs. It reports whether nothing is left to write.
func (s *session) update(ctx context.Context, health report.Health) (done bool, err error) {
	now := time.Now()
	if now.After(s.recheckAt) {
		onNode, err := s.api.readConditions(ctx)
		if err != nil {
			return false, err
		}
		s.onNode, s.recheckAt = onNode, now.Add(Jitter(recheckInterval))
	}
	problems := s.lasting(health.Problems, now)
	if s.recorded == nil { // a predecessor has recorded what the condition names
		s.recorded = map[pool.Problem]bool{}
		for _, p := range problems {
			if s.shows(p) {
				s.recorded[p] = true
			}
		}
	}
	var wanted []condition
	for _, kind := range kinds {
		c, before := conditionFor(kind, problems, health), s.onNode[kind]
		tooEarly := c.Status == "True" && slices.ContainsFunc(health.Problems, func(p pool.Problem) bool { return report.ConditionOf(p) == kind })
		if !tooEarly && (s.doubtful || c.Status != before.Status || c.Reason != before.Reason || c.Message != before.Message) {
			wanted = append(wanted, c.after(before, now))
		}
	}
	isWritten := len(wanted) == 0
	isRecorded := len(problems) == len(s.recorded) && !slices.ContainsFunc(problems, func(p pool.Problem) bool { return !s.recorded[p] })
	if done = isWritten && isRecorded; done || s.limiter.Tokens() < 1 {
		return done, nil
	}
	if !isWritten {
		err := s.api.writeConditions(ctx, wanted)
		if s.doubtful = err != nil; err != nil {
			return false, err
		}
		for _, c := range wanted {
			s.onNode[c.Type] = c
		}
	}
	err = s.recordEvents(ctx, problems)
	if !isWritten || err == nil { // only a write counts, so that an outage does not use the burst up
		s.limiter.Allow()
	}
	return err == nil, err
}

// lasting drops the transient problems that have only just begun. One that the
// condition names already has not: it began before a restart.
func (s *session) lasting(problems []pool.Problem, now time.Time) []pool.Problem {
	before := s.seenAt
	s.seenAt = map[pool.Problem]time.Time{}
	s.pending = false
	var lasting []pool.Problem
	for _, p := range problems {
		s.seenAt[p] = now
		if since, ok := before[p]; ok {
			s.seenAt[p] = since
		}
		if !p.Cause.Meaning().Transient || now.Sub(s.seenAt[p]) >= transientTime || s.shows(p) {
			lasting = append(lasting, p)
		} else {
			s.pending = true
		}
	}
	return lasting
}

func (s *session) recordEvents(ctx context.Context, problems []pool.Problem) error {
	left := maxEvents
	record := func(kind, reason, message string) error {
		if left--; left < 0 {
			return nil
		}
		return s.api.record(ctx, report.Pod{}, kind, reason, message)
	}
	ended := maps.Clone(s.recorded)
	for _, p := range problems {
		delete(ended, p)
		if !s.recorded[p] {
			if err := record("Warning", p.Cause.Meaning().Reason, p.Message); err != nil {
				return err
			}
			s.recorded[p] = true
		}
	}
	for p := range ended {
		// The same problem may go on in other words, as when a port goes from DOWN to INIT.
		if !slices.ContainsFunc(problems, func(now pool.Problem) bool { return now.Cause == p.Cause && now.Subject == p.Subject }) {
			if err := record("Normal", p.Cause.Meaning().Reason+"Resolved", "No longer true: "+p.Message); err != nil {
				return err
			}
		}
		delete(s.recorded, p)
	}
	return nil
}

func conditionFor(kind string, problems []pool.Problem, health report.Health) condition {
	const shown = 4
	c := condition{Type: kind, Status: "True", Reason: "RDMAIsHealthy", Message: health.Summary}
	if kind == report.ConfigOK {
		c.Reason, c.Message = "RDMAConfigIsOK", "the config file is in force"
	}
	var messages []string
	for _, p := range problems {
		if report.ConditionOf(p) == kind {
			if messages = append(messages, p.Message); len(messages) == 1 {
				c.Status, c.Reason = "False", p.Cause.Meaning().Reason
			}
		}
	}
	if len(messages) > 0 {
		c.Message = wording.Join(messages, "; ", shown)
		if kind == report.Healthy && health.Cost != "" {
			c.Message += ". " + health.Cost
		}
	}
	return c
}

// after gives a condition its times.
func (c condition) after(before condition, now time.Time) condition {
	c.LastHeartbeatTime, c.LastTransitionTime = metav1.NewTime(now), metav1.NewTime(now)
	if c.Status == before.Status {
		c.LastTransitionTime = before.LastTransitionTime
	}
	return c
}
