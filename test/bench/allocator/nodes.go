//go:build measure

package main

import (
	"fmt"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// A machine has as many adapters as GPUs.
type machine struct {
	name string
	size int
	// perRoot and perNUMA count the pairs that share a PCIe root, and a NUMA node.
	perRoot, perNUMA int
	// gpuRoots starts the name of each GPU's root, and is empty if the GPU driver publishes none. The adapters have "pci".
	gpuRoots string
}

var machines = []machine{
	{"HGX H100", 8, 1, 4, "pci"},
	{"two pairs on each root", 8, 2, 4, "pci"},
	{"four pairs on each root", 8, 4, 4, "pci"},
	{"one root", 8, 8, 8, "pci"},
	{"GB200", 4, 1, 2, "other"},
	{"Azure ND", 8, 1, 4, ""},
}

// A node is a machine in one state. Each bit of usable is an adapter, and the others are full or missing.
type node struct {
	machine
	freeGPUs, usable int
	full             bool
}

func (n node) String() string {
	return fmt.Sprintf("%s with %d GPUs, the adapters %0*b and the others %s", n.name, n.freeGPUs, n.size, n.usable, map[bool]string{true: "full", false: "missing"}[n.full])
}

// states starts with the sound one. The others have each number of usable adapters: the first, the last, or spread over both halves.
func (m machine) states(wanted int) []node {
	all := 1<<m.size - 1
	states := []node{{m, m.size, all, false}, {m, min(wanted-1, m.size), all, false}}
	for count := range m.size {
		first := 1<<count - 1
		spread := (1<<(count/2)-1)<<(m.size/2) | (1<<(count-count/2) - 1)
		for _, usable := range []int{first, first << (m.size - count), spread} {
			states = append(states, node{m, m.size, usable, false}, node{m, m.size, usable, true})
		}
	}
	return states
}

func (n node) objects() ([]*resourceapi.ResourceSlice, structured.AllocatedState) {
	allocated := structured.AllocatedState{AggregatedCapacity: structured.NewConsumedCapacityCollection()}
	var gpus, nics []string
	for i := range n.size {
		place := func(roots string) string {
			numa := fmt.Sprintf("resource.kubernetes.io/numaNode: {int: %d}", i/n.perNUMA)
			if roots == "" {
				return numa
			}
			return fmt.Sprintf("%s, resource.kubernetes.io/pcieRoot: {string: %s%d}", numa, roots, i/n.perRoot)
		}
		if i < n.freeGPUs {
			gpus = append(gpus, fmt.Sprintf("{name: gpu%d, attributes: {%s}}", i, place(n.gpuRoots)))
		}
		usable := n.usable>>i&1 == 1
		if usable || n.full {
			nics = append(nics, fmt.Sprintf(`{name: nic%d, attributes: {%s, resource: {string: rdma/ib}, rdmaDevice: {string: mlx5_%[1]d}},
  allowMultipleAllocations: true, capacity: {slots: {value: "1", requestPolicy: {default: "1", validValues: ["1"]}}}}`, i, place("pci")))
		}
		if !usable {
			allocated.AggregatedCapacity[structured.MakeDeviceID(grant.DRADriver, "pool", fmt.Sprint("nic", i))] = structured.ConsumedCapacity{"slots": new(resource.MustParse("1"))}
		}
	}
	slice := func(driver string, devices []string) *resourceapi.ResourceSlice {
		return decode[resourceapi.ResourceSlice](fmt.Sprintf("{metadata: {name: %s}, spec: {driver: %[1]s, nodeName: node, pool: {name: pool, resourceSliceCount: 1}, devices: [%s]}}",
			driver, strings.Join(devices, ",")))
	}
	return []*resourceapi.ResourceSlice{slice("gpu", gpus), slice(grant.DRADriver, nics)}, allocated
}
