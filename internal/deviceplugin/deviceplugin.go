// Package deviceplugin is the front end for kubelet's device plugin API. It runs
// a server for each pool of the newest snapshot.
package deviceplugin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/latest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// standbyInterval is how often a pool that waits behind another instance looks whether that is gone.
const standbyInterval = 250 * time.Millisecond

// A FrontEnd is safe for concurrent use.
type FrontEnd struct {
	kubelet  *plugin.Kubelet
	useCDI   bool
	snapshot latest.Value[*pool.Snapshot]

	mu      sync.Mutex
	servers map[string]server
	// waiting holds the resources that have stood back for another instance, and have not been prepared since.
	waiting map[string]bool
}

type server struct {
	*plugin.Server
	stop context.CancelFunc
}

// New returns a front end that has no pool yet.
func New(kubelet *plugin.Kubelet, useCDI bool) *FrontEnd {
	return &FrontEnd{kubelet: kubelet, useCDI: useCDI, servers: map[string]server{}, waiting: map[string]bool{}}
}

// API names the API.
func (*FrontEnd) API() config.API { return config.DevicePlugin }

// Refusal is always empty: every kubelet has this API.
func (*FrontEnd) Refusal() string { return "" }

// Offer never blocks.
func (f *FrontEnd) Offer(snapshot *pool.Snapshot) { f.snapshot.Set(snapshot) }

// Restart registers each pool again.
func (f *FrontEnd) Restart() {
	for _, s := range f.Servers() {
		s.Restart()
	}
}

// Servers returns those that are running.
func (f *FrontEnd) Servers() []*plugin.Server {
	f.mu.Lock()
	defer f.mu.Unlock()
	var servers []*plugin.Server
	for _, resource := range slices.Sorted(maps.Keys(f.servers)) {
		servers = append(servers, f.servers[resource].Server)
	}
	return servers
}

// Lacks names the pools of a snapshot that kubelet is not receiving from us.
func (f *FrontEnd) Lacks(snapshot *pool.Snapshot) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	var lacks []string
	for _, p := range snapshot.Pools {
		if s, ok := f.servers[p.Config.Resource()]; isListed(p) && (!ok || !s.Status().Registered) {
			lacks = append(lacks, p.Config.Resource()+" has no stream to kubelet")
		}
	}
	return lacks
}

// Listening reports whether each pool of a snapshot has done what it can until kubelet comes.
func (f *FrontEnd) Listening(snapshot *pool.Snapshot) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !slices.ContainsFunc(snapshot.Pools, func(p *pool.Pool) bool {
		s, ok := f.servers[p.Config.Resource()]
		return isListed(p) && (!ok || !s.Status().Waiting)
	})
}

// isListed is also true for a pool that has moved to another API, while its IDs linger.
func isListed(p *pool.Pool) bool { return p.Config.Allows(config.DevicePlugin) || len(p.Slots) > 0 }

// Run serves until ctx ends.
func (f *FrontEnd) Run(ctx context.Context, _ func()) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { f.kubelet.Run(ctx) })
	for {
		var recheck <-chan time.Time
		snapshot, replaced := f.snapshot.Get()
		if snapshot != nil && f.apply(ctx, snapshot, &tasks) {
			recheck = time.After(standbyInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-recheck:
		}
	}
}

// apply reports whether a pool waits: kubelet takes the last list that it gets,
// so a new instance that cannot serve must not register beside one that can.
func (f *FrontEnd) apply(ctx context.Context, snapshot *pool.Snapshot, tasks *sync.WaitGroup) (standby bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		s, running := f.servers[resource]
		behindPeer := p.Unprepared() && f.kubelet.PeerServes(resource) && (!running || f.waiting[resource])
		f.waiting[resource] = behindPeer || p.Unprepared() && f.waiting[resource]
		standby = standby || f.waiting[resource]
		switch {
		case !isListed(p):
		case behindPeer && running: // the other instance was away only while kubelet was
			s.stop()
			delete(f.servers, resource)
		case behindPeer:
		case running:
			s.Update(f.offer(p))
		default:
			ctx, stop := context.WithCancel(ctx)
			s = server{plugin.NewServer(f.kubelet, resource, f.offer(p)), stop}
			f.servers[resource] = s
			tasks.Go(func() { s.Run(ctx) })
		}
	}
	for resource, s := range f.servers {
		if p := snapshot.Pool(resource); p == nil || !isListed(p) {
			s.Withdraw()
			s.stop()
			delete(f.servers, resource)
		}
	}
	maps.DeleteFunc(f.waiting, func(resource string, _ bool) bool { return snapshot.Pool(resource) == nil })
	return standby
}

func (f *FrontEnd) offer(p *pool.Pool) plugin.Offer {
	offer := plugin.Offer{Slots: p.Slots}
	if p.Config.PerDevice {
		offer.Prefer = p.Prefer
	}
	offer.Grant = func(ids []string) (plugin.Grant, error) {
		grant, err := p.Grant(ids)
		if f.useCDI && len(grant.Files) > 0 {
			names := cdi.Devices(p, grant.Members)
			return plugin.Grant{Env: grant.Env, CDIDevices: names, Annotations: cdi.Annotations(p, names)}, nil
		}
		return plugin.Grant{Env: grant.Env, Files: grant.Files}, err
	}
	return offer
}
