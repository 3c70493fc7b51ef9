package faults

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/cdi"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

// A claim is a prepared ResourceClaim for one device. Its pod has the same name.
type claim struct {
	name, resource string
	// ownName is the CDI name that gives its variables. poolNames are those for its device files and its hook.
	ownName   string
	poolNames []string
	// cards are those that it can give: one, or all that its pool selects.
	cards []int
	// isDamaged tells that a fault may have hit its spec since things last settled.
	isDamaged bool
}

func draPool(resource string) string { return simnode.DRAPool(path.Base(resource)) }

func (w *world) prepareRandomClaim() {
	resource := pick(w, resources)
	if device, ok := pickIfAny(w, w.API.Devices(draPool(resource))); ok && w.claim == nil {
		w.prepareClaimFor(resource, device)
	}
}

func (w *world) prepareClaimFor(resource, device string) {
	name := w.newPodName()
	w.API.Allocate(name, draPool(resource), device)
	results, _ := w.Kubelet.Prepare(name) // another fault may be under way
	devices := results[name].GetDevices()
	if len(devices) == 0 {
		w.deleteClaimObject(name)
		return
	}
	names := devices[0].GetCdiDeviceIds()
	w.claim = &claim{name: name, resource: resource, ownName: names[0], poolNames: names[1:], cards: cardsOf(resource)}
	if given, _ := grant.ParseDevice(names[1]); given.Key != "" {
		w.claim.cards = []int{cardAt(given.Key)}
	}
	w.cardsOfPod[name] = w.claim.cards
	w.Kubelet.AdmitWithClaim(name, name, devices)
}

func (w *world) endClaim() {
	if w.claim == nil {
		return
	}
	w.Kubelet.EndPod(w.claim.name)
	rig.Eventually(w.t, func() error { return w.Kubelet.Unprepare(w.claim.name) })
	w.deleteClaimObject(w.claim.name)
	w.claim = nil
}

func (w *world) deleteClaimObject(name string) {
	w.API.With(func(o *apiserver.Objects) { delete(o.Claims, name) })
}

func (w *world) noteClaimDamage() {
	if w.claim != nil {
		w.claim.isDamaged = true
	}
}

// hasLostClaim reports whether the claim's spec is gone, and need not come back. Only the spec has the claim's record. So only an
// instance that has read it can write it again, and only if no other instance can have been told to unprepare the claim.
// An instance takes a moment to see that it is alone, so the first time that things settle does not count.
func (w *world) hasLostClaim() bool {
	isExcused := w.claim.isDamaged && w.settlesAlone < 2
	return isExcused && w.readSpecs().GetDevice(w.claim.ownName) == nil
}

// settleClaim lets a claim outlive some rounds of faults.
func (w *world) settleClaim() {
	shouldEnd := w.oneIn(4)
	if w.claim == nil {
		return
	}
	if w.hasLostClaim() {
		w.endClaim()
		return
	}
	w.checked.claims++
	if w.claim.isDamaged {
		w.checked.restoredClaims++
	}
	w.claim.isDamaged = false
	if shouldEnd {
		w.endClaim()
	}
}

// checkClaim checks that the claim's names resolve, and that its variables name its own adapters.
func (w *world) checkClaim(truth *pool.Snapshot) error {
	if w.claim == nil || w.hasLostClaim() {
		return nil
	}
	if err := w.checkClaimOn(truth.Pool(w.claim.resource)); err != nil {
		return fmt.Errorf("the claim %+v: %w", *w.claim, err)
	}
	return nil
}

// checkClaimOn takes nil for a pool that is not in the config.
func (w *world) checkClaimOn(p *pool.Pool) error {
	device := w.readSpecs().GetDevice(w.claim.ownName)
	if device == nil {
		return errUndefined
	}
	var listed []string
	for _, assignment := range device.ContainerEdits.Env {
		if list, ok := strings.CutPrefix(assignment, devicesVariable(w.claim.resource)+"="); ok {
			listed = namesIn(list)
		}
	}
	for _, c := range w.cards {
		isAnothers := w.isPlugged(c) && !slices.Contains(w.claim.cards, c.number)
		if isAnothers && slices.Contains(listed, c.Name) {
			return fmt.Errorf("its variables list %s, which is card %d", c.Name, c.number)
		}
	}
	if p == nil {
		return nil
	}
	if want := w.namesToList(p); len(want) > 0 && !slices.Equal(slices.Sorted(slices.Values(listed)), want) {
		return fmt.Errorf("its variables list %v, and not %v", listed, want)
	}
	return w.checkNames(w.claim.poolNames, p)
}

// namesToList returns today's names of the cards that the claim was granted and still gets, in order.
// If it gets none of those any more, it returns the names of the cards that it gets instead.
func (w *world) namesToList(p *pool.Pool) []string {
	deviceName := w.claim.poolNames[0]
	id, _, _ := grant.ParseClaimName(w.claim.ownName)
	record, _ := cdi.ReadClaims(w.Root)[id].RecordOf(deviceName)
	var own, all []string
	for _, number := range cardsBehind(deviceName, p) {
		all = append(all, w.cards[number].Name)
		if slices.ContainsFunc(record.Adapters, func(a grant.Adapter) bool { return cardAt(a.Key) == number }) {
			own = append(own, w.cards[number].Name)
		}
	}
	if len(own) == 0 {
		return slices.Sorted(slices.Values(all))
	}
	return slices.Sorted(slices.Values(own))
}
