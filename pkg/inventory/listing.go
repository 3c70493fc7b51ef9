package inventory

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/Mellanox/rdmamap"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A listing is what the kernel tells about all devices without asking any firmware.
type listing struct {
	err      error
	recorded *netlinkFacts
	summary
	entries []entry
	files   fileIndex
	cards   []rdma.Card
}

// A summary is the part of a listing that changes without an event, and is cheap to poll.
type summary struct {
	classEntries, devEntries []string
	exclusive                bool
}

// An entry is a device in the class folder.
type entry struct {
	name string
	// dir is the device's folder, and parent that of its PCI function or SF, if any.
	dir, parent string
	// subDevices are the SMI devices that belong to it.
	subDevices []entry
}

// listing starts again if a device was renamed while it ran, since that device would seem to be lost.
func (t tree) listing() listing {
	const tries = 3
	for try := 1; ; try++ {
		l := t.listOnce()
		if l.err != nil || try == tries || t.isWhole(l) {
			return l
		}
	}
}

// isWhole reports whether a listing has found each device's folder, and the devices still have the same names.
func (t tree) isWhole(l listing) bool {
	found := len(l.entries)
	for _, e := range l.entries {
		found += len(e.subDevices)
	}
	names, err := t.deviceNames()
	return err == nil && found == len(names) && slices.Equal(names, l.classEntries)
}

func (t tree) listOnce() (l listing) {
	if l.summary, l.recorded, l.err = t.summary(); l.err != nil {
		return l
	}
	if l.files, l.err = t.deviceFiles(l.devEntries); l.err != nil {
		return l
	}
	for _, name := range l.classEntries {
		if dir := t.folder(classDir + "/" + name); dir != "" {
			l.entries = append(l.entries, entry{name: name, dir: dir, parent: t.parentOf(dir)})
		}
	}
	l.entries = attachSubDevices(l.entries, l.files, l.recorded)
	return l
}

func (t tree) summary() (s summary, recorded *netlinkFacts, err error) {
	if s.classEntries, err = t.deviceNames(); err != nil {
		return s, nil, err
	}
	if s.devEntries, err = t.readDir(devDir, ""); err != nil {
		return s, nil, err
	}
	if len(s.classEntries) == 0 {
		return s, nil, nil // asking netlink would make the kernel load ib_core
	}
	if recorded, err = t.recordedFacts(); recorded != nil {
		s.exclusive = recorded.Exclusive
	} else {
		s.exclusive = exclusiveMode()
	}
	return s, recorded, err
}

func (s summary) equal(other summary) bool {
	return s.exclusive == other.exclusive && slices.Equal(s.classEntries, other.classEntries) && slices.Equal(s.devEntries, other.devEntries)
}

func (t tree) parentOf(dir string) string {
	if parent := t.target(dir + "/device"); parent != "" || !strings.HasPrefix(dir, "/sys/devices/") {
		return parent
	}
	return path.Dir(path.Dir(dir))
}

// attachSubDevices moves each SMI device into its parent. An SMI device manages
// the planes of a port. It is on its parent's function, and never has a uverbs file.
func attachSubDevices(entries []entry, files fileIndex, recorded *netlinkFacts) []entry {
	onFunction := map[string][]string{}
	for _, e := range entries {
		if functionOf(e.parent) != "" {
			onFunction[e.parent] = append(onFunction[e.parent], e.name)
		}
	}
	parents := sync.OnceValue(func() map[string]string {
		if recorded != nil {
			return recorded.Parents
		}
		return subDeviceParents()
	})
	looksLikeSMI := func(name string) bool {
		return strings.HasPrefix(name, "smi") && !slices.ContainsFunc(files.byDevice[name], func(f rdma.File) bool { return f.Kind == rdma.Uverbs })
	}
	parentOf := func(e entry) string {
		names := onFunction[e.parent]
		if len(names) < 2 {
			return ""
		}
		if parent := parents()[e.name]; parent != "" {
			return parent
		}
		// Without netlink's answer only the name tells it from an adapter whose uverbs file is late.
		if i := slices.IndexFunc(names, func(name string) bool { return !looksLikeSMI(name) }); i >= 0 && looksLikeSMI(e.name) {
			return names[i]
		}
		return ""
	}
	var devices []entry
	subDevices := map[string][]entry{}
	for _, e := range entries {
		if parent := parentOf(e); parent != "" {
			subDevices[parent] = append(subDevices[parent], e)
		} else {
			devices = append(devices, e)
		}
	}
	for i := range devices {
		devices[i].subDevices = subDevices[devices[i].name]
	}
	return devices
}

// rdmamapMu guards rdmamap's paths, which are package variables.
var rdmamapMu sync.Mutex

func (t tree) deviceNames() ([]string, error) {
	rdmamapMu.Lock()
	rdmamap.RdmaClassDir = t.root + classDir
	names := rdmamap.GetRdmaDeviceList()
	rdmamapMu.Unlock()
	if len(names) == 0 {
		// rdmamap answers an error with an empty list, which would withdraw every slot.
		return t.readDir(classDir, "")
	}
	slices.SortFunc(names, rdma.CompareNames)
	return names, nil
}
