package daemon

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wake"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A link is a netdev from its creation to its removal. A rename does not change it.
type link struct {
	device string
	index  int
}

// keepLinksUp sets each link up once, when it joins a pool: if someone takes it down after that, they
// mean it. A nil snapshot has no links. It runs apart from the loop, because the kernel asks the firmware.
func keepLinksUp(ctx context.Context, snapshots *wake.Latest[*pool.Snapshot], log *slog.Logger) {
	failures := journal.New(log)
	var done map[link]bool
	for {
		snapshot, replaced := snapshots.Get()
		done = raise(pooledLinks(snapshot), done, log, failures)
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		}
	}
}

// raise sets up each link that before does not have. It returns the links that need no further try.
func raise(links map[link]rdma.Netdev, before map[link]bool, log *slog.Logger, failures *journal.Journal) map[link]bool {
	const shown = 16
	var forbidden []string
	var entries []journal.Entry
	done := map[link]bool{}
	for l, n := range links {
		if before[l] {
			done[l] = true
			continue
		}
		raised, err := inventory.SetUp(n)
		done[l] = err == nil || errors.Is(err, fs.ErrPermission)
		switch {
		case raised:
			log.Info("set a link up", "link", n.Name)
		case errors.Is(err, fs.ErrPermission):
			forbidden = append(forbidden, n.Name)
		case err != nil && !errors.Is(err, inventory.ErrNoLink):
			entries = append(entries, journal.Failure(slog.LevelError, "link "+n.Name, "cannot set a link up", err))
		}
	}
	failures.Set(entries...)
	if len(forbidden) > 0 {
		slices.SortFunc(forbidden, rdma.CompareNames)
		log.Warn(`left links down, since setting them up needs NET_ADMIN: give the plugin that capability, bring the links up on the host, or set "setLinksUp": false`,
			"links", wording.Join(forbidden, ",", shown))
	}
	return done
}

// pooledLinks returns the own netdevs of the ports that pools have selected.
func pooledLinks(snapshot *pool.Snapshot) map[link]rdma.Netdev {
	if snapshot == nil {
		return nil
	}
	links := map[link]rdma.Netdev{}
	for _, p := range snapshot.Pools {
		for _, m := range p.Members {
			for _, n := range m.Device.Netdevs {
				selected := n.Port == 0 || slices.ContainsFunc(m.Ports, func(p rdma.Port) bool { return p.Number == n.Port })
				if n.Role == rdma.Own && selected {
					links[link{device: m.Device.Key, index: n.Index}] = n
				}
			}
		}
	}
	return links
}
