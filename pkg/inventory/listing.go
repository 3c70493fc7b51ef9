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
	summary
	// err is set if the listing failed. The other fields are then empty.
	err error
	// recorded is nil on a live host.
	recorded *netlinkFacts
	entries  []entry
	files    fileIndex
	cards    []rdma.Card
	model    string
}

// A summary is the part of a listing that changes without an event, and is cheap to poll.
type summary struct {
	// classEntries are the names in /sys/class/infiniband, and devEntries those in /dev/infiniband.
	classEntries, devEntries []string
	exclusive                bool
}

// An entry is a device in /sys/class/infiniband.
type entry struct {
	name string
	// dir is the device's folder.
	dir string
	// parent is the folder of the device's PCI function or SF, if it has one.
	parent string
	// subDevices are the SMI devices that belong to it.
	subDevices []entry
}

// listing lists all devices. It starts again if a device was renamed meanwhile,
// since that device would seem to be lost.
func (t tree) listing() listing {
	const retries = 2
	l := t.listOnce()
	for range retries {
		if l.err != nil || t.isWhole(l) {
			break
		}
		l = t.listOnce()
	}
	return l
}

// isWhole reports whether a listing has found each device's folder, and the devices still have the same names.
func (t tree) isWhole(l listing) bool {
	found := len(l.entries)
	for _, e := range l.entries {
		found += len(e.subDevices)
	}
	if found != len(l.classEntries) {
		return false
	}
	// Only a second look at the class folder shows a device that the first look has missed
	// during its rename, or that was renamed after its folder was found.
	names, err := t.deviceNames()
	return err == nil && slices.Equal(names, l.classEntries)
}

func (t tree) listOnce() listing {
	summary, recorded, err := t.summary()
	if err != nil {
		return listing{err: err}
	}
	files, err := t.deviceFiles(summary.devEntries)
	if err != nil {
		return listing{err: err}
	}
	var entries []entry
	for _, name := range summary.classEntries {
		if dir := t.folder(classDir + "/" + name); dir != "" {
			entries = append(entries, entry{name: name, dir: dir, parent: t.parentOf(dir)})
		}
	}
	return listing{
		summary:  summary,
		recorded: recorded,
		entries:  attachSubDevices(entries, files, recorded),
		files:    files,
	}
}

// summary reads the summary. For a snapshot with devices, it also returns the recorded netlink facts.
func (t tree) summary() (summary, *netlinkFacts, error) {
	classEntries, err := t.deviceNames()
	if err != nil {
		return summary{}, nil, err
	}
	devEntries, err := t.readDir(devDir, "")
	if err != nil {
		return summary{}, nil, err
	}
	s := summary{classEntries: classEntries, devEntries: devEntries}
	if len(classEntries) == 0 {
		return s, nil, nil // asking netlink for the mode would make the kernel load ib_core
	}
	recorded, err := t.recordedFacts()
	if err != nil {
		return summary{}, nil, err
	}
	if recorded != nil {
		s.exclusive = recorded.Exclusive
	} else {
		s.exclusive = exclusiveMode()
	}
	return s, recorded, nil
}

func (s summary) equal(other summary) bool {
	return s.exclusive == other.exclusive &&
		slices.Equal(s.classEntries, other.classEntries) &&
		slices.Equal(s.devEntries, other.devEntries)
}

// parentOf returns the folder of the PCI function or SF that a device's folder belongs to, or "".
func (t tree) parentOf(dir string) string {
	if parent := t.target(dir + "/device"); parent != "" {
		return parent
	}
	if strings.HasPrefix(dir, "/sys/devices/") {
		return path.Dir(path.Dir(dir)) // dir is PARENT/infiniband/NAME
	}
	return ""
}

// rdmamapMu guards rdmamap's paths, which are package variables.
var rdmamapMu sync.Mutex

// deviceNames returns the names in /sys/class/infiniband, in natural order.
func (t tree) deviceNames() ([]string, error) {
	rdmamapMu.Lock()
	rdmamap.RdmaClassDir = t.root + classDir
	names := rdmamap.GetRdmaDeviceList()
	rdmamapMu.Unlock()
	if len(names) == 0 {
		// rdmamap also returns an empty list after an error. Taking that
		// for a host without devices would withdraw every slot.
		return t.readDir(classDir, "")
	}
	slices.SortFunc(names, rdma.CompareNames)
	return names, nil
}
