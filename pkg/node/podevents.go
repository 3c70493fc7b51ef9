package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

const (
	// Each pod's Events have a limit, and so have the Events of all pods together. A pod that has to wait is told later.
	podBurst, podInterval   = 3, 2 * time.Minute
	nodeBurst, nodeInterval = 12, 5 * time.Second
	// repeatInterval is when a problem that lasts is told again. The API server keeps an Event for an hour.
	repeatInterval = 45 * time.Minute
	// namespacePause is how long a namespace is left alone after it has refused an Event.
	namespacePause = time.Minute
)

// A podEventWriter tells the owners of pods about their adapters. One Event covers all adapters of a pod.
type podEventWriter struct {
	api     *Client
	retry   *Retry
	limiter *rate.Limiter
	told    map[holders.Pod]*told
	// refusals holds the namespaces that have refused their last Event, as one does while it is being deleted.
	refusals map[string]*refusal
	log      *slog.Logger
}

// A refusal is the state of one namespace that takes no Events.
type refusal struct {
	pausedUntil time.Time
	retry       *Retry
}

// told is what one pod has heard.
type told struct {
	// episodes are those that the pod had at its last Event. at is the time of that Event.
	episodes []episode
	at       time.Time
	// openReason is the reason of a warning whose end the pod has not heard of yet, or empty.
	openReason string
	// triedAt is when the last Event was sent, with or without success.
	triedAt time.Time
	limiter *rate.Limiter
}

func newPodEventWriter(api *Client, log *slog.Logger) *podEventWriter {
	return &podEventWriter{
		api:      api,
		retry:    NewRetry(log, "Events on pods", "cannot record an Event on a pod"),
		limiter:  rate.NewLimiter(rate.Every(nodeInterval), nodeBurst),
		told:     map[holders.Pod]*told{},
		refusals: map[string]*refusal{},
		log:      log,
	}
}

// run sends one Event at a time, each for the newest histories, until ctx ends.
func (w *podEventWriter) run(ctx context.Context, latest *wake.Latest[histories]) {
	for ctx.Err() == nil {
		all, changed := latest.Get()
		w.trackOnly(all)
		pod, m, isDue := w.next(all, time.Now())
		if !isDue || w.limiter.Tokens() < 1 {
			await(ctx, changed, wake.Until(sampleInterval))
			continue
		}
		if err := w.tell(ctx, pod, all[pod], m); err != nil {
			w.retry.FailedUnlessStopped(ctx, err)
			wake.Sleep(ctx, w.retry.Pause())
		}
	}
}

// trackOnly gives each of these pods an entry in told. It forgets all other pods, and the namespaces that have none of these.
func (w *podEventWriter) trackOnly(all histories) {
	namespaces := map[string]bool{}
	for pod := range all {
		namespaces[pod.Namespace] = true
		if w.told[pod] == nil {
			w.told[pod] = &told{limiter: rate.NewLimiter(rate.Every(podInterval), podBurst)}
		}
	}
	maps.DeleteFunc(w.told, func(pod holders.Pod, _ *told) bool { return len(all[pod].episodes) == 0 })
	maps.DeleteFunc(w.refusals, func(namespace string, _ *refusal) bool { return !namespaces[namespace] })
}

// next returns the Event that has waited longest. So each pod gets its turn, also while others keep failing.
func (w *podEventWriter) next(all histories, now time.Time) (pod holders.Pod, m message, isDue bool) {
	byTurn := func(a, b holders.Pod) int {
		return cmp.Or(w.told[a].triedAt.Compare(w.told[b].triedAt), cmp.Compare(a.Name, b.Name))
	}
	for _, pod := range slices.SortedFunc(maps.Keys(all), byTurn) {
		refused := w.refusals[pod.Namespace]
		isPaused := refused != nil && now.Before(refused.pausedUntil)
		if isPaused || w.told[pod].limiter.Tokens() < 1 {
			continue
		}
		if m, isDue := w.told[pod].news(all[pod], now); isDue {
			return pod, m, true
		}
	}
	return holders.Pod{}, message{}, false
}

