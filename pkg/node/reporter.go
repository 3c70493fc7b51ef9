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
	maxEvents = 8
	// sampleInterval is how often problems that have no signal are looked for.
	sampleInterval = 10 * time.Second
	// A transient problem counts once it has lasted for transientTime. Until then it is looked at in each pendingInterval.
	transientTime   = 10 * time.Second
	pendingInterval = time.Second
	// The condition is read again after a pause that doubles from the first of these
	// to the second, in case the Node was replaced or an outgoing instance wrote last.
	minRecheck = 30 * time.Second
	maxRecheck = 15 * time.Minute
)

// A session is what the reporter knows of its earlier updates.
type session struct {
	api     *Client
	limiter *rate.Limiter
	// onNode is the condition as it was last read or written.
	onNode    condition
	recheckAt time.Time
	recheck   time.Duration
	// recorded holds the problems that have had their Event. It is nil before the first update.
	recorded map[pool.Problem]bool
	// seenAt tells since when each transient problem has lasted.
	seenAt map[pool.Problem]time.Time
	// pending tells that one of them does not count yet.
	pending bool
}

// Report keeps the Node condition, and records an Event for each change, until ctx ends.
//
// health returns the node's health, and a channel that is closed when that may
// have changed. The health is nil while this instance must not report.
func (c *Client) Report(ctx context.Context, log *slog.Logger, health func() (*report.Health, <-chan struct{})) {
	s := session{api: c, limiter: rate.NewLimiter(rate.Every(updateInterval), burst)}
	retry := NewRetry(log, "reports to the Node", "cannot report to the Node")
	for {
		now, changed := health()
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
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(wait):
		}
	}
}

// update writes only what differs. It reports whether nothing is left to write.
func (s *session) update(ctx context.Context, health report.Health) (done bool, err error) {
	now := time.Now()
	if now.After(s.recheckAt) {
		if s.onNode, err = s.api.readCondition(ctx); err != nil {
			return false, err
		}
		s.recheck = min(max(2*s.recheck, minRecheck), maxRecheck)
		s.recheckAt = now.Add(Jitter(s.recheck))
	}
	problems := s.lasting(health.Problems, now)
	if s.pending && len(problems) == 0 {
		return false, nil // it is too early to call the node healthy
	}
	if s.recorded == nil { // a predecessor has recorded what the condition names
		s.recorded = map[pool.Problem]bool{}
		for _, p := range problems {
			if strings.Contains(s.onNode.Message, p.Message) {
				s.recorded[p] = true
			}
		}
	}
	wanted := conditionFor(problems, health.Summary, s.onNode, now)
	isWritten := wanted.Status == s.onNode.Status && wanted.Reason == s.onNode.Reason && wanted.Message == s.onNode.Message
	isRecorded := len(problems) == len(s.recorded) && !slices.ContainsFunc(problems, func(p pool.Problem) bool { return !s.recorded[p] })
	if done = isWritten && isRecorded; done || s.limiter.Tokens() < 1 {
		return done, nil
	}
	if !isWritten {
		if err := s.api.writeCondition(ctx, wanted); err != nil {
			return false, err
		}
		s.onNode = wanted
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
		if !p.Cause.Meaning().Transient || now.Sub(s.seenAt[p]) >= transientTime || strings.Contains(s.onNode.Message, p.Message) {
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
		return s.api.record(ctx, kind, reason, message)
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

func conditionFor(problems []pool.Problem, summary string, before condition, now time.Time) condition {
	const shown = 4
	c := condition{
		Type: conditionType, Status: "True", Reason: "RDMAIsHealthy", Message: summary,
		LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
	}
	if len(problems) > 0 {
		messages := make([]string, len(problems))
		for i, p := range problems {
			messages[i] = p.Message
		}
		c.Status = "False"
		c.Reason = problems[0].Cause.Meaning().Reason
		c.Message = wording.Join(messages, "; ", shown)
	}
	if c.Status == before.Status {
		c.LastTransitionTime = before.LastTransitionTime
	}
	return c
}
