package check

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A grant is what the plugin has told the container about one pool.
type grant struct {
	// pool is the pool's name as it stands in the variables, such as RDMA_IB.
	pool    string
	devices []string
	// ports has entries such as mlx5_0:1. It is empty if all ports of the devices were granted.
	ports []string
	// lists holds the list of adapters that the pool has set for each library, by preset.
	lists map[string]string
	// requested is the number of adapters that the container asked for. It is 0 unless the container got fewer.
	requested int
}

// grants are those of one container. A process can also know of none, such as one that sshd has started.
type grants []grant

// grantsIn reads the grants from a container's variables, in the order of their names.
func grantsIn(env map[string]string) grants {
	var all grants
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pool, isGrant := strings.CutPrefix(name, config.GrantPrefix)
		if isGrant && env[name] != "" {
			all = append(all, grantOf(pool, env))
		}
	}
	return all
}

func grantOf(pool string, env map[string]string) grant {
	lists := map[string]string{}
	for _, preset := range config.Presets() {
		if list := env[config.CopyPrefix(preset)+pool]; list != "" {
			lists[preset] = list
		}
	}
	requested, _ := strconv.Atoi(env[config.RequestedPrefix+pool]) // it is usually not set
	return grant{
		pool:      pool,
		devices:   entriesOf(env[config.GrantPrefix+pool]),
		ports:     entriesOf(env[config.PortsPrefix+pool]),
		lists:     lists,
		requested: requested,
	}
}

// entriesOf splits a list at its commas, and leaves out empty entries.
func entriesOf(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (g grant) hasDevice(device string) bool { return slices.Contains(g.devices, device) }

func (g grant) hasPort(device string, port int) bool {
	if !g.hasDevice(device) {
		return false
	}
	return len(g.ports) == 0 || slices.Contains(g.ports, device+":"+strconv.Itoa(port))
}

// claimPrefix matches what stands before the pool's name in the variables of one request of a DRA claim.
var claimPrefix = regexp.MustCompile(`^CLAIM_[0-9A-F]{16}_\d+_`)

// isOfPool reports whether the grant comes from a pool. The pool is a resource such as rdma/ib, or just ib for that.
func (g grant) isOfPool(resource string) bool {
	if !strings.Contains(resource, "/") {
		resource = "rdma/" + resource
	}
	return claimPrefix.ReplaceAllString(g.pool, "") == config.EnvSuffix(resource)
}

// allowDevice reports whether the pod may use a device. A process that knows of no grant may use every device.
func (all grants) allowDevice(device string) bool {
	return len(all) == 0 || slices.ContainsFunc(all, func(g grant) bool { return g.hasDevice(device) })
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
	return slices.ContainsFunc(all, func(g grant) bool { return g.hasPort(device, port) })
}

// notAllowed returns those of the devices that the pod may not use.
func (all grants) notAllowed(devices []string) []string {
	return slices.DeleteFunc(slices.Clone(devices), all.allowDevice)
}

// missingFrom returns each granted device that is not among these, once.
func (all grants) missingFrom(devices []string) []string {
	var missing []string
	for _, g := range all {
		for _, name := range g.devices {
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
		isGranted := slices.ContainsFunc(all, func(g grant) bool { return g.isOfPool(resource) })
		if !isGranted {
			return fmt.Errorf("--pool has %s, but no %s variable names that pool: "+
				"request it, write its prefix, or leave --pool out", wording.Quote(resource), config.GrantPrefix+"*")
		}
	}
	return nil
}
