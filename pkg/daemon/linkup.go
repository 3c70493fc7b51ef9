package daemon

import (
	"errors"
	"io/fs"
	"slices"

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
	pooled := map[link]bool{}
	for _, p := range d.snapshot.Pools {
		for _, m := range p.Members {
			for _, n := range m.Device.Netdevs {
				l := link{m.Device.Key, n.Index}
				if pooled[l] || n.Role != rdma.Own || !slices.ContainsFunc(m.Ports, func(p rdma.Port) bool { return p.Number == n.Port }) {
					continue
				}
				if pooled[l] = true; d.raised[l] {
					continue
				}
				switch raised, err := n.SetUp(); {
				case errors.Is(err, fs.ErrPermission):
					forbidden = append(forbidden, n.Name)
				case err != nil:
					d.Log.Warn("cannot set a link up", "cause", err)
				case raised:
					d.Log.Info("set a link up", "link", n.Name, "device", m.Device.Name)
				}
			}
		}
	}
	d.raised = pooled
	if len(forbidden) > 0 {
		d.Log.Warn(`left links down, since setting them up needs NET_ADMIN: grant it, bring them up on the host, or set "setLinksUp": false`,
			"links", forbidden)
	}
}
