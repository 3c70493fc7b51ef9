package config

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// MaxSlots limits the slots of all pools on a node together, and so the plugin's memory.
const MaxSlots = 3_000_000

// A Pool is an entry of configList.
//
// The saved state holds a hash of a pool's JSON encoding. So keep the names and
// the order of the fields, and give each new field the option omitempty.
type Pool struct {
	Prefix, Name string
	// Slots is rdmaHcaMax: for the whole pool, or with PerDevice for each device.
	Slots            int
	Include, Exclude selector.Selector
	NodeSelector     map[string]string
	// Health is nil if the state of ports does not change the health of slots.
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
	// TCPOnRails leaves a pod's TCP ports open on the interfaces that Networks gives it.
	TCPOnRails bool `json:",omitempty"`
}

// An API is a way in which pods ask Kubernetes for a pool.
type API string

// The APIs.
const (
	DevicePlugin API = "devicePlugin"
	DRA          API = "dra"
)

// Resource returns the name that pods request.
func (p Pool) Resource() string { return p.Prefix + "/" + p.Name }

// Allows reports whether the pool may be served through an API.
func (p Pool) Allows(api API) bool { return slices.Contains(p.APIs, api) }

// PerDevice is the allocationMode in which each slot gives one adapter.
const PerDevice = "perDevice"

// Mode returns the pool's allocationMode.
func (p Pool) Mode() string {
	if p.PerDevice {
		return PerDevice
	}
	return "allDevices"
}

// UsesHook reports whether the runtime must call the hook for the pool's containers.
func (p Pool) UsesHook() bool { return p.Memlock > 0 || len(p.Networks) > 0 }

func (p Pool) isOnEveryNode() bool { return len(p.NodeSelector) == 0 }
