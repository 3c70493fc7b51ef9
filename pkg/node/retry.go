package node

import (
	"context"
	"log/slog"
	"math"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
)

// The pause between retries doubles from the first of these to the second.
const (
	minPause = 200 * time.Millisecond
	maxPause = 10 * time.Second
)

// Jitter returns a time between half of d and d, so that the nodes of a cluster do not all ask together.
func Jitter(d time.Duration) time.Duration { return wait.Jitter(d/2, 1) }

// newBackoff gives each pause the same jitter as [Jitter].
func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: minPause / 2, Cap: maxPause / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt}
}

// A Retry paces and logs the failures of one task that needs the API server. It is not safe for concurrent use.
type Retry struct {
	subject, consequence string
	journal              *journal.Journal
	backoff              wait.Backoff
}

// NewRetry takes the name of the task, and the line to log when it fails.
func NewRetry(log *slog.Logger, subject, consequence string) *Retry {
	return &Retry{subject: subject, consequence: consequence + "; will keep trying", journal: journal.New(log), backoff: newBackoff()}
}

// Failed logs a failure once for each kind of answer, since the text of a network error differs each time.
func (r *Retry) Failed(err error) {
	e := journal.Failure(slog.LevelError, r.subject, r.consequence, err)
	e.Fact = "failing: " + string(apierrors.ReasonForError(err))
	r.journal.Set(e)
}

// FailedUnlessStopped is [Retry.Failed], but logs nothing if the request has failed because ctx has ended.
func (r *Retry) FailedUnlessStopped(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.Failed(err)
	}
}

// Pause returns how long to wait before the next try.
func (r *Retry) Pause() time.Duration { return r.backoff.Step() }

// Succeeded logs the end of a failure, and makes the next pause short again.
func (r *Retry) Succeeded() {
	r.logRecovery()
	r.shortenPause()
}

func (r *Retry) logRecovery()  { r.journal.Set() }
func (r *Retry) shortenPause() { r.backoff = newBackoff() }
