package daemon

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/nodereport"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/metrics"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A status is what the loop publishes for the reporters.
type status struct {
	report.State
	scanTime time.Duration
	// unready tells what a new instance still needs. Once it has had all of it at
	// once, this stays empty: a bad edit must not make every node unready.
	unready []string
	// silent tells that another instance speaks for the node.
	silent bool
}

func (d *daemon) publish(state report.State, scanTime time.Duration, standby bool) {
	next := &status{State: state, scanTime: scanTime, silent: standby || d.store != nil && d.store.Yielded()}
	if before, _ := d.published.Get(); before == nil || len(before.unready) > 0 {
		next.unready = unready(state)
	}
	d.published.Set(next)
}

func unready(state report.State) []string {
	reasons := append([]string{}, state.Config.Refusals...)
	for _, fault := range state.Config.InForce.Faults() {
		reasons = append(reasons, fault.String())
	}
	if state.ScanError != nil {
		reasons = append(reasons, state.ScanError.Error())
	}
	for _, p := range state.Snapshot.Pools {
		if p.Unprepared() && p.Cause != pool.NotScanned {
			reasons = append(reasons, p.Config.Resource()+": "+p.Problem)
		}
	}
	return append(reasons, waiting(state.Snapshot)...)
}

// lacks tells what Kubernetes does not have from this instance.
func (d *daemon) lacks(snapshot *pool.Snapshot) []string {
	var lacks []string
	for _, f := range d.frontEnds {
		lacks = append(lacks, f.Lacks(snapshot)...)
	}
	return append(lacks, waiting(snapshot)...)
}

func waiting(snapshot *pool.Snapshot) []string {
	var lacks []string
	for _, resource := range snapshot.Waiting {
		lacks = append(lacks, resource+" waits for the node's labels")
	}
	return lacks
}

func (d *daemon) startReporters(ctx context.Context) {
	endpoints := &metrics.Endpoints{
		Version: d.Version, State: d.metricsState, Ping: d.ping, Log: d.Log, Holdings: d.kubelet.Holdings,
		PodResources: filepath.Join(d.HostRoot, d.KubeletRoot, "pod-resources", "kubelet.sock"),
		CgroupDir:    filepath.Join(d.HostRoot, "/sys/fs/cgroup"), CDIDir: cdi.Dir(d.HostRoot),
	}
	for network, address := range map[string]string{"tcp": d.HTTPAddress, "unix": d.ProbeSocket} {
		if address != "" {
			d.tasks.Go(func() { endpoints.Serve(ctx, network, address) })
		}
	}
	if d.ReportToNode {
		reporter := nodereport.Reporter{NodeName: d.NodeName, Kubeconfig: d.Kubeconfig, Log: d.Log, Health: d.health}
		d.tasks.Go(func() { reporter.Run(ctx) })
	}
}

func (d *daemon) metricsState() *metrics.State {
	s, _ := d.published.Get()
	if s == nil {
		return nil
	}
	lacks := d.lacks(s.Snapshot)
	state := &metrics.State{
		Snapshot: s.Snapshot, Servers: d.devicePlugin.Servers(), ScanTime: s.scanTime, ScanOK: s.ScanError == nil,
		ConfigOK: s.Config.Clean(), ConfigHash: s.Config.InForce.Hash(), Unready: slices.Concat(lacks, s.unready),
	}
	for _, p := range s.Health(lacks).Problems {
		state.Problems = append(state.Problems, p.Reason)
	}
	return state
}

func (d *daemon) health() (*report.Health, <-chan struct{}) {
	s, changed := d.published.Get()
	if s == nil || s.silent {
		return nil, changed
	}
	health := s.Health(d.lacks(s.Snapshot))
	return &health, changed
}

func (d *daemon) ping(ctx context.Context) error {
	select {
	case d.pings <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
