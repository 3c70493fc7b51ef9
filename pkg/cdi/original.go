package cdi

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/regular"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Pods admitted under Mellanox's plugin hold names of this kind, by PCI
// address, and that plugin deletes its specs as it exits.
const (
	originalKind = "nvidia.com/net-rdma"
	originalFile = filePrefix + "net-rdma.json"
)

// originalDevices defines those names for the pooled devices. A name that two
// files define resolves to nothing, so each is either ours or a leftover's.
// It also returns the leftovers whose names are all ours, and that must go.
func originalDevices(pooled []pool.Member, leftovers map[string][]string) (devices []specs.Device, replaced []string) {
	members := map[string][]pool.Member{}
	for _, m := range pooled {
		if d := m.Device; d.PCI.Address != "" && d.Kind != rdma.SF && len(m.Files) > 0 {
			members[d.PCI.Address] = append(members[d.PCI.Address], m)
		}
	}
	leftovers = maps.Clone(leftovers)
	// A leftover that must stay keeps its names, which can make another stay too.
	for again := true; again; {
		again = false
		for file, names := range leftovers {
			if strings.HasPrefix(file, "nvidia.com") && !slices.ContainsFunc(names, func(n string) bool { return members[n] == nil }) {
				continue
			}
			for _, name := range names {
				delete(members, name)
			}
			delete(leftovers, file)
			again = true
		}
	}
	for _, address := range slices.Sorted(maps.Keys(members)) {
		devices = appendDevice(devices, address, pool.Files(members[address]))
	}
	return devices, slices.Sorted(maps.Keys(leftovers))
}

// leftovers returns the names in each foreign spec of the original's kind.
func (s *Store) leftovers(entries []os.DirEntry) map[string][]string {
	leftovers := map[string][]string{}
	for _, entry := range entries {
		if !isSpec(entry.Name()) || isOurs(entry.Name()) {
			continue
		}
		var spec specs.Spec
		data, err := regular.ReadFile(filepath.Join(s.dir, entry.Name()))
		if err != nil || !bytes.Contains(data, []byte(originalKind)) || yaml.Unmarshal(data, &spec) != nil || spec.Kind != originalKind {
			continue
		}
		for _, d := range spec.Devices {
			leftovers[entry.Name()] = append(leftovers[entry.Name()], d.Name)
		}
	}
	return leftovers
}
