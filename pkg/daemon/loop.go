package daemon

import (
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

// A loopState is what one refresh hands on to the next.
type loopState struct {
	// snapshot is nil before the first refresh.
	snapshot *pool.Snapshot
	// memory is what the next Build remembers. It comes from the saved state, and then from each snapshot.
	// SIGHUP takes all losses out of it, and adds the faults that are accepted.
	memory pool.Memory
	// host and holders are the last good answers of their sources.
	host    knownHost
	holders knownHolders
	// peers are the other instances that the refresh has seen.
	peers kubelet.Peers
	// everFit tells that this instance has had no blocking problem at some time. See [roleOf].
	everFit bool
	// due is when the next refresh is needed even if no input changes, or zero.
	due time.Time
}

// loop refreshes the snapshot whenever an input may have changed, until ctx ends.
func (d *daemon) loop(ctx context.Context, last loopState) {
	for {
		view, viewUpdated := d.kubelet.View()
		if d.hasKubeletChanged(last, view) {
			d.stale.Notify()
		}
		// SIGHUP accepts the node as it is, and only a snapshot knows how that is.
		// Before the first snapshot this channel is nil, so the signal waits.
		var sighups wake.Signal
		if last.snapshot != nil {
			sighups = d.sighups
		}

		select {
		case <-ctx.Done():
			return
		case <-d.pings:
			continue // the ping only proves that the loop is alive
		case <-viewUpdated:
			continue // the top of the loop checks whether kubelet has changed
		case <-d.stale: // an input has changed
		case <-timerAt(last.due): // a grace period or another wait has ended
		case <-sighups:
			d.Log.Info("got SIGHUP, so accepting the node as it is: the plugin forgets what the node has lost, and ignores the hardware faults that exist now")
			last.memory = last.memory.Accepting(last.host.Host, time.Now())
			d.reconnect()
		}

		scan, _ := d.scans.Get()
		configStatus, _ := d.configs.Get()
		if scan != nil && configStatus != nil {
			last = d.refresh(ctx, last, *scan, *configStatus)
		}
	}
}

// hasKubeletChanged reports whether kubelet has restarted, or another instance has come or gone, since the last refresh.
func (d *daemon) hasKubeletChanged(last loopState, view kubelet.View) bool {
	if last.snapshot == nil {
		return false
	}
	hasRestarted := !view.StartedAt.Equal(last.holders.kubeletStart)
	return hasRestarted || d.peers(wanted(last.snapshot)) != last.peers
}

// reconnect scans the host again, and registers with Kubernetes again.
func (d *daemon) reconnect() {
	d.watcher.Rescan()
	for _, f := range d.frontEnds {
		f.Restart()
	}
}

// refresh builds a snapshot from the newest inputs, and hands it to the outputs.
func (d *daemon) refresh(ctx context.Context, last loopState, scan inventory.Result, configStatus config.Status) loopState {
	inputs := d.gather(ctx, last, scan, configStatus)
	decided := d.decide(last, inputs)
	if decided.folder.NeedsProgram {
		d.installer.Request()
	}

	if decided.state.Snapshot.NeedsPodAddresses() != last.snapshot.NeedsPodAddresses() {
		d.stale.Notify() // the next refresh starts or stops their feed
	}

	// The state is saved before anyone can see the snapshot, so that explain never lags behind.
	state := decided.state
	state.SaveError = d.save(decided)

	logEntries := state.Entries(last.snapshot)
	logEntries = append(logEntries, decided.role.entry(decided.blocking))
	d.journal.Set(logEntries...)
	d.published.Set(&status{State: state, scanTime: scan.Took, scanRequest: scan.Request, role: decided.role, blocking: decided.blocking})
	d.placeExplainSocket(decided.role, configStatus.Served())
	d.offer(state.Snapshot, decided.role, configStatus.Served())

	return loopState{
		snapshot: state.Snapshot,
		memory:   state.Snapshot.Memory,
		host:     inputs.host,
		holders:  inputs.holders,
		peers:    decided.peers,
		everFit:  decided.hasBeenFit(),
		due:      earliest(state.Snapshot.Expires, d.journal.Due(), decided.folder.Recheck, retryTime(state, decided)),
	}
}

// save writes the state, if this instance may do so and has a state that is worth saving.
func (d *daemon) save(decided decision) error {
	configStatus := decided.state.Config
	hasGoodConfig := configStatus.InForce.Name == config.Embedded || configStatus.InForce.Usable()
	hasEverScanned := decided.input.ScanError == nil
	if decided.role != active || !hasGoodConfig || !hasEverScanned {
		return nil
	}
	state := stateOf(configStatus.InForce, decided.input, decided.state.Snapshot, d.judge.Unsupported)
	return d.saver.save(state, configStatus.Served().Resources())
}

// offer gives a snapshot to the front ends, and to the parts that act on the host.
func (d *daemon) offer(snapshot *pool.Snapshot, r role, c *config.Config) {
	offered := snapshot
	if r == standby {
		offered = nil
	}
	mayWrite := r == active
	for _, f := range d.frontEnds {
		f.Offer(offered, mayWrite)
	}

	if mayWrite && c.SetLinksUp {
		d.linksToRaise.Set(snapshot)
	} else {
		d.linksToRaise.Set(nil)
	}
	d.watcher.SetPlan(scanPlan(snapshot, c))
}

// placeExplainSocket has the active instance listen beside its saved state.
func (d *daemon) placeExplainSocket(r role, c *config.Config) {
	socket := ""
	if r == active {
		socket = d.saver.store.explainSocket(d.saver.store.folderFor(c.Resources()), d.Config.Path)
	}
	if present, _ := d.explainSocket.Get(); socket != present {
		d.explainSocket.Set(socket)
	}
}

// retryTime returns when a write that has failed should be tried again, or zero if none has failed.
func retryTime(state report.State, decided decision) time.Time {
	cdiHasFailed := len(decided.folder.Unwritten) > 0 || decided.folder.Err != nil
	if !cdiHasFailed && state.SaveError == nil {
		return time.Time{}
	}
	untilNextPoll := wake.Until(wake.Tick)
	return time.Now().Add(untilNextPoll)
}

// earliest returns the first of the times that are not zero, or zero.
func earliest(times ...time.Time) time.Time {
	times = slices.DeleteFunc(times, time.Time.IsZero)
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// timerAt returns a channel that fires at a time, or never if that time is zero.
func timerAt(t time.Time) <-chan time.Time {
	if t.IsZero() {
		return nil
	}
	return time.After(time.Until(t))
}
