package node

import (
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

const (
	// A transient problem is normal for a moment. It is young, and does not count, until it has lasted for transientTime.
	transientTime = 10 * time.Second
	// youngInterval is how often a young problem is looked at again.
	youngInterval = time.Second
)

// problemTimes tells since when each present problem has lasted.
type problemTimes map[pool.Problem]time.Time

// after returns the times once exactly these problems are present.
func (t problemTimes) after(problems []pool.Problem, now time.Time) problemTimes {
	next := problemTimes{}
	for _, p := range problems {
		next[p] = now
		if since, wasPresent := t[p]; wasPresent {
			next[p] = since
		}
	}
	return next
}

func (t problemTimes) isYoung(p pool.Problem, now time.Time) bool {
	return p.Cause.Meaning().Transient && now.Sub(t[p]) < transientTime
}

func (t problemTimes) isAnyYoung(now time.Time) bool {
	for p := range t {
		if t.isYoung(p, now) {
			return true
		}
	}
	return false
}
