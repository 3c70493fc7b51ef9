package daemon

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/natural"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A link is a netdev from its making to its removal. A rename does not change it.
type link struct {
	device string
	index  int
}

// raiseLinks sets a link up once, when it joins a pool. If someone takes it
// down after that, they mean it.
func (d *daemon) raiseLinks() {
	if !d.config.current.SetLinksUp {
		d.raised = nil
		return
	}
	var forbidden []string
	done := map[link]bool{}
	for l, n := range pooledLinks(d.snapshot) {
		if d.raised[l] {
			done[l] = true
			continue
		}
		raised, err := n.SetUp()
		done[l] = err == nil || errors.Is(err, fs.ErrPermission) // anything else is tried again at the next scan
		switch {
		case raised:
			d.Log.Info("set a link up", "link", n.Name)
		case errors.Is(err, fs.ErrPermission):
			forbidden = append(forbidden, n.Name)
		case err != nil && !errors.Is(err, rdma.ErrNoLink):
			d.journal.fault("link "+n.Name, "cannot set a link up", err)
		}
	}
	d.raised = done
	if len(forbidden) > 0 {
		d.Log.Warn(`left links down, since setting them up needs NET_ADMIN: grant it, bring them up on the host, or set "setLinksUp": false`,
			"links", slices.SortedFunc(slices.Values(forbidden), natural.Compare))
	}
}

// pooledLinks returns the own netdevs of the ports that pools have selected.
func pooledLinks(snapshot *pool.Snapshot) map[link]rdma.Netdev {
	links := map[link]rdma.Netdev{}
	for _, p := range snapshot.Pools {
		for _, m := range p.Members {
			for _, n := range m.Device.Netdevs {
				if n.Role == rdma.Own && slices.ContainsFunc(m.Ports, func(p rdma.Port) bool { return p.Number == n.Port }) {
					links[link{m.Device.Key, n.Index}] = n
				}
			}
		}
	}
	return links
}
