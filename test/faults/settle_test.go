package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// settle ends the outages, and waits until all is as it should be.
func (w *world) settle() {
	w.endOutages()
	// Now and then a read stays stalled past its deadline. If that begins during the recovery, the
	// daemon keeps an older answer of the adapter, so only capacity can be checked.
	if w.oneIn(60) {
		w.stall()
		w.await(w.checkCapacity)
		w.endOutages()
	}
	w.awaitTruth()
	if w.oneIn(60) {
		w.stall()
		w.awaitTruth()
		w.endOutages()
	}

	w.checkPodEvents()
	w.settleClaim()
	if len(w.instances) == 1 {
		w.settlesAlone++
	}
}

// awaitTruth waits until all checks pass at once.
func (w *world) awaitTruth() {
	truth := w.await(w.checkCapacity, w.checkPoolSpecs, w.checkNewGrants, w.checkStarts, w.checkHeldNames, w.checkClaim)
	w.countStarts(truth)
}

// await gives the checks the snapshot that explain builds for the last good config, and returns that snapshot.
func (w *world) await(checks ...func(truth *pool.Snapshot) error) *pool.Snapshot {
	c, _ := config.Parse("good", []byte(w.goodConfig))
	host, err := inventory.Scan(w.Root, nil)
	rig.Must(w.t, err)
	apis := map[config.API]string{config.DevicePlugin: "", config.DRA: ""}
	truth := pool.Settle(pool.Input{Config: c, Host: host, APIs: apis}, time.Now())

	var wrong error
	err = w.Kubelet.Await(rig.Patience, func() bool {
		for _, check := range checks {
			if wrong = check(truth); wrong != nil {
				return false
			}
		}
		return true
	})
	if err != nil {
		w.t.Fatalf("%v\nThe config: %s\nThe sockets: %v", wrong, w.goodConfig, w.sockets())
	}
	return truth
}

// checkCapacity compares kubelet's slots and the slices with the truth.
func (w *world) checkCapacity(truth *pool.Snapshot) error {
	for _, resource := range resources {
		p := truth.Pool(resource)
		if err := errors.Join(w.checkSlots(resource, p), w.checkSlices(resource, p)); err != nil {
			return fmt.Errorf("%s: %w", resource, err)
		}
	}
	return w.Kubelet.Unprepare("unknown") // fails unless the DRA driver is registered
}

// checkSlots takes nil for a pool that is not in the config.
func (w *world) checkSlots(resource string, p *pool.Pool) error {
	state := w.Kubelet.State(resource)
	if state.Live != (p != nil) {
		return fmt.Errorf("live is %t, on %s", state.Live, state.Socket)
	}
	got, want := state.Healthy(), healthyIDs(p)
	// For some minutes after kubelet's start, the slots that pods held then are Healthy whatever their links do.
	got = slices.DeleteFunc(got, func(id string) bool {
		return w.readmitted[heldSlot{resource: resource, id: id}] && !slices.Contains(want, id)
	})
	if !slices.Equal(got, want) {
		return fmt.Errorf("kubelet has %d Healthy slots from %s, and explain has %d", len(got), state.Socket, len(want))
	}
	return nil
}

func (w *world) checkSlices(resource string, p *pool.Pool) error {
	want := 0
	if p != nil {
		want = p.Claimable()
	}
	if devices := w.API.Devices(draPool(resource)); len(devices) != want {
		return fmt.Errorf("its slices have %v, and explain has %d devices", devices, want)
	}
	return nil
}

func healthyIDs(p *pool.Pool) []string {
	if p == nil {
		return nil
	}
	var ids []string
	for _, r := range p.Slots {
		for n := r.First; r.Healthy && n < r.End; n++ {
			ids = append(ids, r.ID(n))
		}
	}
	return ids
}

// membersOf returns the numbers of a pool's cards.
func membersOf(p *pool.Pool) []int {
	var numbers []int
	for _, m := range p.Members {
		numbers = append(numbers, cardAt(m.Device.Key))
	}
	slices.Sort(numbers)
	return numbers
}

// expectSoundNode repairs every adapter, and waits until the Node says so.
func (w *world) expectSoundNode() {
	w.repairCards()
	w.settle()
	rig.Must(w.t, rig.Poll(3*time.Minute, time.Second, func() error {
		for _, kind := range []string{report.Healthy, report.ConfigOK} {
			if condition := w.API.Condition(kind); !strings.HasPrefix(condition, "True") {
				return fmt.Errorf("%s is %q", kind, condition)
			}
		}
		return nil
	}))
}
