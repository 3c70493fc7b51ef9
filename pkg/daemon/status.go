package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// A status is what the loop publishes for the reporters. Nothing in it changes afterwards.
type status struct {
	report.State
	scanTime time.Duration
	// scanRequest is the newest request for a full scan that the snapshot answers.
	scanRequest uint64
	role        role
	// blocking are the problems that keep a new instance from taking over. Once the instance
	// has been without any, this stays empty: a bad edit must not make every node unready.
	blocking []pool.Problem
}

// current returns a published state, and adds what Kubernetes does not have from this instance at this moment.
func (d *daemon) current(s *status) report.State {
	state := s.State
	for _, f := range d.frontEnds {
		state.FrontEnds = slices.Concat(state.FrontEnds, f.Unserved(s.Snapshot))
	}
	return state
}

func (d *daemon) startReporters(ctx context.Context) {
	endpoints := &metrics.Endpoints{
		Version: d.Version, HostRoot: d.HostRoot, Holders: d.holders, State: d.metricsState, Ping: d.ping, Log: d.Log,
	}
	if d.HTTPAddress != "" {
		d.tasks.Go(func() { endpoints.Serve(ctx, "tcp", d.HTTPAddress) })
	}
	if d.ProbeSocket != "" {
		d.tasks.Go(func() { endpoints.Serve(ctx, "unix", d.ProbeSocket) })
	}
	if d.ReportToNode {
		d.tasks.Go(func() { d.node.Report(ctx, d.Log, reportSource{d}) })
	}
}

func (d *daemon) metricsState() *metrics.State {
	s, _ := d.published.Get()
	if s == nil {
		return nil
	}
	state := &metrics.State{State: d.current(s), Servers: d.devicePlugin.Statuses(), ScanTime: s.scanTime}
	// Problems leaves out a front end's problem if a pool has the same message, so both lists are needed.
	for _, problem := range slices.Concat(state.Problems(), state.FrontEnds) {
		isNotServing := problem.Cause.Meaning().Reason == pool.NotServing.Meaning().Reason
		isUnready := isNotServing || slices.Contains(state.FrontEnds, problem) || slices.Contains(s.blocking, problem)
		if isUnready && !slices.Contains(state.Unready, problem.Message()) {
			state.Unready = append(state.Unready, problem.Message())
		}
	}
	return state
}

// ping returns nil once the loop has answered.
func (d *daemon) ping(ctx context.Context) error {
	select {
	case d.pings <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// A reportSource is the daemon as a [node.Source].
type reportSource struct{ *daemon }

func (r reportSource) Health() (*report.Health, <-chan struct{}) {
	s, changed := r.published.Get()
	if s == nil || s.role != active {
		return nil, changed
	}
	return new(r.current(s).Health()), changed
}

func (r reportSource) Holders() (holders.List, error) {
	running, err := r.holders.Running()
	s, _ := r.published.Get()
	return running.On(s.Snapshot), err
}

func (r reportSource) Alone() bool {
	s, _ := r.published.Get()
	return !r.peers(wanted(s.Snapshot)).Other
}
