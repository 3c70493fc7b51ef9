package daemon

import (
	"maps"
	"slices"
	"testing"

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
