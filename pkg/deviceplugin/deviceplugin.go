// Package deviceplugin is the front end for kubelet's device plugin API. It runs
// a server for each pool of the newest snapshot, and keeps it registered.
package deviceplugin

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// Options are the same for every pool.
type Options struct {
	Kubelet *kubelet.Kubelet
	Holders *holders.Finder
	Route   Route
	UseCDI  bool
	Log     *slog.Logger
}

// A FrontEnd is safe for concurrent use.
type FrontEnd struct {
	options  Options
	snapshot wake.Latest[*pool.Snapshot]

	mu      sync.Mutex
	servers map[string]*server
}

// New returns a front end that has no pool yet.
func New(o Options) *FrontEnd { return &FrontEnd{options: o, servers: map[string]*server{}} }

// API names the API.
func (*FrontEnd) API() config.API { return config.DevicePlugin }

// Problem is always zero: every kubelet has this API.
func (*FrontEnd) Problem() pool.Problem { return pool.Problem{} }

// Offer replaces what is served. It never blocks.
func (f *FrontEnd) Offer(snapshot *pool.Snapshot, _ bool) { f.snapshot.Set(snapshot) }

// Restart registers each pool again, and then ends its old stream. It never blocks.
func (f *FrontEnd) Restart() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.servers {
		s.restarts.Notify()
	}
}

// Statuses returns the state of each running server, by resource.
func (f *FrontEnd) Statuses() map[string]Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	statuses := make(map[string]Status, len(f.servers))
	for resource, s := range f.servers {
		statuses[resource] = s.status()
	}
	return statuses
}

// Unserved returns a problem for each pool of a snapshot that kubelet is not receiving from this instance.
func (f *FrontEnd) Unserved(snapshot *pool.Snapshot) []pool.Problem {
	var problems []pool.Problem
	statuses := f.Statuses()
	for _, p := range snapshot.Through(config.DevicePlugin) {
		resource := p.Config.Resource()
		if !statuses[resource].Registered {
			problems = append(problems, pool.Problem{
				Cause:   pool.NotServing,
				Subject: resource,
				Fact:    resource + " is not connected to kubelet",
				History: statuses[resource].history(),
			})
		}
	}
	return problems
}

// Listening reports whether the server of each pool of a snapshot has tried to make its first socket.
func (f *FrontEnd) Listening(snapshot *pool.Snapshot) bool {
	statuses := f.Statuses()
	hasNotTried := func(p *pool.Pool) bool { return !statuses[p.Config.Resource()].HasTriedToListen }
	return !slices.ContainsFunc(snapshot.Through(config.DevicePlugin), hasNotTried)
}

// Run serves until ctx ends.
func (f *FrontEnd) Run(ctx context.Context, _ func()) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	for {
		snapshot, replaced := f.snapshot.Get()
		f.apply(ctx, snapshot, &tasks)
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		}
	}
}

// apply updates, stops and starts servers, so that they match a snapshot. A nil snapshot has no pool.
func (f *FrontEnd) apply(ctx context.Context, snapshot *pool.Snapshot, tasks *sync.WaitGroup) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.updateServers(snapshot)
	if snapshot != nil {
		f.startServers(ctx, snapshot, tasks)
	}
}

// updateServers gives each running server its new pool, or stops the server if the pool is gone.
func (f *FrontEnd) updateServers(snapshot *pool.Snapshot) {
	for resource, s := range f.servers {
		// A pool that moves to DRA stays, with an empty list, so that kubelet learns its new options.
		p := snapshot.Pool(resource)
		stays := p != nil && (isListed(p) || !p.Retired())
		if stays {
			s.update(p)
			continue
		}
		// Without an empty list, kubelet would keep a removed pool's capacity for five minutes.
		// A standby has a nil snapshot. It sends no empty list, which would replace the other instance's list.
		s.withdrawn.Store(snapshot != nil)
		s.stop()
		delete(f.servers, resource)
	}
}

// startServers starts a server for each pool that needs one and has none.
func (f *FrontEnd) startServers(ctx context.Context, snapshot *pool.Snapshot, tasks *sync.WaitGroup) {
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		if f.servers[resource] == nil && isListed(p) {
			ctx, stop := context.WithCancel(ctx)
			s := newServer(f.options, p, stop)
			f.servers[resource] = s
			tasks.Go(func() { s.run(ctx) })
		}
	}
}

// isListed reports whether kubelet gets a list of slots for a pool.
// kubelet still gets one for a moment after the pool has left the device plugin API.
func isListed(p *pool.Pool) bool { return p.Through(config.DevicePlugin) || len(p.Slots) > 0 }
