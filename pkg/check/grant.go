package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A poolGrant is what the plugin has told the container about one pool.
type poolGrant struct{ grant.Description }

// grants are those of one container. A process can also know of none, such as one that sshd has started.
type grants []poolGrant

// grantsIn reads the grants from a container's variables, in the order of their names.
func grantsIn(env map[string]string) grants {
	var all grants
	for _, description := range grant.Describe(env) {
		all = append(all, poolGrant{description})
	}
	return all
}

// entriesOf splits a list at its commas, and leaves out empty entries.
func entriesOf(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (g poolGrant) hasDevice(device string) bool { return slices.Contains(g.Devices, device) }

func (g poolGrant) hasPort(device string, port int) bool {
	if !g.hasDevice(device) {
		return false
	}
	return len(g.Ports) == 0 || slices.Contains(g.Ports, device+":"+strconv.Itoa(port))
}

// isOfPool reports whether the grant comes from a pool. The pool is a resource such as rdma/ib, or just ib for that.
func (g poolGrant) isOfPool(resource string) bool {
	if !strings.Contains(resource, "/") {
		resource = "rdma/" + resource
	}
	return g.IsOf(resource)
}

// allowDevice reports whether the pod may use a device. A process that knows of no grant may use every device.
func (all grants) allowDevice(device string) bool {
	return len(all) == 0 || slices.ContainsFunc(all, func(g poolGrant) bool { return g.hasDevice(device) })
}

// allowPort reports whether the pod may use a port for its data.
func (all grants) allowPort(d rdma.Device, port int) bool {
	if d.Kind == rdma.Management {
		return false
	}
	if len(all) == 0 {
		return d.Kind != rdma.Accelerator // its ports mostly lead to other accelerators
	}
	return all.havePort(d.Name, port)
}

func (all grants) havePort(device string, port int) bool {
	return slices.ContainsFunc(all, func(g poolGrant) bool { return g.hasPort(device, port) })
}

// notAllowed returns those of the devices that the pod may not use.
func (all grants) notAllowed(devices []string) []string {
	return slices.DeleteFunc(slices.Clone(devices), all.allowDevice)
}

// missingFrom returns each granted device that is not among these, once.
func (all grants) missingFrom(devices []string) []string {
	var missing []string
	for _, g := range all {
		for _, name := range g.Devices {
			if !slices.Contains(devices, name) && !slices.Contains(missing, name) {
				missing = append(missing, name)
			}
		}
	}
	return missing
}

// checkPools returns an error if the container has no grant from one of the pools.
func (all grants) checkPools(resources []string) error {
	for _, resource := range resources {
		isGranted := slices.ContainsFunc(all, func(g poolGrant) bool { return g.isOfPool(resource) })
		if !isGranted {
			return fmt.Errorf("--pool has %s, but no %s variable names that pool: "+
				"request that pool in the container's limits, write its name with its prefix, or remove --pool", wording.Quote(resource), config.GrantPrefix+"*")
		}
	}
	return nil
}
