package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A status is what the loop publishes for the reporters. Nothing in it changes afterwards.
type status struct {
	report.State
	scanTime time.Duration
	role     role
	// blockers tell what a new instance still needs. Once it has had all of it at
	// once, this stays empty: a bad edit must not make every node unready.
	blockers []pool.Problem
}

// current returns the newest state, with what Kubernetes does not have from this instance at this moment.
func (d *daemon) current(s *status) report.State {
	state := s.State
	state.FrontEnds = slices.Clone(state.FrontEnds)
	for _, f := range d.frontEnds {
		for _, lack := range f.Lacks(s.Snapshot) {
			state.FrontEnds = append(state.FrontEnds, pool.Problem{Cause: pool.NotServing, Subject: lack, Message: lack})
		}
	}
	return state
}

func (d *daemon) startReporters(ctx context.Context) {
	finder := metrics.NewFinder(d.HostRoot, d.kubelet.Paths, d.node, d.Log)
	endpoints := &metrics.Endpoints{
		Version: d.Version, State: d.metricsState, Ping: d.ping, Log: d.Log, Finder: finder,
	}
	for network, address := range map[string]string{"tcp": d.HTTPAddress, "unix": d.ProbeSocket} {
		if address != "" {
			d.tasks.Go(func() { endpoints.Serve(ctx, network, address) })
		}
	}
	if d.ReportToNode {
		d.tasks.Go(func() { d.node.Report(ctx, d.Log, reportSource{d, finder}) })
	}
}

func (d *daemon) metricsState() *metrics.State {
	s, _ := d.published.Get()
	if s == nil {
		return nil
	}
	state := &metrics.State{State: d.current(s), Servers: d.devicePlugin.Statuses(), ScanTime: s.scanTime}
	for _, p := range slices.Concat(state.Problems(), state.FrontEnds) {
		unready := slices.Contains(s.blockers, p) || p.Cause.Meaning().Reason == pool.NotServing.Meaning().Reason
		if unready && !slices.Contains(state.Unready, p.Message) {
			state.Unready = append(state.Unready, p.Message)
		}
	}
	return state
}

type reportSource struct {
	*daemon
	finder *metrics.Finder
}

func (r reportSource) Health() (*report.Health, <-chan struct{}) {
	s, changed := r.published.Get()
	if s == nil || s.role != active {
		return nil, changed
	}
	return new(r.current(s).Health()), changed
}

func (r reportSource) Holders() ([]report.Holder, bool) {
	s, _ := r.published.Get()
	holders, _, ok := r.finder.Holders(s.Snapshot)
	return holders, ok
}

func (r reportSource) Alone() bool {
	s, _ := r.published.Get()
	return !r.peers(wanted(s.Snapshot)).Other
}

func (d *daemon) ping(ctx context.Context) error {
	select {
	case d.pings <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
