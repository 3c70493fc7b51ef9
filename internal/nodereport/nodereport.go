// Package nodereport keeps the Node condition RDMAHealthy, and records an Event
// for each change. It runs apart from the loop, so the API server cannot affect serving.
package nodereport

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/kubeapi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/report"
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

// A Reporter reports on one node.
type Reporter struct {
	NodeName, Kubeconfig string
	Log                  *slog.Logger
	// Health returns the node's health, and a channel that is closed when that may
	// have changed. The health is nil while this instance must not report.
	Health func() (*report.Health, <-chan struct{})
}

type session struct {
	api     api
	limiter *rate.Limiter
	// onNode is the condition as it was last read or written.
	onNode    condition
	recheckAt time.Time
	recheck   time.Duration
	// recorded holds the problems that have had their Event. It is nil before the first update.
	recorded map[report.Problem]bool
	// seenAt tells since when each transient problem has lasted.
	seenAt map[report.Problem]time.Time
	// pending tells that one of them does not count yet.
	pending bool
}

// Run reports until ctx ends.
func (r Reporter) Run(ctx context.Context) {
	s := session{api: api{nodeName: r.NodeName, kubeconfig: r.Kubeconfig}, limiter: rate.NewLimiter(rate.Every(updateInterval), burst)}
	defer s.api.close()
	failures := journal.New(r.Log)
	var backoff kubeapi.Backoff
	for {
		health, changed := r.Health()
		wait := dirwatch.Until(sampleInterval)
		if health == nil {
			s.recheckAt = time.Time{}
		} else if err := s.update(ctx, *health); ctx.Err() != nil {
			return
		} else if err != nil {
			failures.Set(kubeapi.Failure("reports to the Node", "cannot report to the Node; will keep trying", err))
			wait, changed = backoff.Next(), nil
		} else {
			failures.Set()
			backoff = kubeapi.Backoff{}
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

// update writes only what differs.
func (s *session) update(ctx context.Context, health report.Health) (err error) {
	now := time.Now()
	if now.After(s.recheckAt) {
		if s.onNode, err = s.api.readCondition(ctx); err != nil {
			return err
		}
		s.recheck = min(max(2*s.recheck, minRecheck), maxRecheck)
		s.recheckAt = now.Add(kubeapi.Jitter(s.recheck))
	}
	problems := s.lasting(health.Problems, now)
	if s.pending && len(problems) == 0 {
		return nil // it is too early to call the node healthy
	}
	if s.recorded == nil { // a predecessor has recorded what the condition names
		s.recorded = map[report.Problem]bool{}
		for _, p := range problems {
			if strings.Contains(s.onNode.Message, p.Message) {
				s.recorded[p] = true
			}
		}
	}
	wanted := conditionFor(problems, health.Summary, s.onNode, now)
	isWritten := wanted.Status == s.onNode.Status && wanted.Reason == s.onNode.Reason && wanted.Message == s.onNode.Message
	isRecorded := len(problems) == len(s.recorded) && !slices.ContainsFunc(problems, func(p report.Problem) bool { return !s.recorded[p] })
	if isWritten && isRecorded || s.limiter.Tokens() < 1 {
		return nil
	}
	if !isWritten {
		if err := s.api.writeCondition(ctx, wanted); err != nil {
			return err
		}
		s.onNode = wanted
	}
	s.limiter.Allow() // only now, so that an outage does not use the burst up
	return s.recordEvents(ctx, problems)
}

// lasting drops the transient problems that have only just begun. One that the
// condition names already has not: it began before a restart.
func (s *session) lasting(problems []report.Problem, now time.Time) []report.Problem {
	before := s.seenAt
	s.seenAt = map[report.Problem]time.Time{}
	s.pending = false
	var lasting []report.Problem
	for _, p := range problems {
		s.seenAt[p] = now
		if since, ok := before[p]; ok {
			s.seenAt[p] = since
		}
		if !p.Transient || now.Sub(s.seenAt[p]) >= transientTime || strings.Contains(s.onNode.Message, p.Message) {
			lasting = append(lasting, p)
		} else {
			s.pending = true
		}
	}
	return lasting
}

func (s *session) recordEvents(ctx context.Context, problems []report.Problem) error {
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
			if err := record("Warning", p.Reason, p.Message); err != nil {
				return err
			}
			s.recorded[p] = true
		}
	}
	for p := range ended {
		if !slices.ContainsFunc(problems, p.Continues) {
			if err := record("Normal", p.Reason+"Resolved", "No longer true: "+p.Message); err != nil {
				return err
			}
		}
		delete(s.recorded, p)
	}
	return nil
}

func conditionFor(problems []report.Problem, summary string, before condition, now time.Time) condition {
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
		c.Reason = problems[0].Reason
		c.Message = brief.Join(messages, "; ", shown)
	}
	if c.Status == before.Status {
		c.LastTransitionTime = before.LastTransitionTime
	}
	return c
}