// tell sends one Event. It returns an error only for a failure that the next pod would have too.
func (w *podEventWriter) tell(ctx context.Context, pod holders.Pod, h history, m message) error {
	t := w.told[pod]
	t.triedAt = time.Now()
	err := w.api.record(ctx, pod, m)
	isRefusedByNamespace := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	if err != nil && !isRefusedByNamespace {
		return err
	}
	w.limiter.Allow()
	if isRefusedByNamespace {
		w.pause(pod.Namespace, err)
		return nil
	}

	w.retry.Succeeded()
	if refused := w.refusals[pod.Namespace]; refused != nil {
		refused.retry.Succeeded()
		delete(w.refusals, pod.Namespace)
	}
	t.limiter.Allow()
	t.episodes, t.at = h.episodes, time.Now()
	if m.eventType == normal {
		t.openReason = ""
	} else if h.episodes[0].lasts() {
		t.openReason = m.reason
	}
	return nil
}

// pause leaves a namespace alone for a while, and logs its first refusal.
func (w *podEventWriter) pause(namespace string, err error) {
	if w.refusals[namespace] == nil {
		log := w.log.With("namespace", namespace)
		w.refusals[namespace] = &refusal{retry: NewRetry(log, "Events in a namespace", "a namespace refuses Events on its pods")}
	}
	w.refusals[namespace].retry.Failed(err)
	w.refusals[namespace].pausedUntil = time.Now().Add(namespacePause)
}

// news returns the Event that a pod should get now, and reports false if it has heard everything.
func (t *told) news(h history, now time.Time) (message, bool) {
	lasting := lastingOf(h.episodes)
	missed := slices.DeleteFunc(slices.Clone(h.episodes), func(e episode) bool { return e.lasts() || t.hasHeardOf(e) })

	hasNewFacts := !slices.EqualFunc(lasting, lastingOf(t.episodes), func(a, b episode) bool { return a.Fact == b.Fact })
	isRepeatDue := now.Sub(t.at) >= repeatInterval
	mustTellLasting := len(lasting) > 0 && (hasNewFacts || isRepeatDue)
	if len(missed) > 0 || mustTellLasting {
		return warningOf(append(lasting, missed...)), true
	}
	if len(lasting) == 0 && h.isRunning && t.openReason != "" {
		return message{eventType: normal, reason: t.openReason + "Resolved", text: "The node no longer reports a problem with the pod's RDMA adapters."}, true
	}
	return message{}, false
}

func (t *told) hasHeardOf(e episode) bool {
	return slices.ContainsFunc(t.episodes, func(heard episode) bool {
		return isSameProblem(heard.Problem, e.Problem) && heard.began.Equal(e.began)
	})
}

func lastingOf(episodes []episode) []episode {
	return slices.DeleteFunc(slices.Clone(episodes), func(e episode) bool { return !e.lasts() })
}

// warningOf describes some episodes, of which the lasting ones come first.
// It leaves out each problem's fix, which only the node's operator can apply.
func warningOf(episodes []episode) message {
	const shown = 4
	facts := make([]string, len(episodes))
	for i, e := range episodes {
		facts[i] = wording.Valid(e.Fact)
		if !e.lasts() {
			facts[i] = fmt.Sprintf("from %s to %s UTC: %s", e.began.UTC().Format(time.TimeOnly), e.ended.UTC().Format(time.TimeOnly), facts[i])
		}
	}
	blame := report.FaultLasts
	if !episodes[0].lasts() {
		blame = report.FaultHasEnded
	}
	return message{eventType: warning, reason: episodes[0].Cause.Meaning().Reason, text: wording.Join(facts, "; ", shown) + ". " + blame}
}
