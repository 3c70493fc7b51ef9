package node

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Each pod's Events have a limit, and so have those of all pods together. What has to wait is told later, as it is then.
const (
	podBurst, podInterval   = 3, 2 * time.Minute
	nodeBurst, nodeInterval = 12, 5 * time.Second
	// repeatInterval is below the hour for which the API server keeps an Event.
	repeatInterval = 45 * time.Minute
)

// A messenger tells the owners of pods about their adapters. One Event covers all adapters of a pod.
type messenger struct {
	api     *Client
	retry   *Retry
	limiter *rate.Limiter
	told    map[report.Pod]*news
}

// news is what a pod was last told. Its message is empty after a recovery.
type news struct {
	reason, message string
	at              time.Time
	limiter         *rate.Limiter
}

func newMessenger(api *Client, log *slog.Logger) *messenger {
	return &messenger{
		api: api, retry: NewRetry(log, "Events on pods", "cannot record an Event on a pod"),
		limiter: rate.NewLimiter(rate.Every(nodeInterval), nodeBurst), told: map[report.Pod]*news{},
	}
}

func (m *messenger) update(ctx context.Context, health report.Health, holders func() ([]report.Holder, bool)) {
	maps.DeleteFunc(m.told, func(_ report.Pod, n *news) bool { return n.message == "" && n.limiter.Tokens() >= podBurst })
	if len(health.Adapters) == 0 && !health.ShortGrants && len(m.told) == 0 {
		return
	}
	all, known := holders()
	if !known {
		return
	}
	problems := map[report.Pod][]pool.Problem{}
	for _, h := range all {
		fresh := slices.DeleteFunc(health.ProblemsOf(h), func(p pool.Problem) bool { return slices.Contains(problems[h.Pod], p) })
		if problems[h.Pod] = append(problems[h.Pod], fresh...); m.told[h.Pod] == nil && len(fresh) > 0 {
			m.told[h.Pod] = &news{limiter: rate.NewLimiter(rate.Every(podInterval), podBurst)}
		}
	}
	maps.DeleteFunc(m.told, func(pod report.Pod, _ *news) bool { _, holds := problems[pod]; return !holds })
	for _, pod := range slices.SortedFunc(maps.Keys(m.told), func(a, b report.Pod) int { return m.told[a].at.Compare(m.told[b].at) }) {
		// A namespace that is being deleted takes no Event, which must not keep the others from theirs.
		if err := m.tell(ctx, pod, problems[pod]); err != nil && ctx.Err() == nil {
			if m.retry.Failed(err); !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
				return
			}
		}
	}
}

func (m *messenger) tell(ctx context.Context, pod report.Pod, problems []pool.Problem) error {
	last, next := m.told[pod], describe(problems)
	isCurrent := next.message == last.message && (next.message == "" || time.Since(last.at) < repeatInterval)
	if isCurrent || last.limiter.Tokens() < 1 || !m.limiter.Allow() {
		return nil
	}
	last.limiter.Allow()
	kind, reason, message := "Warning", next.reason, next.message
	if next.message == "" {
		kind, reason, message = "Normal", last.reason+"Resolved", "The pod's RDMA adapters no longer have a problem."
	}
	if err := m.api.record(ctx, pod, kind, reason, message); err != nil {
		return err
	}
	m.retry.Succeeded()
	last.reason, last.message, last.at = next.reason, next.message, time.Now()
	return nil
}

// describe leaves out each problem's fix, which only the node's operator can apply.
func describe(problems []pool.Problem) (n news) {
	const shown = 4
	var facts []string
	for _, p := range problems {
		fact := p.Message
		if fix := strings.LastIndex(fact, ": "); fix >= 0 {
			fact = fact[:fix]
		}
		facts = append(facts, fact)
	}
	if len(problems) > 0 {
		n.reason, n.message = problems[0].Cause.Meaning().Reason, wording.Join(facts, "; ", shown)+". This is a fault of the node."
	}
	return n
}
