package config

import (
	"maps"
	"strconv"
	"strings"
)

// A container learns its grant from variables. Each name is one of these prefixes and then
// the pool's [EnvSuffix], as in RDMA_DEVICES_RDMA_IB.
const (
	// GrantPrefix starts the variable that lists the devices.
	GrantPrefix = "RDMA_DEVICES_"
	// PortsPrefix starts the variable that lists the ports. It is set only if the devices have other ports too.
	PortsPrefix = "RDMA_PORTS_"
	// RequestedPrefix starts the variable that counts the adapters that the container asked for.
	// It is set only if the container got fewer, because the pool has lost some.
	RequestedPrefix = "RDMA_REQUESTED_"
	// HookPrefix starts the variable which tells that the grant has the hook. Its value is the pool's Memlock.
	HookPrefix = "RDMA_HOOK_"
)

// HookApplied is the variable that the hook's CDI spec sets. A container has it only if the runtime has read that spec.
const HookApplied = "RDMA_CDI_HOOK"

// CopyPrefix starts the variable that holds a copy of the pool's list of adapters for one library. The copy
// tells exec that the pool is meant for that library, and whether the job has set a list of its own.
func CopyPrefix(preset string) string { return "RDMA_" + strings.ToUpper(preset) + "_LIST_" }

var toUnderscores = strings.NewReplacer("/", "_", ".", "_", "-", "_")

// EnvSuffix returns a resource as it stands in the name of a variable: RDMA_IB for rdma/ib.
func EnvSuffix(resource string) string { return strings.ToUpper(toUnderscores.Replace(resource)) }

// EnvSuffix returns the pool's name in the variables that describe a grant.
func (p Pool) EnvSuffix() string { return EnvSuffix(p.Resource()) }

// EnvName returns the variable that lists a container's devices from this pool.
func (p Pool) EnvName() string { return GrantPrefix + p.EnvSuffix() }

// DescribesGrant reports whether a variable is one of the plugin's own for this pool, such as [Pool.EnvName].
func (p Pool) DescribesGrant(variable string) bool {
	return strings.HasPrefix(variable, "RDMA_") && strings.HasSuffix(variable, "_"+p.EnvSuffix())
}

// Variables returns every variable that a container gets, with its placeholders.
func (p Pool) Variables() map[string]string {
	variables := map[string]string{}
	for _, preset := range p.EnvPresets {
		library := Libraries[preset]
		variables[library.List] = library.Template
	}
	maps.Copy(variables, p.Env)
	for preset, library := range Libraries {
		if list := variables[library.List]; selectsGrantedDevices(list) {
			variables[CopyPrefix(preset)+p.EnvSuffix()] = list
		}
	}
	variables[p.EnvName()] = DevicesPlaceholder
	if p.UsesHook() {
		variables[HookPrefix+p.EnvSuffix()] = strconv.FormatUint(p.Memlock, 10)
	}
	return variables
}

// selectsGrantedDevices reports whether a library's list tells the library to use the pool's devices.
func selectsGrantedDevices(list string) bool {
	namesDevices := placeholder.MatchString(list)
	isNegated := strings.HasPrefix(list, "^") // the library uses every device that is not in the list
	return namesDevices && !isNegated
}
