// Package dra is the front end for Dynamic Resource Allocation. It publishes each
// pool as shared devices in ResourceSlices, and prepares claims for kubelet.
package dra

import (
	"cmp"
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/alarm"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/latest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// Driver is the driver's name, and the domain of its attributes.
const Driver = "k8s-rdma-shared-dp"

// Options are those of the daemon.
type Options struct {
	HostRoot, KubeletRoot string
	NodeName, Kubeconfig  string
	Log                   *slog.Logger
}

// A FrontEnd is safe for concurrent use.
type FrontEnd struct {
	Options
	registry, cdiDir string
	snapshot         latest.Value[*pool.Snapshot]
	restarts         alarm.Alarm

	// refusal is set while the API server is known not to share devices.
	refusal latest.Value[string]
	// leading is true while this is the newest instance with a socket. Only that one publishes.
	leading    latest.Value[bool]
	registered atomic.Bool
	// published tells, by the name of a DRA pool, whether its last sync worked.
	published sync.Map
}

// New returns a front end that has no pool yet.
func New(o Options) *FrontEnd {
	o.Log = cmp.Or(o.Log, slog.Default())
	return &FrontEnd{
		Options: o, cdiDir: cdi.Dir(o.HostRoot), restarts: alarm.New(),
		registry: filepath.Join(o.HostRoot, cmp.Or(o.KubeletRoot, plugin.DefaultKubeletRoot), "plugins_registry"),
	}
}

// API names the API.
func (*FrontEnd) API() config.API { return config.DRA }

// Offer never blocks.
func (f *FrontEnd) Offer(snapshot *pool.Snapshot) { f.snapshot.Set(snapshot) }

// Restart registers with kubelet again.
func (f *FrontEnd) Restart() { f.restarts.Ring() }

// Refusal tells why this cluster cannot have shared devices, or returns "".
func (f *FrontEnd) Refusal() string {
	refusal, _ := f.refusal.Get()
	return refusal
}

// Lacks asks nothing of a pool that the device plugin serves on a cluster without sharing.
func (f *FrontEnd) Lacks(snapshot *pool.Snapshot) []string {
	var lacks []string
	leading, _ := f.leading.Get()
	for _, p := range pools(snapshot) {
		resource := p.Config.Resource()
		synced, _ := f.published.Load(poolName(f.NodeName, resource))
		switch {
		case f.Refusal() != "" && p.Config.Allows(config.DevicePlugin):
		case p.ClaimCause != "" && p.ClaimCause == p.Cause: // the pool offers nothing through any API
			lacks = append(lacks, resource+": "+p.Problem)
		case p.ClaimCause != "":
			lacks = append(lacks, resource+" cannot be claimed: "+p.ClaimProblem)
		case !f.registered.Load():
			lacks = append(lacks, "the DRA driver is not registered with kubelet, or has not reached the API server")
		case leading && synced != true:
			lacks = append(lacks, "the ResourceSlices of "+resource+" are not up to date")
		}
	}
	return slices.Compact(lacks)
}

// pools returns those that are for DRA. snapshot may be nil.
func pools(snapshot *pool.Snapshot) []*pool.Pool {
	if snapshot == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(snapshot.Pools), func(p *pool.Pool) bool { return p.Retiring || !p.Config.Allows(config.DRA) })
}

// Run serves until ctx ends. It calls changed when the refusal has.
func (f *FrontEnd) Run(ctx context.Context, changed func()) {
	client, disconnect := f.awaitSharing(ctx, changed)
	defer disconnect()
	if client == nil {
		return
	}
	var tasks sync.WaitGroup
	tasks.Go(func() { f.keepRegistered(ctx, client) })
	tasks.Go(func() { f.keepPublished(ctx, client) })
	tasks.Wait()
}
