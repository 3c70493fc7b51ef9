package node

import (
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// historyTime is how long a problem that has ended can still be told to a pod.
const historyTime = time.Hour

// An episode is one time in which a pod had a problem.
type episode struct {
	pool.Problem
	began time.Time
	// ended is when the problem ended, or when the pod did. It is zero while the problem lasts.
	ended time.Time
}

func (e episode) lasts() bool { return e.ended.IsZero() }

// A history has the last episode of each problem of one pod.
type history struct {
	episodes []episode
	// isRunning tells that the pod still holds a grant.
	isRunning bool
}

// histories has an entry for each pod that has a problem, or has had one lately. Nothing in it changes afterwards.
type histories map[holders.Pod]history

// A podWatcher notes which pods have which problems. It writes no Event, so it also
// sees a short problem while the Events of an earlier one are still waiting.
type podWatcher struct {
	// histories is for the writer of the pods' Events.
	histories wake.Latest[histories]
	// running is the last answer of kubelet during the present problems. It stands while kubelet is away.
	running holders.List
	// unmatched has the start of a problem for which kubelet has given no answer yet, and then the end of that problem.
	unmatched []sample
}

// A sample is the health of the node at one time.
type sample struct {
	health report.Health
	at     time.Time
}

// run follows the health of the node and its holders, until ctx ends.
func (w *podWatcher) run(ctx context.Context, source Source) {
	var known histories
	for {
		health, changed := source.Health()
		if health == nil { // another instance tells the pods
			known, w.running, w.unmatched = nil, holders.List{}, nil
		} else {
			known = w.observe(known, sample{health: *health, at: time.Now()}, source)
		}
		w.histories.Set(known)
		if !await(ctx, changed, wake.Until(sampleInterval)) {
			return
		}
	}
}

// observe returns the histories after one more sample. On a sound node it does not ask kubelet.
func (w *podWatcher) observe(known histories, now sample, source Source) histories {
	if !now.health.MayConcernPods() && !known.hasLasting() && len(w.unmatched) == 0 {
		w.running = holders.List{}
		return known.withoutOld(now.at)
	}
	running, err := source.Holders()
	if err != nil {
		w.noteUnmatched(now)
		return known.after(now, w.running)
	}
	for _, earlier := range w.unmatched {
		known = known.after(earlier, running)
	}
	w.running, w.unmatched = running, nil
	return known.after(now, running)
}

// noteUnmatched keeps a sample that begins or ends a problem, if it is not known which pods have that problem.
func (w *podWatcher) noteUnmatched(now sample) {
	hasProblem := len(now.health.Adapters) > 0
	isStart := len(w.unmatched) == 0 && hasProblem && len(w.running.Holders) == 0
	isEnd := len(w.unmatched) == 1 && !hasProblem
	if isStart || isEnd {
		w.unmatched = append(w.unmatched, now)
	}
}

func (all histories) hasLasting() bool {
	for _, h := range all {
		if slices.ContainsFunc(h.episodes, episode.lasts) {
			return true
		}
	}
	return false
}

// withoutOld drops the episodes that ended long ago. Call it only when every episode has ended.
func (all histories) withoutOld(now time.Time) histories {
	next := histories{}
	for pod, h := range all {
		h.episodes = episodesAfter(h.episodes, nil, now)
		if len(h.episodes) > 0 {
			next[pod] = h
		}
	}
	return next
}

// after returns the histories once these pods are running, with the health of a sample.
func (all histories) after(now sample, running holders.List) histories {
	problems := map[holders.Pod][]pool.Problem{}
	for _, h := range running.Holders {
		problems[h.Pod] = slices.Concat(problems[h.Pod], now.health.ProblemsOf(h.Container, h.Record), now.health.ByHolder[h.ID()])
	}
	next := histories{}
	keep := func(pod holders.Pod, isRunning bool) {
		if episodes := episodesAfter(all[pod].episodes, problems[pod], now.at); len(episodes) > 0 {
			next[pod] = history{episodes: episodes, isRunning: isRunning}
		}
	}
	// A pod that has ended stays, since the problem may be what ended it.
	for pod := range all {
		keep(pod, false)
	}
	for pod := range problems {
		keep(pod, true)
	}
	return next
}

// episodesAfter returns a pod's episodes once it has exactly these problems. The episodes that last come first.
func episodesAfter(before []episode, problems []pool.Problem, now time.Time) []episode {
	indexIn := func(episodes []episode, p pool.Problem) int {
		return slices.IndexFunc(episodes, func(e episode) bool { return isSameProblem(e.Problem, p) && e.Fact == p.Fact })
	}
	var next []episode
	for _, p := range problems {
		if indexIn(next, p) >= 0 {
			continue // another container of the pod has the same adapter
		}
		e := episode{Problem: p, began: now}
		if i := indexIn(before, p); i >= 0 && before[i].lasts() {
			e.began = before[i].began
		}
		next = append(next, e)
	}

	for _, e := range before {
		isReplaced := slices.ContainsFunc(problems, func(p pool.Problem) bool { return isSameProblem(p, e.Problem) })
		if e.lasts() {
			e.ended = now
		}
		if !isReplaced && now.Sub(e.ended) < historyTime {
			next = append(next, e)
		}
	}
	return next
}
