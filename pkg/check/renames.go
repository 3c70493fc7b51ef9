package check

import (
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// renames tell how the names in the grants differ from today's, after a rename or a driver reload.
//
// kubelet gives a restarted container the variables from the time when the pod was admitted, and so the old
// names. But the container's device files still lead to its own adapters. So the files tell the new names.
type renames struct {
	// stale are the granted names for which the container has no device file.
	stale []string
	// current are the devices for which it has a file, and that no grant names.
	current []string
}

// findRenames reports whether the grants need correcting, and can be corrected safely.
func (pod Pod) findRenames(host rdma.Host, granted grants) (r renames, found bool) {
	withFile := deviceNames(only(host.Devices, hasUverbs))
	r = renames{stale: granted.missingFrom(withFile), current: granted.notAllowed(withFile)}
	if len(r.stale) == 0 || len(r.current) == 0 {
		return renames{}, false
	}
	// If a container was given every file of the host, its files do not tell which adapters are its own.
	// The node's uplink could then replace an adapter that was lost.
	hasEveryFile := len(withFile) == len(host.Devices)
	hasMoreThanGranted := len(r.current) > len(r.stale)
	wasGivenEveryFile := hasEveryFile && hasMoreThanGranted
	if wasGivenEveryFile || pod.isPrivileged() {
		return renames{}, false
	}
	return r, true
}

// isPrivileged looks for a device file of the host that only a privileged container gets.
func (pod Pod) isPrivileged() bool { return pod.hasFile("/dev/kmsg") }

func (r renames) findings() []Finding {
	return []Finding{notef("the %s variables name %s, "+
		"but this container's device files now belong to %s, so the new names are used",
		config.GrantPrefix+"*", strings.Join(r.stale, ", "), strings.Join(r.current, ", "))}
}

// applyTo returns the grants with the current names in place of the stale ones.
func (r renames) applyTo(granted grants) grants {
	var corrected grants
	for _, g := range granted {
		corrected = append(corrected, r.correct(g))
	}
	return corrected
}

// correct gives all current devices to a grant that has a stale name. They get the port numbers of its stale devices.
func (r renames) correct(g poolGrant) poolGrant {
	if !slices.ContainsFunc(g.Devices, r.isStale) {
		return g
	}
	ports := slices.Clone(g.Ports)
	for _, entry := range g.Ports {
		device, number, _ := strings.Cut(entry, ":")
		if !r.isStale(device) {
			continue
		}
		for _, name := range r.current {
			ports = append(ports, name+":"+number)
		}
	}
	kept := slices.DeleteFunc(slices.Clone(g.Devices), r.isStale)
	g.Devices = slices.Concat(kept, r.current)
	g.Ports = ports
	return g
}

func (r renames) isStale(device string) bool { return slices.Contains(r.stale, device) }
