// Package config parses the config file, and decides whether an edit comes into force.
//
// It forgives whatever has one clear meaning, and reports the rest with its
// position and its fix.
package config

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// A Config is the usable part of a file, with defaults filled in.
type Config struct {
	// RescanInterval is 0 to scan on events only.
	RescanInterval time.Duration
	SetLinksUp     bool
	// Pools may repeat a resource: the first entry that fits the node applies.
	Pools []Pool
	// Skipped names the resources of the entries that were left out for a fault.
	Skipped []string
}

// A Pool is an entry of configList.
type Pool struct {
	Prefix, Name string
	// Slots is rdmaHcaMax: for the whole pool, or with PerDevice for each device.
	Slots            int
	Include, Exclude selector.Selector
	NodeSelector     map[string]string
	// Health is nil if port state is to be ignored.
	Health      *Health
	PerDevice   bool
	NUMAHints   bool
	DeviceFiles []rdma.FileKind
	EnvPresets  []string
	// Env holds further variables, with their placeholders. It wins over EnvPresets.
	Env map[string]string
	// APIs is never empty.
	APIs []API
	// Memlock is in bytes, or [Unlimited]. It is 0 to leave the limit alone.
	Memlock  uint64         `json:",omitempty"`
	Networks []rdma.Network `json:",omitempty"`
	// SkipStartCheck is "startCheck": false.
	SkipStartCheck bool `json:",omitempty"`
	// WithholdUplink leaves out the adapter that carries the node's default route.
	WithholdUplink bool `json:",omitempty"`
}

// Health makes slots depend on the state of ports.
type Health struct {
	// MinActive is a number of devices, or [AllDevices].
	MinActive int
	Grace     time.Duration
	// OnlyDownCounts is for a pool with no health key. A port in INIT then serves, since the subnet manager's own pod needs it.
	OnlyDownCounts bool
	// MinRateGbps is 0 if any rate will do.
	MinRateGbps float64
	// MaxFlaps counts only if LimitsFlaps is set.
	MaxFlaps    int
	LimitsFlaps bool
}

// AllDevices is minActiveDevices: "all".
const AllDevices = -1

// An API is a way in which pods ask Kubernetes for a pool.
type API string

// The APIs.
const (
	DevicePlugin API = "devicePlugin"
	DRA          API = "dra"
)

// MaxSlots limits the slots of all pools on a node together, and so the plugin's memory.
const MaxSlots = 3_000_000

// Allows reports whether the pool may be served through an API.
func (p Pool) Allows(api API) bool { return slices.Contains(p.APIs, api) }

// Variables returns every variable that a container gets, with its placeholders.
func (p Pool) Variables() map[string]string {
	variables := map[string]string{}
	for _, preset := range p.EnvPresets {
		library := Libraries[preset]
		variables[library.List] = library.Template
	}
	maps.Copy(variables, p.Env)
	for preset, library := range Libraries {
		if list := variables[library.List]; placeholder.MatchString(list) && !strings.HasPrefix(list, "^") { // that leaves them out
			variables[CopyPrefix(preset)+p.EnvSuffix()] = list
		}
	}
	variables[p.EnvName()] = DevicesPlaceholder
	if p.UsesHook() {
		variables[HookPrefix+p.EnvSuffix()] = strconv.FormatUint(p.Memlock, 10)
	}
	return variables
}

// Resource returns the name that pods request.
func (p Pool) Resource() string { return p.Prefix + "/" + p.Name }

// Mode returns the pool's allocationMode.
func (p Pool) Mode() string {
	if p.PerDevice {
		return "perDevice"
	}
	return "allDevices"
}

// EnvName returns the variable that lists a container's devices from this pool.
func (p Pool) EnvName() string { return GrantPrefix + p.EnvSuffix() }

// DescribesGrant reports whether a variable is one of the plugin's own for this pool, such as [Pool.EnvName].
func (p Pool) DescribesGrant(variable string) bool {
	return strings.HasPrefix(variable, "RDMA_") && strings.HasSuffix(variable, "_"+p.EnvSuffix())
}

// EnvSuffix returns the pool's name in the variables that describe a grant.
func (p Pool) EnvSuffix() string { return EnvSuffix(p.Resource()) }

// EnvSuffix returns a resource as it stands in the name of a variable.
func EnvSuffix(resource string) string { return strings.ToUpper(toUnderscores.Replace(resource)) }

var toUnderscores = strings.NewReplacer("/", "_", ".", "_", "-", "_")

// UsesLabels reports whether any pool has a nodeSelector.
func (c *Config) UsesLabels() bool {
	for _, p := range c.Pools {
		if len(p.NodeSelector) > 0 {
			return true
		}
	}
	return false
}

// Uses reports whether any pool may be served through an API.
func (c *Config) Uses(api API) bool {
	return slices.ContainsFunc(c.Pools, func(p Pool) bool { return p.Allows(api) })
}

// Resources returns each resource that the file names once, also those of faulty entries.
func (c *Config) Resources() []string {
	var resources []string
	for _, p := range c.Pools {
		resources = append(resources, p.Resource())
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(append(resources, c.Skipped...), func(resource string) bool {
		repeated := seen[resource]
		seen[resource] = true
		return repeated
	})
}
