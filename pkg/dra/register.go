package dra

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"
	oldhealthapi "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// isRegistered reports whether kubelet uses an endpoint.
// kubelet keeps a connection open to each driver that it has accepted.
func isRegistered(e *kubelet.Endpoint) bool {
	if e == nil {
		return false
	}
	accepted, _ := e.Accepted()
	return accepted && e.Connected() && e.Exists()
}

// A socket is an endpoint that is being served. The zero value is none.
type socket struct {
	endpoint *kubelet.Endpoint
	stop     context.CancelFunc
}

// close may cut a call short. kubelet repeats that call on the next socket.
func (s socket) close() {
	if s.stop != nil {
		s.stop()
	}
}

// keepRegistered keeps a socket for kubelet to find while there is a snapshot to serve, until ctx ends.
// kubelet finds the socket again after its own restart, and uses that of the newest instance.
func (f *FrontEnd) keepRegistered(ctx context.Context, client kubernetes.Interface) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	outage := outage{journal: journal.New(f.log)}
	var current socket
	mustRenew := false
	replace := func(next socket) {
		current.close()
		current, mustRenew = next, false
		f.endpoint.Set(next.endpoint)
	}

	for {
		o, replaced := f.offer.Get()
		_, surveyed := f.kubelet.View()
		isWanted := o.snapshot != nil
		isInPlace := current.endpoint != nil && current.endpoint.Exists() && !mustRenew
		var failure error
		if !isWanted && current.endpoint != nil {
			replace(socket{})
		}
		if isWanted && !isInPlace {
			var next socket
			next, failure = f.serve(ctx, client, &tasks)
			if failure == nil {
				replace(next)
			}
		}

		var changed <-chan struct{}
		if current.endpoint != nil {
			_, rejection := current.endpoint.Accepted() // kubelet tries again by itself
			failure = cmp.Or(failure, rejection)
			changed = current.endpoint.Changed
		}
		var recheck <-chan time.Time
		registered := isRegistered(current.endpoint)
		if registered {
			f.wasRegistered.Store(true)
		}
		isOutage := outage.note(isWanted, registered, failure)
		if isOutage {
			recheck = time.After(wake.Until(wake.Tick))
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-surveyed:
		case <-replaced:
		case <-recheck:
		case <-f.restarts:
			mustRenew = true
		}
	}
}

// serve answers on a new socket. It adds the goroutine that serves to tasks.
func (f *FrontEnd) serve(ctx context.Context, client kubernetes.Interface, tasks *sync.WaitGroup) (socket, error) {
	endpoint, err := f.listen(client)
	if err != nil {
		return socket{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	tasks.Go(func() { _ = endpoint.Run(ctx) }) // after a failure the socket is gone, and so is made again
	return socket{endpoint: endpoint, stop: stop}, nil
}

// listen makes a socket with all of kubelet's services.
//
// The library's kubeletplugin is not used: it fails every claim of a call when
// one cannot be read, and needs kubelet's folders at the host's own paths.
func (f *FrontEnd) listen(client kubernetes.Interface) (*kubelet.Endpoint, error) {
	path := filepath.Join(f.kubelet.Registry, f.kubelet.FreshSocket(kubelet.DRA))
	e, err := kubelet.NewEndpoint(path, &registration.PluginInfo{
		Type: registration.DRAPlugin,
		Name: grant.DRADriver,
		SupportedVersions: []string{
			draapi.DRAPluginService,
			healthapi.DRAResourceHealthService,
			oldhealthapi.DRAResourceHealthService,
		},
	})
	if err != nil {
		return nil, err
	}
	draapi.RegisterDRAPluginServer(e.Server, &preparer{front: f, client: client})
	health := &healthServer{front: f, closing: e.Closing}
	healthapi.RegisterDRAResourceHealthServer(e.Server, health)
	// Up to 1.36, kubelet knows only the old version of the health API.
	oldhealthapi.RegisterDRAResourceHealthServer(e.Server, healthapi.V1ServerWrapper{Server: health})
	return e, nil
}
