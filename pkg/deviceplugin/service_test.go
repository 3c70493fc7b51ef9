package deviceplugin_test

import (
	"strings"
	"testing"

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
		"plain": {NUMANode: slot.NoNUMANode}, "node 0": {}, "node 1": {NUMANode: 1}, "per device": {Prefix: "0000:3b:00.0-", NUMANode: 200},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.Start()
			r.End = slot.MostThatFit([]slot.Range{r})
			i := n.serve(deviceplugin.Legacy, listing(r))
			n.awaitSlots(r.End, 0)
			r.End++
			i.Offer(listing(r), true)
			n.await("kubelet to drop the stream", func() bool { return i.log.Count("kubelet ended the stream") > 0 })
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
	if status := i.Statuses()[resource]; err == nil || !strings.Contains(err.Error(), "devices are gone") || status.Allocations != 1 || status.AllocationErrors != 1 {
		t.Errorf("got %v and %+v", err, status)
	}
}

func TestKubeletLearnsOfANewPreference(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(deviceplugin.Legacy, offer(3))
	if n.awaitSlots(3, 0).Prefers {
		t.Error("kubelet asks a pool whose slots are alike")
	}
	choosy := offer(3)
	choosy.Pools[0].Config.PerDevice = true
	i.Offer(choosy, true)
	if !n.awaitSlots(3, 1).Prefers {
		t.Error("kubelet does not ask")
	}
}
