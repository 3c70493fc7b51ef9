// Package jobenv makes the variables that tell a job's libraries which adapters
// to use. The plugin uses it at allocation, and exec uses it inside the pod.
package jobenv

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// GrantPrefix starts the variable that lists a container's devices from one pool.
const GrantPrefix = "RDMA_DEVICES_"

// The placeholders of a template.
const (
	Devices = "{devices}" // mlx5_0,mlx5_1
	Ports   = "{ports}"   // mlx5_0:1,mlx5_1:1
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
	"nccl":     {"NCCL_IB_HCA", "=" + Ports, "NCCL_IB_GID_INDEX"}, // without "=", mlx5_1 also means mlx5_10
	"ucx":      {"UCX_NET_DEVICES", Ports, "UCX_IB_GID_INDEX"},
	"nvshmem":  {"NVSHMEM_HCA_LIST", Ports, "NVSHMEM_IB_GID_INDEX"},
	"mooncake": {"MC_TE_FILTERS", Devices, "MC_GID_INDEX"},
}

// Presets returns the names of the presets, in order.
func Presets() []string { return slices.Sorted(maps.Keys(Libraries)) }

// An Adapter is a device with the ports that a job should use.
type Adapter struct {
	Name  string
	Ports []rdma.Port
}

// Expand replaces the placeholders in each variable's template.
func Expand(templates map[string]string, adapters []Adapter) map[string]string {
	var devices, ports []string
	for _, a := range adapters {
		devices = append(devices, a.Name)
		for _, port := range a.Ports {
			ports = append(ports, a.Name+":"+strconv.Itoa(port.Number))
		}
	}
	replacer := strings.NewReplacer(Devices, strings.Join(devices, ","), Ports, strings.Join(ports, ","))
	variables := make(map[string]string, len(templates))
	for name, template := range templates {
		variables[name] = replacer.Replace(template)
	}
	return variables
}

// placeholder matches a word in braces. Other braces, as in JSON, are plain text.
var placeholder = regexp.MustCompile(`\{\s*[\w.-]+\s*\}`)

// CheckTemplate refuses a placeholder that Expand does not know.
func CheckTemplate(template string) error {
	for _, found := range placeholder.FindAllString(template, -1) {
		if found != Devices && found != Ports {
			return fmt.Errorf("%s is not a placeholder: write %s or %s", brief.Quote(found), Devices, Ports)
		}
	}
	return nil
}

// Warnings describes the ways in which the variables would break a job on these adapters.
func Warnings(templates map[string]string, adapters []Adapter) []string {
	const ncclEntries = 32 // MAX_IB_DEVS
	var warnings []string
	list := Libraries["nccl"].List
	if n := strings.Count(Expand(templates, adapters)[list], ",") + 1; n > ncclEntries {
		warnings = append(warnings, fmt.Sprintf("%s has %d entries, and NCCL ignores all after the first %d: "+
			"select fewer devices or ports, or set it to =%s with env", list, n, ncclEntries, Devices))
	}
	layers := map[rdma.LinkLayer]bool{}
	for _, a := range adapters {
		for _, port := range a.Ports {
			layers[port.LinkLayer] = true
		}
	}
	for _, preset := range Presets() {
		if name := Libraries[preset].List; templates[name] != "" && layers[rdma.InfiniBand] && layers[rdma.Ethernet] {
			warnings = append(warnings, name+" mixes InfiniBand and Ethernet ports, which breaks a job: add linkTypes to the pool's selectors")
		}
	}
	return warnings
}
