package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A container learns its grant from variables that end in the name of a pool, such as RDMA_IB.
const (
	// GrantPrefix starts the one that lists the devices.
	GrantPrefix = "RDMA_DEVICES_"
	// PortsPrefix starts the one that lists the ports, which is set only if the devices have others too.
	PortsPrefix = "RDMA_PORTS_"
	// RequestedPrefix starts the one that counts the adapters that the container asked for.
	// It is set only if the container got fewer, because the pool has lost some.
	RequestedPrefix = "RDMA_REQUESTED_"
)

// CopyPrefix starts the variable that repeats the pool's list for a library. It tells exec
// that the pool is for that library, and that the job has not set the list itself.
func CopyPrefix(preset string) string { return "RDMA_" + strings.ToUpper(preset) + "_LIST_" }

// The placeholders of a template.
const (
	DevicesPlaceholder = "{devices}" // mlx5_0,mlx5_1
	PortsPlaceholder   = "{ports}"   // mlx5_0:1,mlx5_1:1
)

// A Library is what a preset knows about one communication library.
type Library struct {
	// List is the variable that names the adapters, and Template its value.
	List, Template string
	// GIDIndex is the variable that chooses the entry of a RoCE port's GID table.
	GIDIndex string
}

// Libraries is keyed by the name of the preset.
var Libraries = map[string]Library{
	"nccl":     {"NCCL_IB_HCA", "=" + PortsPlaceholder, "NCCL_IB_GID_INDEX"},      // without "=", mlx5_1 also means mlx5_10
	"ucx":      {"UCX_NET_DEVICES", PortsPlaceholder + ",lo", "UCX_IB_GID_INDEX"}, // NIXL does not start without a TCP device
	"nvshmem":  {"NVSHMEM_HCA_LIST", PortsPlaceholder, "NVSHMEM_IB_GID_INDEX"},
	"mooncake": {"MC_TE_FILTERS", DevicesPlaceholder, "MC_GID_INDEX"},
}

// NCCLEntries is how many entries of its list NCCL reads.
const NCCLEntries = 32

// Presets returns the names of the presets, in order.
func Presets() []string { return slices.Sorted(maps.Keys(Libraries)) }

// otherNames are libraries that read the variables of another.
var otherNames = map[string]string{"rccl": "nccl", "nixl": "ucx"}

// PresetNames returns all that can be written for a preset, in order.
func PresetNames() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(Presets(), maps.Keys(otherNames))))
}

// Preset returns the preset behind one of [PresetNames].
func Preset(name string) string { return cmp.Or(otherNames[name], name) }

// placeholder matches a word in braces. Other braces, as in JSON, are plain text.
var placeholder = regexp.MustCompile(`\{\s*[\w.-]+\s*\}`)

// checkTemplate refuses an unknown placeholder.
func checkTemplate(template string) error {
	for _, found := range placeholder.FindAllString(template, -1) {
		if found != DevicesPlaceholder && found != PortsPlaceholder {
			return fmt.Errorf("%s is not a placeholder: write %s or %s", wording.Quote(found), DevicesPlaceholder, PortsPlaceholder)
		}
	}
	return nil
}
