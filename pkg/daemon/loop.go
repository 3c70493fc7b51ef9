package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

func (d *daemon) loop(ctx context.Context) {
	var hungUp wake.Signal // a hangup waits for the first snapshot, which tells what is lost
	var deadline <-chan time.Time
	for {
		view, surveyed := d.kubelet.View()
		if d.snapshot != nil && (d.peers(wanted(d.snapshot)) != d.lastPeers || !view.StartedAt.Equal(d.state.KubeletStart)) {
			d.stale.Notify()
		}
		select {
		case <-ctx.Done():
			return
		case <-d.pings:
			continue
		case <-surveyed:
			continue
		case <-d.stale:
		case <-deadline:
		case <-hungUp:
			d.state.Memory = d.state.Memory.Accepting(d.host)
			d.watcher.Rescan()
			for _, f := range d.frontEnds {
				f.Restart()
			}
		}
		if scan, _ := d.scans.Get(); scan != nil {
			deadline, hungUp = d.refresh(ctx, scan), d.hungUp
		}
	}
}

// refresh builds a snapshot from the newest inputs, and hands it on. Its result fires when the next is due.
func (d *daemon) refresh(ctx context.Context, scan *inventory.Result) <-chan time.Time {
	s := &status{State: report.State{ScanError: scan.Err}, scanTime: scan.Took}
	in := d.input(ctx, scan, &s.State)
	prev := d.snapshot
	d.decide(in, s)
	d.snapshot, d.state.Memory = s.Snapshot, s.Snapshot.Memory

	// The state is saved before anyone can see the snapshot, so that explain never lags behind.
	if s.role == active && in.ScanError == nil && (d.state.Embedded || s.Config.Fallback().Config != nil) {
		s.SaveError = d.store.write(d.state, in.Config.Resources())
	}
	d.journal.Set(append(s.Entries(prev), s.role.entry(s.blockers))...)
	d.published.Set(s)

	offered, raised := s.Snapshot, s.Snapshot
	if s.role == standby {
		offered = nil
	}
	if s.role != active || !in.Config.SetLinksUp {
		raised = nil
	}
	for _, f := range d.frontEnds {
		f.Offer(offered, s.role == active)
	}
	d.linksToRaise.Set(raised)
	d.watcher.SetPlan(planFor(s.Snapshot, in.Config))
	return d.nextDeadline(s)
}

// input keeps the last good answer of each source that fails, and notes the failure in s.
func (d *daemon) input(ctx context.Context, scan *inventory.Result, s *report.State) pool.Input {
	s.Config, _ = d.configs.Get()
	inForce, c := s.Config.InForce, s.Config.Served()
	d.state.Config, d.state.Embedded, d.state.Unwritten = inForce.Data, inForce.Name == config.Embedded, nil
	d.state.APIs = map[config.API]string{}
	for _, f := range d.frontEnds {
		problem := f.Problem()
		if d.state.APIs[f.API()] = ""; problem.Cause == pool.NoDRA {
			d.state.APIs[f.API()] = problem.Message
		} else if problem.Cause != "" && c.Uses(f.API()) {
			s.FrontEnds = append(s.FrontEnds, problem)
		}
	}
	if scan.Err == nil {
		d.host, d.scanned, d.state.Keys = scan.Host, true, scan.Host.Keys
	}
	s.CheckpointError = d.readHoldings(c)
	in := d.state.Input(c, d.host, d.followLabels(ctx, c.UsesLabels()), d.holdings)
	in.BootTime, in.HasPeer = d.BootTime, d.peers(c.Resources()).Other
	if !d.scanned {
		in.ScanError = scan.Err
	}
	return in
}

// readHoldings reads kubelet's checkpoint for NUMA hints, and once for each start of kubelet.
// Slots that pods get later are not spared, so a dead pool does not go on taking pods.
func (d *daemon) readHoldings(c *config.Config) error {
	view, _ := d.kubelet.View()
	isNew, isRecent := !view.StartedAt.Equal(d.state.KubeletStart), time.Since(view.StartedAt) < pool.ReadmissionTime
	var err error
	if isNew && isRecent || slices.ContainsFunc(c.Pools, func(p config.Pool) bool { return p.NUMAHints }) {
		var holdings []kubelet.Holding
		if holdings, err = d.kubelet.Holdings(); err == nil {
			d.holdings = holdings
		}
	}
	if d.state.KubeletStart = view.StartedAt; !isRecent {
		d.state.Readmitted = nil
	} else if isNew {
		d.state.Readmitted = kubelet.Held(d.holdings)
	}
	return err
}

// decide builds the snapshot and finds the role. They depend on each other: a spec that
// cannot be written blocks a take-over, and only an active instance may write one.
func (d *daemon) decide(in pool.Input, s *status) {
	now := time.Now()
	draft := pool.Build(d.snapshot, in, now)
	fitWith := func(unwritten map[string]string) bool {
		s.Snapshot, in.Unwritten, d.state.Unwritten = draft, unwritten, unwritten
		if len(unwritten) > 0 {
			s.Snapshot, s.CDIError = pool.Build(d.snapshot, in, now), nil // each pool says so itself
		}
		if !d.everFit {
			s.blockers = s.Blockers()
		}
		return len(s.blockers) == 0
	}
	d.lastPeers = d.peers(wanted(draft))
	fit := fitWith(nil)
	if in.ScanError == nil { // without a scan, a predecessor's specs are better than none
		if roleOf(d.everFit, d.lastPeers) != active {
			unwritten, _ := d.syncSpecs(draft, false)
			fit = fitWith(unwritten)
		}
		if roleOf(fit, d.lastPeers) == active {
			var unwritten map[string]string
			unwritten, s.CDIError = d.syncSpecs(draft, true)
			fit = fitWith(unwritten)
		}
	}
	d.everFit, s.role = fit, roleOf(fit, d.lastPeers)
}

// nextDeadline fires when the same inputs would give another snapshot or
// another line in the log, or when a write that has failed should be tried again.
func (d *daemon) nextDeadline(s *status) <-chan time.Time {
	times := []time.Time{s.Snapshot.Expires, d.journal.Due()}
	if len(d.state.Unwritten) > 0 || s.CDIError != nil || s.SaveError != nil {
		times = append(times, time.Now().Add(wake.Until(wake.Tick)))
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) == 0 {
		return nil
	}
	return time.After(time.Until(slices.MinFunc(times, time.Time.Compare)))
}

// planFor polls only the ports that a pool has, and their rate and counter only where a rule needs it.
func planFor(snapshot *pool.Snapshot, c *config.Config) inventory.Plan {
	plan := inventory.Plan{Poll: map[string]inventory.Reads{}, RescanInterval: c.RescanInterval}
	for _, p := range snapshot.Pools {
		if p.FollowsRoutes() {
			plan.FollowRoutes, plan.RescanInterval = true, time.Second // a new route is no event for the watcher
		}
		rule := cmp.Or(p.Config.Health, &config.Health{})
		for _, m := range p.Members {
			other := plan.Poll[m.Device.Key]
			plan.Poll[m.Device.Key] = inventory.Reads{Rate: other.Rate || rule.MinRateGbps > 0, Downs: other.Downs || rule.LimitsFlaps}
		}
	}
	return plan
}
