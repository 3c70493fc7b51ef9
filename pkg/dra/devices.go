package dra

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A device is what a claim can get: one adapter of a perDevice pool, or all adapters of another pool together.
type device struct {
	name string
	// members is empty if the device is gone.
	members []pool.Member
	// offered tells that new claims may get the device.
	offered bool
	// message tells what is wrong with the device, or is empty.
	message string
}

// devicesOf returns a pool's devices in order of their names, with those that the pool has lost.
func devicesOf(p *pool.Pool) []device {
	if len(p.Members) == 0 && len(p.DeviceProblems) == 0 {
		return nil
	}
	poolProblem := p.Problem(config.DRA).Message()
	if !p.Config.PerDevice {
		whole := device{name: wholePool, members: p.Members, offered: p.Claimable() > 0, message: poolProblem}
		isWorthTelling := func(problem pool.DeviceProblem) bool { return problem.Blame() != pool.BlameNobody || problem.IsLoss() }
		if i := slices.IndexFunc(p.DeviceProblems, isWorthTelling); i >= 0 {
			whole.message = cmp.Or(poolProblem, p.DeviceProblems[i].Message())
		}
		return []device{whole}
	}

	byKey := map[string]device{}
	for _, m := range p.Members {
		byKey[m.Device.Key] = device{
			name:    grant.DRADevice(m.Device.Key),
			members: []pool.Member{m},
			offered: p.Serves(config.DRA, m),
			message: poolProblem,
		}
	}
	for _, problem := range p.DeviceProblems {
		d := byKey[problem.Subject]
		d.name, d.message = grant.DRADevice(problem.Subject), problem.Message()
		byKey[problem.Subject] = d
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b device) int { return strings.Compare(a.name, b.name) })
}

// resources returns the ResourceSlices for a snapshot. When a device is withdrawn, no other device
// moves up from the next slice. So a change in a large pool still needs only one write.
func resources(nodeName string, snapshot *pool.Snapshot) *resourceslice.DriverResources {
	all := &resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{}}
	for _, p := range snapshot.Through(config.DRA) {
		var published resourceslice.Pool
		for chunk := range slices.Chunk(devicesOf(p), resourceapi.ResourceSliceMaxDevices) {
			var slice resourceslice.Slice
			for _, d := range chunk {
				if d.offered {
					shared := sharedDevice(d.name, p.Config.Slots, commonAttributes(p, d.members))
					slice.Devices = append(slice.Devices, shared)
				}
			}
			published.Slices = append(published.Slices, slice)
		}
		all.Pools[grant.DRAPool(nodeName, p.Config.Resource())] = published
	}
	return all
}

// sharedDevice returns a device that several claims can hold.
// Its request policy gives each claim one slot. Without the policy, the first claim would take all slots.
func sharedDevice(name string, slots int, attributes attributes) resourceapi.Device {
	one := resource.NewQuantity(1, resource.DecimalSI)
	return resourceapi.Device{
		Name: name, Attributes: attributes, AllowMultipleAllocations: new(true),
		Capacity: map[resourceapi.QualifiedName]resourceapi.DeviceCapacity{"slots": {
			Value:         *resource.NewQuantity(int64(slots), resource.DecimalSI),
			RequestPolicy: &resourceapi.CapacityRequestPolicy{Default: one, ValidValues: []resource.Quantity{*one}},
		}},
	}
}
