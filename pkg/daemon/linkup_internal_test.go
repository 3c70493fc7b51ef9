package daemon

import (
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestOnlyTheOwnLinksOfSelectedPortsAreSetUp(t *testing.T) {
	member := pool.Member{Ports: []rdma.Port{{Number: 1}}, Device: rdma.Device{Key: "a", Netdevs: []rdma.Netdev{
		{Index: 1, Name: "selected", Role: rdma.Own, Port: 1},
		{Index: 2, Name: "of an unknown port", Role: rdma.Own},
		{Index: 3, Name: "of another port", Role: rdma.Own, Port: 2},
		{Index: 4, Name: "a bond", Role: rdma.Upper, Port: 1},
	}}}
	var names []string
	for link := range maps.Values(pooledLinks(&pool.Snapshot{Pools: []*pool.Pool{{Members: []pool.Member{member}}}})) {
		names = append(names, link.Name)
	}
	slices.Sort(names)
	if want := []string{"of an unknown port", "selected"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	if links := pooledLinks(nil); len(links) > 0 {
		t.Error("no snapshot has", links)
	}
}

func TestOnlyTheActiveInstanceSetsLinksUpAndOnlyIfTheConfigAsks(t *testing.T) {
	for name, c := range map[string]struct {
		role       role
		setLinksUp bool
		wantRaised bool
	}{
		"active, and asked":     {role: active, setLinksUp: true, wantRaised: true},
		"active, and not asked": {role: active},
		"standby":               {role: standby, setLinksUp: true},
		"superseded":            {role: superseded, setLinksUp: true},
	} {
		d := &daemon{watcher: inventory.NewWatcher(t.TempDir(), slog.New(slog.DiscardHandler))}
		d.offer(&pool.Snapshot{}, c.role, &config.Config{SetLinksUp: c.setLinksUp})
		if snapshot, _ := d.linksToRaise.Get(); (snapshot != nil) != c.wantRaised {
			t.Errorf("%s: the links to raise are those of %v", name, snapshot)
		}
	}
}
