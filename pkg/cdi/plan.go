package cdi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A folder is what a plan needs to know of /var/run/cdi.
type folder struct {
	// files holds the specs that this instance has written or inherited.
	files map[string]fileState
	// leftovers holds the names in each foreign spec of the original's kind.
	leftovers map[string][]string
}

type fileState struct {
	// inherited tells that the file was there at start, and that this instance has not written it.
	inherited bool
	// othersOwn tells that another instance is running and maintains it.
	othersOwn bool
	// wasInUse tells that this was so at start.
	wasInUse bool
}

// A plan is what to do to the folder, in this order.
type plan struct {
	write  []specFile
	remove []string
	// replaced are the leftovers whose names are all in what is written.
	replaced []string
}

type specFile struct {
	name, kind string
	// resource is empty for the file of the original's names.
	resource string
	devices  []specs.Device
	// numbers differs when a major or a minor does.
	numbers string
}

// makePlan does no I/O.
func makePlan(snapshot *pool.Snapshot, f folder) plan {
	var p plan
	var members []pool.Member
	known := map[string]bool{}
	for _, each := range snapshot.Pools {
		known[fileName(each)] = true
		members = append(members, each.Members...)
		p.add(specFile{fileName(each), kind, each.Config.Resource(), poolDevices(each), numbers(each.Members)})
	}
	// While pools wait for labels, pods may hold names of the original's that we would leave out.
	if !f.files[originalFile].inherited || len(snapshot.Waiting) == 0 {
		var devices []specs.Device
		devices, p.replaced = originalDevices(members, f.leftovers)
		p.add(specFile{name: originalFile, kind: originalKind, devices: devices, numbers: numbers(members)})
	}

	knowsEveryPool := len(snapshot.Waiting)+len(snapshot.Skipped) == 0
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		state := f.files[name]
		wanted := slices.ContainsFunc(p.write, func(spec specFile) bool { return spec.name == name })
		// A file that an instance was using at our start may be another installation's.
		isOurs := !state.inherited || known[name] || knowsEveryPool && (!state.wasInUse || name == originalFile)
		if !wanted && !state.othersOwn && isOurs {
			p.remove = append(p.remove, name)
		}
	}
	return p
}

// add leaves out a spec without devices, which would be invalid.
func (p *plan) add(spec specFile) {
	if len(spec.devices) > 0 {
		p.write = append(p.write, spec)
	}
}

func numbers(members []pool.Member) string {
	var text strings.Builder
	for _, m := range members {
		for _, f := range m.Device.Files {
			fmt.Fprint(&text, f.Number, " ")
		}
	}
	return text.String()
}
