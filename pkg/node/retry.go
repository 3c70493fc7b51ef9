package node

import (
	"log/slog"
	"math/rand/v2"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
)

// The pause between retries doubles from the first of these to the second.
const (
	minPause = 200 * time.Millisecond
	maxPause = 10 * time.Second
)

// Jitter returns a time between half of d and d, so that the nodes of a cluster do not all ask together.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }

// A Retry paces and logs the failures of one task that needs the API server. It is not safe for concurrent use.
type Retry struct {
	subject, consequence string
	journal              *journal.Journal
	limit                time.Duration
}

// NewRetry takes the name of the task, and the line to log when it fails.
func NewRetry(log *slog.Logger, subject, consequence string) *Retry {
	return &Retry{subject: subject, consequence: consequence + "; will keep trying", journal: journal.New(log)}
}

// Failed logs a failure once for each kind of answer, since the text of a network error differs each time.
func (r *Retry) Failed(err error) {
	e := journal.Failure(slog.LevelError, r.subject, r.consequence, err)
	e.Fact = "failing: " + string(apierrors.ReasonForError(err))
	r.journal.Set(e)
}

// Pause returns how long to wait before the next try.
func (r *Retry) Pause() time.Duration {
	r.limit = min(max(2*r.limit, minPause), maxPause)
	return Jitter(r.limit)
}

// Succeeded logs the end of a failure, and makes the next pause short again.
func (r *Retry) Succeeded() {
	r.journal.Set()
	r.limit = 0
}
