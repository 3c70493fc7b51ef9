package inventory

import (
	"slices"

	"github.com/Mellanox/rdmamap"
)

// Counters returns all counters of a port, on the host under root. Each costs a command to the firmware.
// It returns none in a pod's own network namespace, where the kernel hides them.
func Counters(root, device string, port int) map[string]uint64 {
	rdmamapMu.Lock()
	defer rdmamapMu.Unlock()
	rdmamap.RdmaClassDir = newTree(root).root + classDir

	// A driver can lack either folder. rdmamap's call for both returns nothing then.
	standard, _ := rdmamap.GetRdmaSysfsStats(device, port)
	ofDriver, _ := rdmamap.GetRdmaSysfsHwStats(device, port)
	counters := map[string]uint64{}
	for _, entry := range slices.Concat(standard, ofDriver) {
		counters[entry.Name] = entry.Value
	}
	return counters
}
