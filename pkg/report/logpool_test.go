package report

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// poolEntries returns the entry of a node's first pool.
func poolEntries(n testNode) []journal.Entry {
	snapshot := n.state().Snapshot
	return []journal.Entry{poolEntry(nil, snapshot.Pools[0], snapshot.Host)}
}

func TestPoolsLineTellsWhatItOffersOrWhyNot(t *testing.T) {
	const because = hasNoSlot + ` resource=rdma/ib cause="`
	for name, c := range map[string]struct {
		node      testNode
		wantStart string
	}{
		"slots": {
			node:      testNode{devices: devices(active(0), active(1))},
			wantStart: offersSlots + ` resource=rdma/ib healthy=3 devices=mlx5_0,mlx5_1`,
		},
		"only DRA": {
			node:      testNode{keys: `"apis": "dra"`, devices: devices(active(0)), hasDRA: true},
			wantStart: `level=INFO msg="pool offers devices through DRA" resource=rdma/ib healthy=1`,
		},
		"a host without devices": {
			wantStart: `level=INFO msg="pool has no healthy slot" resource=rdma/ib cause="no RDMA device was found`,
		},
		"exclusive mode": {
			node:      testNode{devices: devices(active(0)), adjust: inExclusiveMode},
			wantStart: because + `its devices are withheld or lost"`,
		},
		"a withheld device": {
			node:      testNode{devices: devices(edited(active(0), withoutFiles))},
			wantStart: because + `its devices are withheld or lost"`,
		},
		"a port that is down": {
			node:      testNode{keys: needsOne, devices: devices(adapter(0, rdma.Down))},
			wantStart: because + `too few of its devices are healthy"`,
		},
		"a rule that the node cannot meet": {
			node:      testNode{keys: needsTwo, devices: devices(active(0))},
			wantStart: because + `working devices: 1, needed: 2`,
		},
		"selectors that match nothing": {
			node:      testNode{devices: devices(edited(active(0), asVF))},
			wantStart: because + `no device is in the pool: mlx5_0: `,
		},
		"only the uplink": {
			node: testNode{keys: `"withholdUplink": true`, devices: devices(active(0)), adjust: withUplink},
			wantStart: because + `its only working adapter, mlx5_0, is the node's uplink: ` +
				`connect another adapter, or remove \"withholdUplink\" from the pool to give pods the uplink"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			expectStarts(t, logged(poolEntries(c.node)), []string{c.wantStart})
		})
	}
}

func TestPoolsLineNamesTheChange(t *testing.T) {
	before := testNode{devices: devices(active(0))}.state()
	after := testNode{devices: devices(active(0), active(1))}.after(before.Snapshot)
	expectEqual(t, logged(before.Entries(nil), after.Entries(before.Snapshot)),
		[]string{offersSlots + ` resource=rdma/ib change="mlx5_1 joined" healthy=3 devices=mlx5_0,mlx5_1`})
}

func TestEmptyPoolIsLoggedAgainForNewSelectorsAndNotForOtherDevices(t *testing.T) {
	first, second := edited(active(0), asVF), edited(active(1), asVF)
	before := poolEntries(testNode{devices: devices(first)})
	otherDevices := poolEntries(testNode{devices: devices(first, second)})
	newSelectors := poolEntries(testNode{keys: `"exclude": {"drivers": "efa"}`, devices: devices(first)})
	expectStarts(t, logged(before, otherDevices), nil)
	expectStarts(t, logged(before, newSelectors), []string{hasNoSlot})
}
