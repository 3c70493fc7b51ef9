package cdi

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// removeStale removes each of our specs that no instance looks after, and in which a name gives another adapter's
// file. That happens when a driver is reloaded while the folder is full, or while the spec's pool waits for labels.
func removeStale(dir string, host rdma.Host) (err error) {
	entries, _ := os.ReadDir(dir) // there is no folder before the first spec
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		isPool := strings.HasPrefix(name, filePrefix) && !strings.HasPrefix(name, claimPrefix) && filepath.Ext(name) == ".json"
		if (isPool || name == originalFile) && !hostfs.Locked(path) && misleads(devicesIn(path), host) {
			err = errors.Join(err, removeFile(path))
		}
	}
	return err
}

// misleads goes by the names of single adapters, which every spec has. Ours end in the key, and the original's are the PCI address.
func misleads(devices []specs.Device, host rdma.Host) bool {
	owners := map[string]*rdma.Device{}
	for i, d := range host.Devices {
		for _, f := range d.Files {
			owners[f.Path] = &host.Devices[i]
		}
	}
	return slices.ContainsFunc(devices, func(d specs.Device) bool {
		_, key, single := strings.Cut(d.Name, ":")
		return single && slices.ContainsFunc(d.ContainerEdits.DeviceNodes, func(n *specs.DeviceNode) bool {
			if n == nil || rdma.KindOf(n.Path) == rdma.RDMACM { // all adapters share it
				return false
			}
			owner := owners[n.Path]
			return owner != nil && owner.Key != key && owner.PCI.Address != d.Name
		})
	})
}
