package dra

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"
	oldhealthapi "k8s.io/kubelet/pkg/apis/dra-health/v1alpha1"
	draapi "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
)

// patience is how long kubelet may take to connect before that is logged.
const patience = 3 * time.Second

// isRegistered goes by the connection, which kubelet keeps open to each driver that it has accepted.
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
			changed, failure = current.endpoint.Changed, cmp.Or(failure, rejection)
		}
		var recheck <-chan time.Time
		if outage.note(isWanted, isRegistered(current.endpoint), failure) {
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

// serve answers on a new socket. Its goroutine joins tasks.
func (f *FrontEnd) serve(ctx context.Context, client kubernetes.Interface, tasks *sync.WaitGroup) (socket, error) {
	endpoint, err := f.listen(client)
	if err != nil {
		return socket{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	tasks.Go(func() { _ = endpoint.Run(ctx) }) // after a failure the socket is gone, and so is made again
	return socket{endpoint: endpoint, stop: stop}, nil
}

// An outage is a time in which the driver should be registered, and is not.
type outage struct {
	journal *journal.Journal
	since   time.Time
}

// note logs the start and the end of each outage, and reports whether there is one.
func (o *outage) note(wanted, registered bool, failure error) bool {
	const subject = "the DRA driver"
	switch {
	case !wanted:
		o.journal.Set()
	case registered && failure == nil:
		o.journal.Set(journal.Entry{Subject: subject, Message: "registered the DRA driver"})
	default:
		o.since = cmp.Or(o.since, time.Now())
		if failure != nil || time.Since(o.since) >= patience {
			failure = cmp.Or(failure, errors.New("kubelet is not connected: is it running, and is --kubelet-root-dir its --root-dir?"))
			e := journal.Failure(slog.LevelWarn, subject, "the DRA driver is not registered, and will keep trying", failure)
			e.Fact, e.Ended = "unregistered", "" // each try has another socket's name in its error
			o.journal.Set(e)
		}
		return true
	}
	o.since = time.Time{}
	return false
}

// listen makes a socket with all of kubelet's services.
//
// The library's kubeletplugin is not used: it fails every claim of a call when
// one cannot be read, and needs kubelet's folders at the host's own paths.
func (f *FrontEnd) listen(client kubernetes.Interface) (*kubelet.Endpoint, error) {
	e, err := kubelet.NewEndpoint(filepath.Join(f.kubelet.Registry, f.kubelet.FreshSocket(kubelet.DRA)), &registration.PluginInfo{
		Type: registration.DRAPlugin, Name: Driver,
		SupportedVersions: []string{draapi.DRAPluginService, healthapi.DRAResourceHealthService, oldhealthapi.DRAResourceHealthService},
	})
	if err != nil {
		return nil, err
	}
	draapi.RegisterDRAPluginServer(e.Server, &preparer{front: f, client: client})
	health := &healthServer{front: f, closing: e.Closing}
	healthapi.RegisterDRAResourceHealthServer(e.Server, health)
	oldhealthapi.RegisterDRAResourceHealthServer(e.Server, healthapi.V1ServerWrapper{Server: health}) // for kubelet up to 1.36
	return e, nil
}
