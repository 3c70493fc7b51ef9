package inventory

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// fileClassDirs are the folders of sysfs that have an entry for each device file of an adapter.
var fileClassDirs = []string{"/sys/class/infiniband_verbs", "/sys/class/infiniband_mad", "/sys/class/infiniband_cm"}

// A fileIndex holds the device files of all devices. It is built in one pass:
// rdmamap's own lookup would read the files of all devices again for each device.
type fileIndex struct {
	// byDevice is keyed by a device's name. Files whose owner could not be read are under "".
	byDevice map[string][]rdma.File
	// shared are the files that belong to every device.
	shared []rdma.File
}

// deviceFiles finds the owner of each entry of /dev/infiniband. Only the attribute ibdev tells the
// owner: the numbers of the files have gaps, and uverbs1 need not belong to the same device as umad1.
func (t tree) deviceFiles(devEntries []string) (fileIndex, error) {
	exists := make(map[string]bool, len(devEntries))
	for _, name := range devEntries {
		exists[name] = true
	}
	index := fileIndex{byDevice: map[string][]rdma.File{}}
	if exists[string(rdma.RDMACM)] {
		index.shared = []rdma.File{t.deviceFile(string(rdma.RDMACM))}
	}
	for _, class := range fileClassDirs {
		names, err := t.readDir(class, "")
		if err != nil {
			return fileIndex{}, err
		}
		for _, name := range names {
			if !exists[name] {
				continue
			}
			dir := t.folder(class + "/" + name)
			if dir == "" {
				continue
			}
			owner := t.text(dir + "/ibdev")
			index.byDevice[owner] = append(index.byDevice[owner], t.deviceFile(name))
		}
	}
	return index, nil
}

func (t tree) deviceFile(name string) rdma.File {
	file := rdma.File{Kind: rdma.KindOf(name), Path: devDir + "/" + name}
	var stat unix.Stat_t
	if err := unix.Stat(t.root+file.Path, &stat); err == nil {
		file.Number = stat.Rdev
	}
	return file
}

// of returns the files of a device and of its sub-devices, and the shared files.
func (x fileIndex) of(d rdma.Device) []rdma.File {
	files := slices.Clone(x.byDevice[d.Name])
	for _, name := range d.SubDevices {
		files = append(files, x.byDevice[name]...)
	}
	return append(files, x.shared...)
}

func (x fileIndex) hasUverbs(device string) bool {
	return slices.ContainsFunc(x.byDevice[device], func(f rdma.File) bool { return f.Kind == rdma.Uverbs })
}

// hasUnknownOwner reports whether the ibdev of a device file could not be read.
func (x fileIndex) hasUnknownOwner() bool { return len(x.byDevice[""]) > 0 }
