package plugin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func TestOnlyChangesAreSentAndTheLastListGoesOut(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(plugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	for range 100 {
		i.Update(offer(3))
		_, _ = n.Allocate(resource, "0") // lets the stream see each update
	}
	i.Update(offer(0))
	i.stop()
	n.await("the stream's end", func() bool { return !n.State(resource).Live })
	if state := n.State(resource); state.Lists != 2 || len(state.Devices) != 0 {
		t.Errorf("got %d lists, the last of %d slots", state.Lists, len(state.Devices))
	}
}

func TestLongestListFitsADefaultClientAndOneMoreDoesNot(t *testing.T) {
	for name, r := range map[string]slot.Range{
		"plain": {NUMANode: slot.NoNode}, "node 0": {}, "node 1": {NUMANode: 1}, "per device": {Prefix: "0000:3b:00.0-", NUMANode: 200},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.Start()
			r.End = slot.MostThatFit([]slot.Range{r})
			i := n.serve(plugin.Legacy, plugin.Offer{Slots: []slot.Range{r}})
			n.awaitSlots(r.End, 0)
			r.End++
			i.Update(plugin.Offer{Slots: []slot.Range{r}})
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
	i := n.serve(plugin.Legacy, offer(3))
	n.awaitSlots(3, 0)
	_, err := n.Allocate(resource, "0")
	if status := i.Status(); err == nil || !strings.Contains(err.Error(), "nothing to give") || status.Allocations != 1 || status.AllocationErrors != 1 {
		t.Errorf("got %v and %+v", err, status)
	}
}

func TestKubeletLearnsOfANewPreference(t *testing.T) {
	n := newNode(t)
	n.Start()
	i := n.serve(plugin.Legacy, offer(3))
	if n.awaitSlots(3, 0).Prefers {
		t.Error("kubelet asks a pool whose slots are alike")
	}
	choosy := offer(3)
	choosy.Prefer = func([]string, []string, int) []string { return nil }
	i.Update(choosy)
	if !n.awaitSlots(3, 1).Prefers {
		t.Error("kubelet does not ask")
	}
}

func TestHeldSlotsComeFromTheCheckpoint(t *testing.T) {
	n := newNode(t)
	k := plugin.NewKubelet(t.Context(), n.HostRoot, n.RootDir, plugin.Auto, nil)
	if held, err := k.Held(); len(held) > 0 || err != nil {
		t.Errorf("without a checkpoint: %v, %v", held, err)
	}
	must(t, os.MkdirAll(n.PluginDir(), 0o755))
	must(t, os.WriteFile(filepath.Join(n.PluginDir(), "kubelet_internal_checkpoint"), []byte(`{"Data": {"PodDeviceEntries": [
		{"ResourceName": "rdma/ib", "DeviceIDs": {"1": ["0000:3b:00.0-12"], "-1": ["7"]}},
		{"ResourceName": "example.com/gpu", "DeviceIDs": {"0": ["GPU-ab"]}}]}, "Checksum": 1}`), 0o644))
	held, err := k.Held()
	if got, want := fmt.Sprint(held), "map[rdma/ib:[{0000:3b:00.0- 12 13 false 1} { 7 8 false -1}]]"; got != want || err != nil {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}
