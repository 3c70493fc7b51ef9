package cdi

import (
	"strconv"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// planPools returns one spec for each pool, which gives its device files.
func (f *Folder) planPools(snapshot *pool.Snapshot) []plan {
	if !f.duties.Pools {
		return nil
	}
	var plans []plan
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		next := planFiles(poolFile(resource), grant.DeviceKind, p.Definitions())
		if len(p.Members) > 0 {
			next.neededBy = resource
		}
		plans = append(plans, next)
	}
	return plans
}

// planFiles returns a spec that gives device files.
//
// A runtime remembers the major and minor number of each device file until a spec changes.
// So the stamp has those numbers, and the spec is written again when a driver gives its files new ones.
func planFiles(file, kind string, definitions []pool.Definition) plan {
	spec := specs.Spec{Kind: kind}
	var numbers strings.Builder
	for _, d := range definitions {
		spec.Devices = append(spec.Devices, newDevice(d.Name, givingFiles(d.Files)))
		for _, m := range d.Members {
			for _, deviceFile := range m.Device.Files {
				numbers.WriteString(strconv.FormatUint(deviceFile.Number, 10) + " ")
			}
		}
	}
	return plan{file: file, spec: spec, stamp: numbers.String()}
}
