package faults

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// maxPods bounds the pods that hold slots at one time.
const maxPods = 8

// A pod has one container, which holds slots of one pool.
type pod struct {
	name  string
	slots []heldSlot
	// grant is what kubelet has stored, and gives to the container at each start.
	grant grant.Record
}

type heldSlot struct{ resource, id string }

// newPodName returns a name that no pod has had.
func (w *world) newPodName() string { return fmt.Sprint("pod-", len(w.cardsOfPod)) }

func (w *world) freeSlots(resource string) []string {
	return slices.DeleteFunc(w.Kubelet.State(resource).Healthy(), func(id string) bool {
		return slices.ContainsFunc(w.pods, func(p *pod) bool { return slices.Contains(p.slots, heldSlot{resource: resource, id: id}) })
	})
}

// admitRandomPod takes one slot or two. On a full node the oldest pod makes room.
func (w *world) admitRandomPod() {
	if len(w.pods) == maxPods {
		w.endPod(w.pods[0])
	}
	namespace, resource := pick(w, namespaces), pick(w, resources)
	free := w.freeSlots(resource)
	var ids []string
	for range pick(w, []int{1, 1, 2}) {
		if id, ok := pickIfAny(w, free); ok && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) > 0 {
		_, _ = w.admit(namespace, resource, ids) // another fault may be under way
	}
}

// admitOnCard admits a pod that holds a card. The node must have settled.
func (w *world) admitOnCard(namespace string, number int) *pod {
	resource := resources[number%2]
	var admitted *pod
	rig.Eventually(w.t, func() error {
		for _, id := range w.freeSlots(resource) {
			response, err := w.Kubelet.Allocate(resource, id)
			if err == nil && slices.Contains(cardsIn(recordOf(resource, response)), number) {
				admitted, err = w.admit(namespace, resource, []string{id})
				return err
			}
		}
		return fmt.Errorf("no free slot of %s gives card %d", resource, number)
	})
	return admitted
}

func (w *world) admit(namespace, resource string, ids []string) (*pod, error) {
	p := &pod{name: w.newPodName()}
	response, err := w.Kubelet.AdmitWithSlots(namespace, p.name, resource, ids)
	if err != nil {
		return nil, err
	}
	p.grant = recordOf(resource, response)
	for _, id := range ids {
		p.slots = append(p.slots, heldSlot{resource: resource, id: id})
	}
	w.pods = append(w.pods, p)
	w.cardsOfPod[p.name] = cardsIn(p.grant)
	w.noteReadmitted(p)
	return p, nil
}

func (w *world) endRandomPod() {
	if p, ok := pickIfAny(w, w.pods); ok {
		w.endPod(p)
	}
}

func (w *world) endPod(p *pod) {
	w.Kubelet.EndPod(p.name)
	w.pods = slices.DeleteFunc(w.pods, func(other *pod) bool { return other == p })
}

func (w *world) endAllPods() {
	for len(w.pods) > 0 {
		w.endPod(w.pods[0])
	}
	w.endClaim()
}

func (w *world) restartKubelet() {
	w.Kubelet.Restart()
	clear(w.readmitted)
	for _, p := range w.pods {
		w.noteReadmitted(p)
	}
}

// noteReadmitted is also for a pod that comes after kubelet's start, since an instance may learn of that start even later.
func (w *world) noteReadmitted(p *pod) {
	for _, s := range p.slots {
		w.readmitted[s] = true
	}
}
