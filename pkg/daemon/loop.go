package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/dirwatch"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/edit"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/saved"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func (d *daemon) loop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.pings:
		case <-d.stale:
			d.refresh(ctx)
		case <-d.nextDeadline():
			d.refresh(ctx)
		case <-d.hungUp:
			d.forgetLost()
			d.refresh(ctx)
			d.watcher.Rescan()
			for _, f := range d.frontEnds {
				f.Restart()
			}
		}
	}
}

// refresh builds a snapshot from the newest inputs, and hands it on.
func (d *daemon) refresh(ctx context.Context) {
	scan, _ := d.scans.Get()
	if scan == nil {
		return
	}
	state := report.State{ScanError: scan.Err}
	state.Config, _ = d.configs.Get()
	in := d.input(ctx, scan, &state)

	prev, now := d.snapshot, time.Now()
	state.Snapshot = pool.Build(prev, in, now)
	if d.specs != nil && in.ScanError == nil { // without a scan, a predecessor's specs are better than none
		if in.Unwritten, state.CDIError = d.specs.Sync(state.Snapshot); len(in.Unwritten) > 0 {
			state.Snapshot = pool.Build(prev, in, now)
			state.CDIError = nil // each pool says so itself
		}
	}
	d.snapshot = state.Snapshot
	d.memory = nil
	d.prepared = d.prepared || in.ScanError == nil && len(d.snapshot.Waiting) == 0 && !slices.ContainsFunc(d.snapshot.Pools, (*pool.Pool).Unprepared)

	// The state is saved before anyone can see the snapshot, so that explain never lags behind.
	standby := !d.prepared && d.hasPeer(in.Config)
	if d.store != nil && in.ScanError == nil && !standby {
		state.SaveError = d.save(state.Config.InForce, in)
	}
	d.journal.Set(state.Entries(prev)...)
	d.publish(state, scan.Took, standby)
	for _, f := range d.frontEnds {
		f.Offer(d.snapshot)
	}
	d.watcher.SetPlan(planFor(d.snapshot, in.Config))
	if in.Config.SetLinksUp {
		d.linksToRaise.Set(d.snapshot)
	} else {
		d.linksToRaise.Set(nil)
	}
}

// input keeps the last good answer of each source that fails, and notes the failure in state.
func (d *daemon) input(ctx context.Context, scan *rdma.Result, state *report.State) pool.Input {
	in := pool.Input{Config: state.Config.InForce.Config, Memory: d.memory, SlotsNeedNoCDI: !d.UseCDI, Refusals: map[config.API]string{}}
	for _, f := range d.frontEnds {
		in.APIs = append(in.APIs, f.API())
		in.Refusals[f.API()] = f.Refusal()
	}
	in.Labels = d.followLabels(ctx, in.Config.UsesLabels())

	if scan.Err == nil {
		d.host = &scan.Host
	}
	if d.host == nil {
		in.ScanError = scan.Err
	} else {
		in.Host = *d.host
	}

	if slices.ContainsFunc(in.Config.Pools, func(p config.Pool) bool { return p.NUMAHints }) {
		held, err := d.kubelet.Held()
		if state.CheckpointError = err; err == nil {
			d.held = held
		}
		in.Held = d.held
	}
	return in
}

// hasPeer reports whether another instance serves one of the config's pools.
func (d *daemon) hasPeer(c *config.Config) bool {
	return slices.ContainsFunc(c.Pools, func(p config.Pool) bool { return d.kubelet.PeerServes(p.Resource()) })
}

func (d *daemon) save(inForce edit.Version, in pool.Input) error {
	state := saved.State{
		Config: inForce.Data, Embedded: inForce.Name == config.Embedded,
		Keys: d.snapshot.Host.Keys, Memory: d.snapshot.Memory, Unwritten: map[string]string{}, UseCDI: d.UseCDI, Refusals: in.Refusals,
	}
	for resource, err := range in.Unwritten {
		state.Unwritten[resource] = err.Error()
	}
	return d.store.Write(state)
}

func (d *daemon) forgetLost() {
	if d.snapshot != nil {
		memory := d.snapshot.Memory.WithoutLost()
		d.memory = &memory
	}
}

// nextDeadline fires when the same inputs would give another snapshot, or another line in the log.
func (d *daemon) nextDeadline() <-chan time.Time {
	if d.snapshot == nil {
		return nil
	}
	times := []time.Time{d.snapshot.Expires, d.journal.Due()}
	if s, _ := d.published.Get(); s.silent { // the end of the other instance is no event
		times = append(times, time.Now().Add(dirwatch.Until(dirwatch.Tick)))
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) == 0 {
		return nil
	}
	return time.After(time.Until(slices.MinFunc(times, time.Time.Compare)))
}

// planFor polls only the ports that a pool has, and their rate only where a rule needs it.
func planFor(snapshot *pool.Snapshot, c *config.Config) rdma.Plan {
	plan := rdma.Plan{Poll: map[string]bool{}, RescanInterval: c.RescanInterval}
	for _, p := range snapshot.Pools {
		needsRate := p.Config.Health != nil && p.Config.Health.MinRateGbps > 0
		for _, m := range p.Members {
			plan.Poll[m.Device.Key] = plan.Poll[m.Device.Key] || needsRate
		}
	}
	return plan
}
