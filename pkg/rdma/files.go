package rdma

import (
	"slices"
	"strings"
)

// A fileIndex holds the device files of all devices. It is built in one pass:
// rdmamap's own lookup rereads every device's files for each device.
type fileIndex struct {
	byDevice map[string][]File
	shared   []File
}

// deviceFiles relates the entries of /dev/infiniband to devices. Their numbers
// have gaps and need not agree, so only ibdev tells.
func (t tree) deviceFiles(entries []string) (fileIndex, error) {
	index := fileIndex{byDevice: map[string][]File{}}
	exists := make(map[string]bool, len(entries))
	for _, name := range entries {
		exists[name] = true
	}
	if exists[string(RDMACM)] {
		index.shared = []File{{RDMACM, devDir + "/" + string(RDMACM)}}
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
				kind := FileKind(strings.TrimRight(name, "0123456789"))
				index.byDevice[owner] = append(index.byDevice[owner], File{kind, devDir + "/" + name})
			}
		}
	}
	return index, nil
}

func (x fileIndex) of(device string) []File {
	return slices.Concat(x.byDevice[device], x.shared)
}
