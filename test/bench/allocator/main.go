//go:build measure

// Command allocator measures how much CPU the scheduler's own allocator needs for each claim template
// that "classes" prints, on nodes with adapters missing or full. It fails if a kind of node has no template that fits.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/dra"
)

// giveUp is the scheduler's own limit.
const giveUp = 10 * time.Second

var expressions = cel.NewCache(10, cel.Features{EnableConsumableCapacity: true})

type classes []*resourceapi.DeviceClass

func (c classes) List() ([]*resourceapi.DeviceClass, error) { return c, nil }

func (c classes) Get(name string) (*resourceapi.DeviceClass, error) {
	return c[slices.IndexFunc(c, func(class *resourceapi.DeviceClass) bool { return class.Name == name })], nil
}

func decode[T resourceapi.DeviceClass | resourceapi.ResourceClaimTemplate | resourceapi.ResourceSlice](text string) *T {
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		log.Fatal(err)
	}
	return object
}

func main() {
	log.SetFlags(0)
	c, _ := config.Parse("config", []byte(`{"configList": [
		{"resourceName": "ib", "rdmaHcaMax": 1, "selectors": {"linkTypes": "ib"}, "allocationMode": "perDevice", "apis": "dra"}]}`))
	gpuClass := decode[resourceapi.DeviceClass](`{metadata: {name: gpu}, spec: {selectors: [{cel: {expression: 'device.driver == "gpu"'}}]}}`)
	for gpus := 1; gpus <= 8; gpus++ {
		printed, err := dra.Classes(c, gpus, gpuClass.Name)
		if err != nil {
			continue // there is no template of this size
		}
		documents := strings.Split(printed, "---\n")
		known, served := classes{gpuClass, decode[resourceapi.DeviceClass](documents[0])}, map[string]bool{}
		for _, document := range documents[1:] {
			template := decode[resourceapi.ResourceClaimTemplate](document)
			var worst time.Duration
			var slowest node
			var fitting []string
			for _, m := range machines {
				for i, n := range m.states(gpus) {
					took, fits := decide(n, known, template)
					if took > worst {
						worst, slowest = took, n
					}
					if i == 0 && fits {
						fitting, served[m.name] = append(fitting, m.name), true
					}
				}
			}
			fmt.Printf("%-46s %4d, on %v; fits %s\n", "DRA: most CPU for "+template.Name+" (ms)", worst.Milliseconds(), slowest, strings.Join(fitting, ", "))
		}
		for _, m := range machines {
			if m.size >= gpus && !served[m.name] {
				log.Fatalf("no template for %d GPUs fits %s", gpus, m.name)
			}
		}
	}
}

func decide(n node, known classes, template *resourceapi.ResourceClaimTemplate) (took time.Duration, fits bool) {
	claim := &resourceapi.ResourceClaim{Spec: template.Spec.Spec}
	for _, r := range claim.Spec.Devices.Requests { // the API server's defaults
		r.Exactly.AllocationMode, r.Exactly.Count = resourceapi.DeviceAllocationModeExactCount, max(r.Exactly.Count, 1)
	}
	published, allocated := n.objects()
	ctx, cancel := context.WithTimeout(context.Background(), giveUp)
	defer cancel()
	features := structured.Features{AdminAccess: true, PrioritizedList: true, DeviceTaints: true, PartitionableDevices: true, ConsumableCapacity: true}
	began := cpuTime()
	allocator, err := structured.NewAllocator(ctx, features, allocated, known, published, expressions)
	if err != nil {
		log.Panic(err)
	}
	// An error also means that it does not fit: the GPUs on Azure lack an attribute.
	results, _ := allocator.Allocate(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}, []*resourceapi.ResourceClaim{claim})
	return cpuTime() - began, len(results) > 0
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it cannot fail with these arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
