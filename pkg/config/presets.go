package config

import (
	"cmp"
	"maps"
	"slices"
)

// A Library is what a preset knows about one communication library.
type Library struct {
	// List is the variable that names the adapters, and Template its value.
	List, Template string
	// GIDIndex is the variable that chooses the entry of a RoCE port's GID table.
	GIDIndex string
	// GIDSubnets is the variable that lists the subnets from which the library takes a GID.
	// GIDFamily is the one that chooses between IPv4 and IPv6. Each is empty if the library has none.
	GIDSubnets, GIDFamily string
}

// Libraries is keyed by the name of the preset.
var Libraries = map[string]Library{
	"nccl": {
		List:      "NCCL_IB_HCA",
		Template:  "=" + PortsPlaceholder, // without "=", mlx5_1 also means mlx5_10
		GIDIndex:  "NCCL_IB_GID_INDEX",
		GIDFamily: "NCCL_IB_ADDR_FAMILY",
	},
	"ucx": {
		List:       "UCX_NET_DEVICES",
		Template:   PortsPlaceholder + ",lo", // NIXL does not start without a TCP device
		GIDIndex:   "UCX_IB_GID_INDEX",
		GIDSubnets: "UCX_IB_ROCE_SUBNETS",
	},
	"nvshmem": {
		List:      "NVSHMEM_HCA_LIST",
		Template:  PortsPlaceholder,
		GIDIndex:  "NVSHMEM_IB_GID_INDEX",
		GIDFamily: "NVSHMEM_IB_ADDR_FAMILY",
	},
	"mooncake": {
		List:     "MC_TE_FILTERS",
		Template: DevicesPlaceholder,
		GIDIndex: "MC_GID_INDEX",
	},
}

// NCCLEntries is how many entries of its list NCCL reads.
const NCCLEntries = 32

// otherNames gives the preset for each library that reads the variables of another library.
var otherNames = map[string]string{"rccl": "nccl", "nixl": "ucx"}

// Presets returns the names of the presets, sorted.
func Presets() []string { return slices.Sorted(maps.Keys(Libraries)) }

// PresetNames returns every name that a user can write for a preset, sorted.
func PresetNames() []string {
	names := slices.AppendSeq(Presets(), maps.Keys(otherNames))
	slices.Sort(names)
	return names
}

// Preset returns the preset behind one of [PresetNames].
func Preset(name string) string { return cmp.Or(otherNames[name], name) }

// envPresets reads a pool's list of presets.
func (r *report) envPresets(f field) []string {
	var presets []string
	for _, item := range f.items() {
		name := r.choice(item, PresetNames()...)
		presets = append(presets, Preset(name))
	}
	return withoutRepeats(presets)
}
