package inventory

import (
	"cmp"
	"strings"
	"sync"
)

// attachSubDevices returns the entries without the SMI devices, which it moves into the subDevices
// of their parents. An SMI device manages the planes of a port. It is on the same PCI function
// as its parent, and never has a uverbs file.
func attachSubDevices(entries []entry, files fileIndex, recorded *netlinkFacts) []entry {
	namesOnFunction := map[string][]string{}
	for _, e := range entries {
		if functionOf(e.parent) != "" {
			namesOnFunction[e.parent] = append(namesOnFunction[e.parent], e.name)
		}
	}
	// Most hosts have one device on each function, so netlink is asked only when it is needed.
	netlinkParents := sync.OnceValue(func() map[string]string {
		if recorded != nil {
			return recorded.Parents
		}
		return subDeviceParents(dumpRDMA)
	})

	var devices []entry
	subDevices := map[string][]entry{}
	for _, e := range entries {
		parent := ""
		if names := namesOnFunction[e.parent]; len(names) > 1 {
			parent = cmp.Or(netlinkParents()[e.name], guessParent(e.name, names, files))
		}
		if parent == "" {
			devices = append(devices, e)
		} else {
			subDevices[parent] = append(subDevices[parent], e)
		}
	}
	for i := range devices {
		devices[i].subDevices = subDevices[devices[i].name]
	}
	return devices
}

// guessParent returns the parent of an SMI device when netlink does not tell it, and "" for any
// other device. namesOnFunction are the names of all devices on the same PCI function.
func guessParent(name string, namesOnFunction []string, files fileIndex) string {
	if !looksLikeSMI(name, files) {
		return ""
	}
	for _, other := range namesOnFunction {
		if !looksLikeSMI(other, files) {
			return other
		}
	}
	return ""
}

// looksLikeSMI needs the name too, since an ordinary adapter also has no uverbs file for a moment.
func looksLikeSMI(name string, files fileIndex) bool {
	return strings.HasPrefix(name, "smi") && !files.hasUverbs(name)
}
