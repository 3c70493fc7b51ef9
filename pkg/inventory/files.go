package inventory

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A fileIndex holds the device files of all devices. It is built in one pass:
// rdmamap's own lookup rereads every device's files for each device.
type fileIndex struct {
	byDevice map[string][]rdma.File
	shared   []rdma.File
}

// deviceFiles relates the entries of /dev/infiniband to devices. Their numbers
// have gaps and need not agree, so only ibdev tells.
func (t tree) deviceFiles(entries []string) (fileIndex, error) {
	index := fileIndex{byDevice: map[string][]rdma.File{}}
	exists := make(map[string]bool, len(entries))
	for _, name := range entries {
		exists[name] = true
	}
	if exists[string(rdma.RDMACM)] {
		index.shared = []rdma.File{t.deviceFile(string(rdma.RDMACM))}
	}
	for _, class := range []string{"/sys/class/infiniband_verbs", "/sys/class/infiniband_mad", "/sys/class/infiniband_cm"} {
		names, err := t.readDir(class, "")
		if err != nil {
			return fileIndex{}, err
		}
		for _, name := range names {
			if !exists[name] {
				continue
			}
			if dir := t.folder(class + "/" + name); dir != "" {
				owner := t.text(dir + "/ibdev")
				index.byDevice[owner] = append(index.byDevice[owner], t.deviceFile(name))
			}
		}
	}
	return index, nil
}

func (t tree) deviceFile(name string) rdma.File {
	f := rdma.File{Kind: rdma.KindOf(name), Path: devDir + "/" + name}
	var stat unix.Stat_t
	if unix.Stat(t.root+f.Path, &stat) == nil {
		f.Number = stat.Rdev
	}
	return f
}

// of returns the files of a device and of its sub-devices.
func (x fileIndex) of(d rdma.Device) []rdma.File {
	files := slices.Clone(x.byDevice[d.Name])
	for _, name := range d.SubDevices {
		files = append(files, x.byDevice[name]...)
	}
	return append(files, x.shared...)
}

// hasUnknownOwner reports whether the ibdev of a device file could not be read.
func (x fileIndex) hasUnknownOwner() bool { return len(x.byDevice[""]) > 0 }
