package holders

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

const (
	// cacheTime keeps several scrapers from using up kubelet's rate limit.
	cacheTime = 2 * time.Second
	// timeout bounds the wait for kubelet, and the wait for the API server.
	timeout = 2 * time.Second
)

// ErrNoPodResources tells that the socket of kubelet's pod-resources API is not mounted.
var ErrNoPodResources = errors.New("kubelet's pod-resources API is not mounted")

// Running returns the holders that kubelet's pod-resources API confirms, with the names of their pods.
// It can wait for a few seconds, and its answer can be as old.
func (f *Finder) Running() (List, error) {
	return f.runningWithin(cacheTime)
}

// runningWithin asks kubelet, unless the last answer is newer than maxAge.
func (f *Finder) runningWithin(maxAge time.Duration) (List, error) {
	if !f.kubelet.HasPodResources() {
		return List{}, ErrNoPodResources
	}
	f.running.Lock()
	defer f.running.Unlock()
	if time.Since(f.running.readAt) >= maxAge {
		list, err := f.readRunning()
		f.running.err, f.running.readAt = err, time.Now()
		if err == nil {
			f.running.list = list
		}
	}
	if f.running.err != nil {
		return List{}, f.running.err
	}
	return f.running.list, nil
}

// lastKnownRunning asks kubelet now, so that it misses no new pod. While kubelet does not answer, its last answer stands.
func (f *Finder) lastKnownRunning() List {
	_, _ = f.runningWithin(0) // it updates f.running.list if it can
	f.running.Lock()
	defer f.running.Unlock()
	return f.running.list
}

func (f *Finder) readRunning() (List, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	pods, err := f.kubelet.ListPods(ctx)
	f.logOutcome(err)
	if err != nil {
		return List{}, err
	}
	// The call has made kubelet take the ended pods out of its checkpoint, so that is read afterwards.
	stored, _ := f.Checkpointed() // without it, the holders of slots have no UID and an empty record
	return List{Holders: append(slotHolders(pods, stored), f.claimHolders(pods)...)}, nil
}

func (f *Finder) logOutcome(err error) {
	switch code := status.Code(err); code {
	case codes.OK:
		f.running.journal.Set()
	case codes.Unavailable:
		// kubelet is away, which the front ends log.
	default:
		entry := journal.Failure(slog.LevelWarn, "the pod-resources API", "cannot tell which pods hold adapters", err)
		entry.Fact = code.String()
		f.running.journal.Set(entry)
	}
}

// slotHolders joins the running pods with their entries in the checkpoint.
// The API tells no UID, so they are matched by the container's name and by a slot.
func slotHolders(pods []*podresources.PodResources, stored List) []Holder {
	type heldSlot struct{ resource, container, id string }
	entries := map[heldSlot]Holder{}
	for _, h := range stored.Holders {
		for _, s := range h.Slots {
			entries[heldSlot{h.Record.Resource, h.Container, s.ID}] = h
		}
	}

	var holders []Holder
	for _, pod := range pods {
		for _, container := range pod.GetContainers() {
			for resource, slots := range slotsOf(container) {
				h, isStored := entries[heldSlot{resource, container.GetName(), slots[0].ID}]
				if !isStored {
					h = Holder{Container: container.GetName(), Slots: slots, Record: grant.Record{Resource: resource}}
				}
				h.Pod.Namespace, h.Pod.Name = pod.GetNamespace(), pod.GetName()
				holders = append(holders, h)
			}
		}
	}
	return holders
}

// slotsOf returns a container's slots by resource. The API can list one resource several times.
func slotsOf(container *podresources.ContainerResources) map[string][]Slot {
	slots := map[string][]Slot{}
	for _, devices := range container.GetDevices() {
		resource := devices.GetResourceName()
		for _, id := range devices.GetDeviceIds() {
			slots[resource] = append(slots[resource], Slot{ID: id, NUMANode: slot.NoNUMANode})
		}
	}
	for _, list := range slots {
		slices.SortFunc(list, byID)
	}
	return slots
}
