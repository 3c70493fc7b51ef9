package check

import (
	"slices"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// variables returns what the presets set for these devices, and warns where that would break a job.
func (pod Pod) variables(presets []string, devices []Device) (map[string]string, []Finding) {
	var adapters []pool.Member
	var indexes []int
	for _, d := range devices {
		if !d.Granted {
			continue
		}
		adapter := pool.Member{Device: rdma.Device{Name: d.Name}}
		for _, p := range d.Ports {
			if p.Working || !d.Working {
				adapter.Ports = append(adapter.Ports, p.port)
			}
			if p.Working {
				indexes = append(indexes, p.GIDIndex)
			}
		}
		adapters = append(adapters, adapter)
	}
	if len(presets) == 0 || len(devices) == 0 {
		return nil, nil
	} else if len(adapters) == 0 {
		return nil, []Finding{{Failure, "no granted device opens, so the variables of --preset cannot be set: recreate the pod"}}
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)

	var findings []Finding
	templates := map[string]string{}
	for _, preset := range presets {
		library := config.Libraries[preset]
		templates[library.List] = library.Template
		switch {
		case pod.Env[library.GIDIndex] != "":
		case len(indexes) > 1:
			findings = append(findings, Finding{OK, library.GIDIndex + " is left to the library, since the ports have different GID indexes"})
		case len(indexes) == 1 && indexes[0] != NoGID:
			templates[library.GIDIndex] = strconv.Itoa(indexes[0])
		}
	}
	for _, warning := range pool.NewGrant(templates, adapters).Warnings() {
		findings = append(findings, Finding{Warning, warning})
	}
	return pool.NewGrant(templates, adapters).Env, findings
}
