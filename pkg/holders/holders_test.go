package holders

import (
	"encoding/json"
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func slotHolder(resource, container string, slots ...Slot) Holder {
	return Holder{Container: container, Slots: slots, Record: grant.Record{Resource: resource}}
}

var slotHolderList = List{Holders: []Holder{
	slotHolder("rdma/other", "another pool", Slot{ID: "0"}),
	slotHolder("rdma/ib", "init", Slot{ID: "0"}),
	slotHolder("rdma/ib", "main", Slot{ID: "0"}),
	slotHolder("rdma/ib", "two", Slot{ID: "1", NUMANode: -1}, Slot{ID: "a-12", NUMANode: 1}),
	slotHolder("example.com/gpu", "gpu", Slot{ID: "GPU-ab"}),
}}

func TestHoldersAreFoundByTheirResourceAndAllOfTheirSlots(t *testing.T) {
	for name, c := range map[string]struct{ ids, containers []string }{
		"an init container has handed its slot on": {ids: []string{"0"}, containers: []string{"init", "main"}},
		"the slots come in another order":          {ids: []string{"a-12", "1"}, containers: []string{"two"}},
		"only some of its slots":                   {ids: []string{"1"}},
	} {
		var containers []string
		for _, h := range slotHolderList.WithSlots("rdma/ib", c.ids) {
			containers = append(containers, h.Container)
		}
		if diff := cmp.Diff(c.containers, containers); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEachHeldSlotIsListedOnceWithItsHint(t *testing.T) {
	want := map[string][]slot.Range{
		"rdma/other": {{End: 1}},
		"rdma/ib":    {{End: 1}, {First: 1, End: 2, NUMANode: -1}, {Prefix: "a-", First: 12, End: 13, NUMANode: 1}},
	}
	if diff := cmp.Diff(want, slotHolderList.HeldSlots()); diff != "" {
		t.Error(diff)
	}
}

func TestADeviceCountsOnceForEachClaim(t *testing.T) {
	list := List{Holders: []Holder{
		{Claim: "1", Record: recordOf("a")},
		{Claim: "1", Record: recordOf("a")}, // a second container
		{Claim: "1", Record: recordOf("b")},
		{Claim: "2", Record: recordOf("a")},
		{Slots: []Slot{{ID: "0"}}, Record: recordOf("a")},
	}}
	if got := list.ClaimedDevices(); !maps.Equal(got, map[string]int{"rdma/ib": 3}) {
		t.Errorf("got %v", got)
	}
}

func TestTheNamesThatHoldersNeed(t *testing.T) {
	list := List{Holders: []Holder{{Record: recordOf("a")}}}
	if list.HasHooks() {
		t.Error("a holder without the hook needs it")
	}
	list.Holders = append(list.Holders, Holder{Record: grant.Record{HookNames: []string{memlockName}}})
	if got := list.CDINames(); !list.HasHooks() || !maps.Equal(got, map[string]bool{poolName + ":a": true, memlockName: true}) {
		t.Errorf("got %v", got)
	}
}

func TestAHolderFollowsItsAdapterThroughASwapOfNames(t *testing.T) {
	list := List{Holders: []Holder{{Record: recordOf("a")}}}
	swapped := &pool.Snapshot{Host: rdma.Host{Devices: []rdma.Device{{Key: "b", Name: "mlx5_a"}, {Key: "a", Name: "mlx5_b"}}}}
	if diff := cmp.Diff([]grant.Adapter{{Key: "a", Name: "mlx5_b"}}, list.On(swapped).Holders[0].Record.Adapters); diff != "" {
		t.Error(diff)
	}
	if name := list.Holders[0].Record.Adapters[0].Name; name != "mlx5_a" {
		t.Error("the shared list has changed to", name)
	}
}

func TestAHolderWithoutARecordHasTheAdapterOfItsSlot(t *testing.T) {
	var snapshot pool.Snapshot
	memory := `{"pools": {"rdma/ib": {"devices": {"a": {"name": "mlx5_a"}, "b": {"name": "mlx5_b"}}}}}`
	rig.Must(t, json.Unmarshal([]byte(memory), &snapshot.Memory))
	list := List{Holders: []Holder{{Slots: []Slot{{ID: "b-0"}}, Record: grant.Record{Resource: "rdma/ib"}}}}
	if diff := cmp.Diff([]grant.Adapter{{Key: "b", Name: "mlx5_b"}}, list.On(&snapshot).Holders[0].Record.Adapters); diff != "" {
		t.Error(diff)
	}
}

func TestTheHoldersOfAHooksNameAreListedByPodOrByClaim(t *testing.T) {
	holding := func(uid string, claim grant.ClaimID, names ...string) Holder {
		return Holder{Pod: Pod{UID: uid}, Claim: claim, Record: grant.Record{HookNames: names}}
	}
	list := List{Holders: []Holder{holding("b", "", "one"), holding("a", "", "one", "two"), holding("b", "", "one"), holding("c", "claim", "two")}}
	if got := fmt.Sprint(list.ByHookName()); got != "map[one:[a b] two:[a claim]]" {
		t.Errorf("got %s", got)
	}
}
