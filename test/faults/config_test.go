package faults

import (
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const (
	even = "rdma/even"
	odd  = "rdma/odd"
)

var resources = []string{even, odd}

// The variables that list adapters for a library. A preset sets the first, and env sets the second.
const (
	presetList = "NCCL_IB_HCA"
	envList    = "JOB_ADAPTERS"
)

// keys are those of a JSON object in the config.
type keys map[string]any

// entry returns a pool with more keys. It selects by PCI address, so it keeps its cards when their names change.
func entry(resource string, more keys) string {
	var addresses []string
	for _, number := range cardsOf(resource) {
		addresses = append(addresses, addressOf(number))
	}
	all := keys{
		"resourceName": path.Base(resource),
		"rdmaHcaMax":   9,
		"apis":         []string{"devicePlugin", "dra"},
		"selectors":    keys{"pciAddresses": addresses},
		"exclude":      keys{"ifNames": "eth*"},
	}
	maps.Copy(all, more)
	text, _ := json.Marshal(all)
	return string(text)
}

// restingConfig uses the hook, so that each reading of the usage has the hook's open files.
func restingConfig() string {
	return simnode.Pools(entry(even, keys{"memlock": "1Gi"}), entry(odd, keys{"memlock": "1Gi"}))
}

func (w *world) randomConfig() string {
	if w.oneIn(5) {
		return simnode.Pools(w.randomEntry(odd))
	}
	return simnode.Pools(w.randomEntry(even), w.randomEntry(odd))
}

func (w *world) randomEntry(resource string) string {
	more := keys{
		"rdmaHcaMax":     pick(w, []int{1, 5, 50, 3000}),
		"numaHints":      w.oneIn(2),
		"allocationMode": pick(w, []string{"allDevices", "perDevice"}),
		"health":         pick(w, []any{false, keys{"gracePeriodSeconds": 0}, keys{"gracePeriodSeconds": 1, "minActiveDevices": 2}}),
	}
	if w.oneIn(2) {
		more["memlock"] = pick(w, []string{"1Gi", "64Gi", "unlimited"})
	}
	if w.oneIn(2) {
		more["envPresets"] = "nccl"
	}
	if w.oneIn(2) {
		more["env"] = keys{envList: "{devices}"}
	}
	return entry(resource, more)
}

func (w *world) configure(good string) {
	w.goodConfig = good
	w.Write(configFile, good)
}

func (w *world) spoilConfig() {
	w.awaitConfig() // or it would be open which was the last good one
	if w.oneIn(4) {
		w.Delete(configFile)
		return
	}
	w.Write(configFile, pick(w, []string{"", "{", `{"configList": [{"resourceName": "even"}]}`}))
}

// awaitConfig makes each instance read the file: the second signal is taken once the first is done with.
func (w *world) awaitConfig() {
	for _, i := range slices.Concat(w.instances, w.instances) {
		i.HangUp()
	}
}
