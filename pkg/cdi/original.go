package cdi

// This file serves the pods that Mellanox's plugin has admitted, which is called the original here.
// They hold one CDI name for each PCI address, and that plugin deletes its specs as it exits.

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

const (
	originalKind = "nvidia.com/net-rdma"
	// The original deletes each file with this prefix as it starts. So after a move back, no name is defined twice.
	originalPrefix = "nvidia.com"
	// originalFile is where this plugin defines the original's names.
	originalFile = originalPrefix + "-k8s-rdma-shared-dp.json"
	// firstOriginalFile is where the first releases of this plugin defined them.
	firstOriginalFile = filePrefix + "net-rdma.json"
)

// renameFirstOriginalFile moves that spec in one step, so that its names are defined exactly once at all times.
func (f *Folder) renameFirstOriginalFile() {
	if f.duties.Pools {
		_ = os.Rename(f.path(firstOriginalFile), f.path(originalFile)) // it is usually not there
	}
}

// planOriginal returns the spec of the original's names. Each gives every file of its adapter, as the original did.
func (f *Folder) planOriginal(snapshot *pool.Snapshot) []plan {
	if !f.duties.Pools {
		return nil
	}
	defined := originalNamesIn(f.dir)
	adapters := adaptersByAddress(snapshot, defined[originalFile])
	delete(defined, originalFile)
	addresses, replaced := shareOutNames(slices.Sorted(maps.Keys(adapters)), defined)

	var definitions []pool.Definition
	for _, address := range addresses {
		d := pool.Definition{Name: originalKind + "=" + address}
		for _, device := range adapters[address] {
			d.Members = append(d.Members, pool.Member{Device: device})
			for _, file := range device.Files {
				d.Files = append(d.Files, file.Path)
			}
		}
		slices.SortFunc(d.Files, rdma.CompareNames)
		d.Files = slices.Compact(d.Files)
		definitions = append(definitions, d)
	}
	p := planFiles(originalFile, originalKind, definitions)
	p.replaces = replaced
	return []plan{p}
}

// adaptersByAddress returns the devices that should have a name: those in a pool, and those whose address has a name already.
// So all installations on a node come to the same spec, whatever their pools are.
func adaptersByAddress(snapshot *pool.Snapshot, named []string) map[string][]rdma.Device {
	adapters := map[string][]rdma.Device{}
	for i, d := range snapshot.Host.Devices {
		address := d.PCI.Address
		hasOwnAddress := address != "" && d.Kind != rdma.SF
		isWanted := snapshot.IsInAPool(i) || slices.Contains(named, address)
		if hasOwnAddress && isWanted && len(d.Files) > 0 {
			adapters[address] = append(adapters[address], d)
		}
	}
	return adapters
}

// shareOutNames decides which names our spec gets, and which of the other specs it replaces.
// others holds the names in each of those specs, by file.
//
// A runtime resolves no name that two files define. So a spec that the original has left behind is
// replaced if our spec can take over all of its names. Any other spec stays, and keeps all of its names.
func shareOutNames(wanted []string, others map[string][]string) (ours, replaced []string) {
	ours, replaced = slices.Clone(wanted), slices.Sorted(maps.Keys(others))
	mustStay := func(file string) bool {
		isNotOurs := func(name string) bool { return !slices.Contains(ours, name) }
		return !strings.HasPrefix(file, originalPrefix) || slices.ContainsFunc(others[file], isNotOurs)
	}
	// A spec that stays takes names away from ours, which can make a further spec stay.
	for {
		i := slices.IndexFunc(replaced, mustStay)
		if i < 0 {
			return ours, replaced
		}
		kept := others[replaced[i]]
		ours = slices.DeleteFunc(ours, func(name string) bool { return slices.Contains(kept, name) })
		replaced = slices.Delete(replaced, i, i+1)
	}
}

// originalNamesIn returns, by file, the names in each spec of the original's kind.
func originalNamesIn(dir string) map[string][]string {
	defined := map[string][]string{}
	for _, file := range filesIn(dir) {
		if !mayDefineOriginalNames(file) {
			continue
		}
		data, err := hostfs.ReadFile(filepath.Join(dir, file), specMiB)
		if err != nil || !bytes.Contains(data, []byte(originalKind)) { // the search is much quicker than the decoder
			continue
		}
		var spec specs.Spec
		if yaml.Unmarshal(data, &spec) != nil || spec.Kind != originalKind {
			continue
		}
		for _, d := range spec.Devices {
			defined[file] = append(defined[file], d.Name)
		}
	}
	return defined
}

func mayDefineOriginalNames(file string) bool {
	isSpec := filepath.Ext(file) == ".json" || filepath.Ext(file) == ".yaml"
	isOfAnotherKind := strings.HasPrefix(file, filePrefix) && file != firstOriginalFile
	return isSpec && !isOfAnotherKind
}
