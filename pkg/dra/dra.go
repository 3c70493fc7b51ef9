// Package dra is the front end for Dynamic Resource Allocation. It publishes each
// pool as shared devices in ResourceSlices, and prepares claims for kubelet.
package dra

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// Driver is the driver's name, and the domain of its attributes.
const Driver = "k8s-rdma-shared-dp"

// A FrontEnd is safe for concurrent use.
type FrontEnd struct {
	kubelet *kubelet.Kubelet
	node    *node.Client
	cdiDir  string
	log     *slog.Logger

	offer    wake.Latest[offer]
	restarts wake.Signal
	problem  wake.Latest[pool.Problem]
	// endpoint is nil while there is no socket.
	endpoint wake.Latest[*kubelet.Endpoint]
	// published tells, by the name of a DRA pool, whether its last sync worked.
	published sync.Map
	// denied tells that the last try to watch the slices was forbidden.
	denied atomic.Bool
}

type offer struct {
	snapshot *pool.Snapshot
	publish  bool
}

// New returns a front end that has no pool yet.
func New(k *kubelet.Kubelet, api *node.Client, cdiDir string, log *slog.Logger) *FrontEnd {
	f := &FrontEnd{kubelet: k, node: api, cdiDir: cdiDir, log: log, restarts: wake.NewSignal()}
	f.problem.Set(pool.Problem{Cause: pool.NoAPIServer, Message: "the DRA driver has not reached the API server"})
	return f
}

// API names the API.
func (*FrontEnd) API() config.API { return config.DRA }

// Offer replaces what is served. It never blocks.
func (f *FrontEnd) Offer(snapshot *pool.Snapshot, mayWrite bool) {
	f.offer.Set(offer{snapshot, mayWrite})
}

// Restart registers with kubelet again.
func (f *FrontEnd) Restart() { f.restarts.Notify() }

// Problem is zero once the API server is known to share devices.
func (f *FrontEnd) Problem() pool.Problem {
	problem, _ := f.problem.Get()
	return problem
}

// Lacks describes the pools that cannot be claimed. It asks nothing of one that
// the device plugin serves on a cluster without sharing.
func (f *FrontEnd) Lacks(snapshot *pool.Snapshot) []string {
	var lacks []string
	o, _ := f.offer.Get()
	e, _ := f.endpoint.Get()
	for _, p := range snapshot.Through(config.DRA) {
		resource := p.Config.Resource()
		synced, _ := f.published.Load(poolName(f.node.Name, resource))
		switch problem := p.Problem(config.DRA); {
		case problem.Cause == pool.NoDRA && p.Through(config.DevicePlugin):
		case problem.Cause.Meaning().NoGrant:
			lacks = append(lacks, resource+": "+problem.Message)
		case f.Problem().Cause != "":
			lacks = append(lacks, f.Problem().Message)
		case !isRegistered(e):
			lacks = append(lacks, "the DRA driver is not registered with kubelet")
		case o.publish && f.denied.Load():
			lacks = append(lacks, errDenied.Error())
		case o.publish && synced != true:
			lacks = append(lacks, "the ResourceSlices of "+resource+" are not up to date")
		}
	}
	return slices.Compact(lacks)
}

// Run serves until ctx ends. It calls changed when Problem has a new answer.
func (f *FrontEnd) Run(ctx context.Context, changed func()) {
	client := f.awaitSharing(ctx, changed)
	if client == nil {
		return
	}
	var tasks sync.WaitGroup
	tasks.Go(func() { f.keepRegistered(ctx, client) })
	tasks.Go(func() { f.keepPublished(ctx, client) })
	tasks.Wait()
}
