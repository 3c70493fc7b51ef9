package faults

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/node"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

var namespaces = []string{"default", "team", forbiddenNamespace}

func (w *world) delayEvents() {
	w.events.setDelay(pick(w, []time.Duration{0, 0, 300 * time.Millisecond, 2 * node.Timeout}))
}

func (w *world) toggleForbiddenNamespace() { w.events.forbids.Store(!w.events.forbids.Load()) }

// checkPodEvents checks and returns the Events that pods have got since the last call.
func (w *world) checkPodEvents() []corev1.Event {
	var events []corev1.Event
	w.API.With(func(o *apiserver.Objects) { events, o.Events = o.Events, nil }) // the stand-in would keep them on our heap
	events = slices.DeleteFunc(events, func(e corev1.Event) bool { return !isShownOnPod(e) })
	for _, e := range events {
		w.checked.podEvents++
		held := w.cardsOfPod[e.InvolvedObject.Name]
		for _, name := range namesIn(e.Message) {
			if !slices.Contains(possibleNames(held...), name) {
				w.t.Fatalf("%s holds the cards %v, and was told: %s", e.InvolvedObject.Name, held, e.Message)
			}
		}
	}
	return events
}

// isShownOnPod is false for an Event with the name of one pod and the UID of another. The
// daemon can join those if a slot passes from one pod to the next while the daemon asks kubelet.
func isShownOnPod(e corev1.Event) bool {
	about := e.InvolvedObject
	return about.Kind == "Pod" && (about.UID == "" || string(about.UID) == fakekubelet.PodUID(about.Name))
}

// expectEventAboutDeadLink checks that a pod hears of its link, although Events are slow and another namespace refuses them.
func (w *world) expectEventAboutDeadLink() {
	const dead, sound = 1, 3 // these keep their names
	w.endAllPods()
	w.repairCards()
	w.configure(simnode.Pools(entry(odd, keys{"allocationMode": "perDevice", "health": keys{"gracePeriodSeconds": 0}})))
	w.settle()
	w.events.forbids.Store(true)
	w.events.setDelay(time.Second)
	w.admitOnCard(forbiddenNamespace, dead)
	w.admitOnCard("team", sound)
	victim := w.admitOnCard("team", dead)
	w.SetState(w.cards[dead].Name, 1, fakehost.Down)

	isAboutDeadLink := func(e corev1.Event) bool {
		isOnVictim := string(e.InvolvedObject.UID) == fakekubelet.PodUID(victim.name) && e.InvolvedObject.Namespace == "team"
		return isOnVictim && e.Reason == pool.Down.Meaning().Reason && slices.Contains(namesIn(e.Message), w.cards[dead].Name)
	}
	// Pods that have ended may still wait for their Events, and each of those takes 5 s.
	rig.Must(w.t, rig.Poll(5*time.Minute, 100*time.Millisecond, func() error {
		if !slices.ContainsFunc(w.checkPodEvents(), isAboutDeadLink) {
			return errors.New(victim.name + " has not heard of its dead link")
		}
		return nil
	}))
	w.events.reset()
}
