package deviceplugin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func TestOnlyChangesAreSentAndTheLastListGoesOut(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	for range 100 {
		i.Offer(offer(3), true)
		_, _ = n.Allocate(resource, "0") // lets the stream see each update
	}
	i.Offer(&pool.Snapshot{}, true)
	n.await("the stream's end", func() bool { return !n.State(resource).Live })
	if state := n.State(resource); state.Lists != 2 || len(state.Devices) != 0 {
		t.Errorf("got %d lists, the last of %d slots", state.Lists, len(state.Devices))
	}
}

func TestLongestListFitsADefaultClientAndOneMoreDoesNot(t *testing.T) {
	for name, r := range map[string]slot.Range{
		"plain":      {NUMANode: slot.NoNUMANode},
		"node 0":     {},
		"node 1":     {NUMANode: 1},
		"per device": {Prefix: "0000:3b:00.0-", NUMANode: 200},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.Start()
			r.End = slot.MostThatFit([]slot.Range{r})
			i := n.serve(deviceplugin.Legacy, listing(r))
			n.awaitSlots(r.End, 0)
			r.End++
			i.Offer(listing(r), true)
			n.await("kubelet to drop the stream", func() bool { return i.log.Count("kubelet closed the connection") > 0 })
			if got := len(n.State(resource).Devices); got != r.End-1 {
				t.Errorf("kubelet took %d slots", got)
			}
		})
	}
}

func TestRefusedAllocationSaysWhyAndIsCounted(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	_, err := n.Allocate(resource, "0")
	if !strings.Contains(fmt.Sprint(err), "devices are gone") {
		t.Errorf("got %v", err)
	}
	if status := i.Statuses()[resource]; status.Allocations != 1 || status.AllocationErrors != 1 {
		t.Errorf("got %+v", status)
	}
}

func TestListHasTheHealthAndTheNUMAHintOfEachSlot(t *testing.T) {
	n := newNode(t)
	n.Start()
	snapshot := offer(1)
	snapshot.Pools[0].Slots = append(snapshot.Pools[0].Slots, slot.Range{First: 1, End: 2, NUMANode: 1})
	n.serve(deviceplugin.Legacy, snapshot)
	want := []*v1beta1.Device{
		{ID: "0", Health: v1beta1.Healthy},
		{ID: "1", Health: v1beta1.Unhealthy, Topology: &v1beta1.TopologyInfo{Nodes: []*v1beta1.NUMANode{{ID: 1}}}},
	}
	if diff := cmp.Diff(want, n.awaitSlots(2, 0).Devices, protocmp.Transform()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
