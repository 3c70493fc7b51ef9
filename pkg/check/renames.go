package check

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// followRenames corrects the grants after a rename or a driver reload, and reports whether it has changed any.
//
// kubelet gives a restarted container the variables of its admission, but the container's device files are
// those of its own adapters. So the devices that have a file, and that no grant names, replace the names without one.
func (e *examination) followRenames(host rdma.Host) bool {
	var withFile, unnamed, stale []string
	for _, d := range host.Devices {
		if uverbsOf(d) == "" {
			continue
		}
		withFile = append(withFile, d.Name)
		if !e.mayUse(d.Name) {
			unnamed = append(unnamed, d.Name)
		}
	}
	for _, g := range e.grants {
		for _, name := range g.devices {
			if !slices.Contains(withFile, name) && !slices.Contains(stale, name) {
				stale = append(stale, name)
			}
		}
	}
	if len(stale) == 0 || len(unnamed) == 0 {
		return false
	}
	// If a container was given every file of the host, its files do not tell which adapters are its own.
	// The node's uplink could then replace an adapter that was lost.
	hasEveryFile := len(withFile) == len(host.Devices)
	hasMoreThanGranted := len(unnamed) > len(stale)
	if hasEveryFile && hasMoreThanGranted || e.isPrivileged() {
		return false
	}
	for i, g := range e.grants {
		e.grants[i] = g.replacing(stale, unnamed)
	}
	e.say(Note, fmt.Sprintf("the %s variables name %s, and this container's device files now lead to %s, so those are used",
		config.GrantPrefix+"*", strings.Join(stale, ", "), strings.Join(unnamed, ", ")))
	return true
}

// isPrivileged looks for a device file of the host that only a privileged container gets.
func (e *examination) isPrivileged() bool {
	_, err := os.Stat(filepath.Join(e.Root, "/dev/kmsg"))
	return err == nil
}

// replacing returns the grant with today's devices in place of its stale ones, with the same ports.
func (g grant) replacing(stale, today []string) grant {
	kept := only(g.devices, func(name string) bool { return !slices.Contains(stale, name) })
	if len(kept) == len(g.devices) {
		return g
	}
	ports := slices.Clone(g.ports)
	for _, entry := range g.ports {
		if device, number, _ := strings.Cut(entry, ":"); slices.Contains(stale, device) {
			for _, name := range today {
				ports = append(ports, name+":"+number)
			}
		}
	}
	g.devices, g.ports = slices.Concat(kept, today), ports
	return g
}
