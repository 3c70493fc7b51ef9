// Package config parses, defaults, validates and watches the config file.
//
// It forgives whatever has one clear meaning, and reports the rest with its
// position and its fix.
package config

import (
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
	EnvPresets  []Preset
}

// Health makes slots depend on the state of ports.
type Health struct {
	// MinActive is a number of devices, or [AllDevices].
	MinActive int
	Grace     time.Duration
}

// AllDevices is minActiveDevices: "all".
const AllDevices = -1

// A Preset names a library's variable that lists the granted ports.
type Preset string

// The presets.
const (
	NCCL Preset = "nccl"
	UCX  Preset = "ucx"
)

// Resource returns the name that pods request.
func (p Pool) Resource() string { return p.Prefix + "/" + p.Name }

// EnvName returns the variable that lists a container's devices from this pool.
func (p Pool) EnvName() string {
	return "RDMA_DEVICES_" + strings.ToUpper(toUnderscores.Replace(p.Resource()))
}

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
