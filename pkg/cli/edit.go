package cli

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// An edit is the config of one object, before and after a change.
// before is zero if the object is added, and after is zero if the object is removed.
type edit struct{ before, after foundConfig }

// editsOf pairs the old and the new configs by their objects, and sorts the pairs by object.
// If each side has only one config, those two are a pair, whatever their objects are.
func editsOf(before, after []foundConfig) []edit {
	if len(before) == 1 && len(after) == 1 {
		return []edit{{before: before[0], after: after[0]}}
	}
	// If a file has one object twice, the later one counts, because kubectl applies it last.
	byObject := map[string]edit{}
	for _, found := range before {
		byObject[found.object] = edit{before: found}
	}
	for _, found := range after {
		byObject[found.object] = edit{before: byObject[found.object].before, after: found}
	}
	var edits []edit
	for _, object := range slices.Sorted(maps.Keys(byObject)) {
		edits = append(edits, byObject[object])
	}
	return edits
}

// object returns the kind and the name of the object that is edited.
func (e edit) object() string { return cmp.Or(e.after.object, e.before.object) }

// needsLabels reports whether the effect of the edit depends on the node's labels.
func (e edit) needsLabels() bool { return e.before.needsLabels() || e.after.needsLabels() }

// check returns an error if the plugin would refuse the edit.
//
// It also returns an error for a fault in a first config, which is one with no good config before it.
// The plugin would serve the good pools of such a config, but the fault must not reach a cluster.
func (e edit) check(judge daemon.Judge) error {
	before := config.Status{InForce: e.before.Version}
	refusals := judge.After(before, e.after.Version).Refusals

	isFirstConfig := before.Fallback().Config == nil
	faults := e.after.Faults()
	if isFirstConfig && len(faults) > 0 {
		refusals = []string{faults[0].String()}
	}
	if len(refusals) == 0 {
		return nil
	}
	const mostShown = 3
	return errors.New("the plugin would refuse this edit: " + wording.Join(refusals, "; ", mostShown))
}
