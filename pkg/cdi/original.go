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

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Pods admitted under Mellanox's plugin hold names of this kind, by PCI
// address, and that plugin deletes its specs as it exits.
const (
	originalKind = "nvidia.com/net-rdma"
	// That plugin also deletes each nvidia.com* file as it starts. So after a move back, no name is defined twice.
	originalFile = "nvidia.com-k8s-rdma-shared-dp.json"
	// releasedFile is where the first releases kept the same spec.
	releasedFile = filePrefix + "net-rdma.json"
)

// originalNames defines those names, with every file of the adapter as that plugin gave them.
//
// A name stays defined while its adapter is on the host. So all instances on a
// node come to the same spec, whatever their pools are.
//
// A name that two files define resolves to nothing, so each is either ours or a
// leftover's. It also returns the leftovers whose names are all ours, and that must go.
func originalNames(snapshot *pool.Snapshot, defined map[string][]string) (grants []pool.Grant, replaced []string) {
	members := map[string][]pool.Member{}
	for i, d := range snapshot.Host.Devices {
		pooled := slices.ContainsFunc(snapshot.Pools, func(p *pool.Pool) bool { return !p.Retired() && p.Verdicts[i].In })
		if (pooled || slices.Contains(defined[originalFile], d.PCI.Address)) && d.PCI.Address != "" && d.Kind != rdma.SF && len(d.Files) > 0 {
			m := pool.Member{Device: d}
			for _, f := range d.Files {
				m.Files = append(m.Files, f.Path)
			}
			members[d.PCI.Address] = append(members[d.PCI.Address], m)
		}
	}
	leftovers := maps.Clone(defined)
	delete(leftovers, originalFile)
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
		g := pool.NewGrant(nil, members[address])
		g.CDINames = []string{originalKind + "=" + address}
		grants = append(grants, g)
	}
	return grants, slices.Sorted(maps.Keys(leftovers))
}

// definedOriginalNames returns the names in each spec of the original's kind.
func definedOriginalNames(dir string) map[string][]string {
	defined := map[string][]string{}
	entries, _ := os.ReadDir(dir) // there is no folder before the first spec
	for _, entry := range entries {
		if !mayDefineOriginalNames(entry.Name()) {
			continue
		}
		var spec specs.Spec
		data, err := hostfs.ReadFile(filepath.Join(dir, entry.Name()), specMiB)
		if err != nil || !bytes.Contains(data, []byte(originalKind)) || yaml.Unmarshal(data, &spec) != nil || spec.Kind != originalKind {
			continue
		}
		for _, d := range spec.Devices {
			defined[entry.Name()] = append(defined[entry.Name()], d.Name)
		}
	}
	return defined
}

func mayDefineOriginalNames(file string) bool {
	isSpec := filepath.Ext(file) == ".json" || filepath.Ext(file) == ".yaml"
	return file == releasedFile || isSpec && !strings.HasPrefix(file, filePrefix)
}
