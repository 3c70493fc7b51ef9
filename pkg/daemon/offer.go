package daemon

import (
	"context"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A server is a running plugin.Server.
type server struct {
	*plugin.Server
	stop context.CancelFunc
	// last is its offer.
	last plugin.Offer
}

// heldSlots asks for the slots that pods hold, if any pool has hints.
func (d *daemon) heldSlots() map[string][]slot.Range {
	if !slices.ContainsFunc(d.config.current.Pools, func(p config.Pool) bool { return p.NUMAHints }) {
		return nil
	}
	if held, err := d.kubelet.Held(); err == nil {
		d.held = held
	} else {
		d.journal.fault("checkpoint", "cannot tell which slots pods hold now, so going by the last answer", err)
	}
	return d.held
}

// writeSpecs returns, by resource, the pools that have no CDI spec to back their slots.
func (d *daemon) writeSpecs() map[string]error {
	if d.specs == nil || d.scanned == nil { // a predecessor's specs are better than none
		return nil
	}
	unwritten, err := d.specs.Sync(d.snapshot)
	for resource, err := range unwritten {
		d.journal.fault("CDI spec of "+resource,
			"offering no slot of "+resource+" until its CDI spec is written: is /var/run/cdi mounted writable, with room?", err)
	}
	if err != nil && len(unwritten) == 0 {
		d.journal.fault("CDI folder", "cannot bring the CDI folder up to date; will keep trying", err)
	}
	return unwritten
}

// offer gives each pool of the snapshot a server, and returns them.
func (d *daemon) offer(ctx context.Context, unwritten map[string]error) []*plugin.Server {
	var running []*plugin.Server
	for _, p := range d.snapshot.Pools {
		resource := p.Config.Resource()
		offer := offerOf(p, d.UseCDI, unwritten[resource])
		s, ok := d.servers[resource]
		if ok {
			s.Update(offer)
		} else {
			s = d.startServer(ctx, resource, offer)
		}
		s.last = offer
		d.servers[resource], running = s, append(running, s.Server)
	}
	for resource, s := range d.servers {
		if d.snapshot.Pool(resource) == nil {
			s.last.Slots = nil // or kubelet keeps the capacity for five minutes
			s.Update(s.last)
			s.stop()
			delete(d.servers, resource)
		}
	}
	return running
}

func (d *daemon) startServer(ctx context.Context, resource string, offer plugin.Offer) server {
	ctx, stop := context.WithCancel(ctx)
	s := plugin.NewServer(d.kubelet, resource, offer)
	d.tasks.Go(func() { s.Run(ctx) })
	return server{Server: s, stop: stop}
}

func offerOf(p *pool.Pool, useCDI bool, specErr error) plugin.Offer {
	offer := plugin.Offer{Slots: p.Slots}
	if p.Config.PerDevice {
		offer.Prefer = p.Prefer
	}
	if specErr != nil {
		offer.Slots = slices.Clone(p.Slots)
		for i := range offer.Slots {
			offer.Slots[i].Healthy = false
		}
	}
	offer.Grant = func(ids []string) (plugin.Grant, error) {
		grant, err := p.Grant(ids)
		switch {
		case err != nil:
			return plugin.Grant{}, err
		case specErr != nil:
			return plugin.Grant{}, fmt.Errorf("%s: its CDI spec could not be written: see the plugin's log", p.Config.Resource())
		case useCDI && len(grant.Files) > 0:
			names := cdi.Devices(p, grant.Members)
			return plugin.Grant{Env: grant.Env, CDIDevices: names, Annotations: cdi.Annotations(p, names)}, nil
		}
		return plugin.Grant{Env: grant.Env, Files: grant.Files}, nil
	}
	return offer
}
