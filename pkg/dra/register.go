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

// keepRegistered keeps a socket for kubelet to find while there is a snapshot to serve, until
// ctx ends. kubelet finds it again after a restart, and uses the newest instance's.
func (f *FrontEnd) keepRegistered(ctx context.Context, client kubernetes.Interface) {
	var sockets sync.WaitGroup
	defer sockets.Wait()
	outage := outage{journal: journal.New(f.log)}
	closeSocket, renew := func() {}, false
	for {
		o, replaced := f.offer.Get()
		_, surveyed := f.kubelet.View()
		e, _ := f.endpoint.Get()
		var failure error
		if o.snapshot == nil && e != nil {
			closeSocket()
			f.endpoint.Set(nil)
		} else if o.snapshot != nil && (renew || e == nil || !e.Exists()) {
			var next *kubelet.Endpoint
			if next, failure = f.listen(client); failure == nil {
				closeSocket() // it may cut a call short, which kubelet repeats on the next socket
				serving, stop := context.WithCancel(ctx)
				sockets.Go(func() { _ = next.Run(serving) }) // after a failure the socket is gone, and is made again
				closeSocket, renew = stop, false
				f.endpoint.Set(next)
			}
		}
		var changed <-chan struct{}
		if e, _ = f.endpoint.Get(); e != nil {
			_, rejection := e.Accepted() // kubelet tries again by itself
			changed, failure = e.Changed, cmp.Or(failure, rejection)
		}

		var recheck <-chan time.Time
		if outage.note(o.snapshot != nil, isRegistered(e), failure) {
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
			renew = true
		}
	}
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
