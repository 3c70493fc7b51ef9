// Package dra is the front end for Dynamic Resource Allocation. It publishes each
// pool as shared devices in ResourceSlices, and prepares claims for kubelet.
package dra

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// A FrontEnd is safe for concurrent use.
type FrontEnd struct {
	kubelet *kubelet.Kubelet
	node    *node.Client
	folder  *cdi.Folder
	log     *slog.Logger

	offer    wake.Latest[offer]
	restarts wake.Signal
	problem  wake.Latest[pool.Problem]
	// endpoint is nil while there is no socket.
	endpoint wake.Latest[*kubelet.Endpoint]
	// published has the name of each DRA pool whose last sync has worked.
	published sync.Map
	// denied tells that the API server has forbidden the last try to watch the slices.
	denied atomic.Bool
	// wasRegistered tells that kubelet has taken the driver from this instance at some time.
	wasRegistered atomic.Bool
}

// An offer is the last call of [FrontEnd.Offer].
type offer struct {
	snapshot *pool.Snapshot
	// publish tells that this instance may write the ResourceSlices.
	publish bool
}

// New returns a front end that has no pool yet.
func New(k *kubelet.Kubelet, api *node.Client, folder *cdi.Folder, log *slog.Logger) *FrontEnd {
	f := &FrontEnd{kubelet: k, node: api, folder: folder, log: log, restarts: wake.NewSignal()}
	f.problem.Set(pool.Problem{Cause: pool.NoAPIServer, Fact: "the DRA driver has not reached the API server"})
	return f
}

// API names the API.
func (*FrontEnd) API() config.API { return config.DRA }

// Offer replaces what is served. It never blocks.
func (f *FrontEnd) Offer(snapshot *pool.Snapshot, mayWrite bool) {
	f.offer.Set(offer{snapshot: snapshot, publish: mayWrite})
}

// Restart registers with kubelet again.
func (f *FrontEnd) Restart() { f.restarts.Notify() }

// Problem is zero once the API server is known to share devices.
func (f *FrontEnd) Problem() pool.Problem {
	problem, _ := f.problem.Get()
	return problem
}

// Unserved returns a problem for each reason for which a pool of a snapshot cannot be claimed.
func (f *FrontEnd) Unserved(snapshot *pool.Snapshot) []pool.Problem {
	var problems []pool.Problem
	for _, p := range snapshot.Through(config.DRA) {
		if problem := f.whyUnserved(p); problem.Exists() {
			problem.Subject = problem.Fact
			problems = append(problems, problem)
		}
	}
	return slices.Compact(problems)
}

// whyUnserved tells why a pool cannot be claimed, or returns zero.
func (f *FrontEnd) whyUnserved(p *pool.Pool) pool.Problem {
	resource, problem := p.Config.Resource(), p.Problem(config.DRA)
	o, _ := f.offer.Get()
	endpoint, _ := f.endpoint.Get()
	_, isPublished := f.published.Load(grant.DRAPool(f.node.Name, resource))
	switch {
	case problem.Cause == pool.NoDRA && p.Through(config.DevicePlugin):
		return pool.Problem{} // the cluster cannot share devices through DRA, and the device plugin serves the pool
	case problem.Cause.Meaning().NoGrant:
		problem.Fact = resource + ": " + problem.Fact
		return problem
	case f.Problem().Exists():
		return f.Problem()
	case !isRegistered(endpoint):
		unregistered := pool.Problem{Cause: pool.NotServing, Fact: "the DRA driver is not registered with kubelet"}
		if f.wasRegistered.Load() { // only that shows that the flags of this instance are right
			unregistered.History = pool.Had
		}
		return unregistered
	case o.publish && f.denied.Load():
		return pool.Problem{Cause: pool.NoAPIServer, Fact: errDenied.Error()}
	case o.publish && !isPublished:
		return pool.Problem{Cause: pool.NoAPIServer, Fact: "the ResourceSlices of " + resource + " are not up to date"}
	}
	return pool.Problem{}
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
