package dra

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/deviceattribute"
	"k8s.io/dynamic-resource-allocation/resourceslice"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

type attributes = map[resourceapi.QualifiedName]resourceapi.DeviceAttribute

// A device is one that a pool has or has had, as DRA sees it: one adapter, or all adapters of the pool together.
type device struct {
	name string
	// members is empty if the device is gone.
	members []pool.Member
	// offered tells that new claims may get the device.
	offered bool
	// message tells what is wrong with the device, or is empty.
	message string
}

// devicesOf returns a pool's devices in order of their names.
func devicesOf(p *pool.Pool) []device {
	if len(p.Members) == 0 && len(p.DeviceProblems) == 0 {
		return nil
	}
	poolProblem := p.Problem(config.DRA).Message()
	if !p.Config.PerDevice {
		whole := device{name: wholePool, members: p.Members, offered: p.Claimable() > 0, message: poolProblem}
		isNeeded := func(problem pool.DeviceProblem) bool { return problem.Needed }
		if i := slices.IndexFunc(p.DeviceProblems, isNeeded); i >= 0 {
			whole.message = cmp.Or(poolProblem, p.DeviceProblems[i].Message())
		}
		return []device{whole}
	}

	byKey := map[string]device{}
	for _, m := range p.Members {
		byKey[m.Device.Key] = device{
			name: deviceName(m.Device.Key), members: []pool.Member{m}, offered: p.Serves(config.DRA, m), message: poolProblem,
		}
	}
	for _, problem := range p.DeviceProblems {
		d := byKey[problem.Subject]
		d.name, d.message = deviceName(problem.Subject), problem.Message()
		byKey[problem.Subject] = d
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b device) int { return strings.Compare(a.name, b.name) })
}

// resources is DRA's view of a snapshot. A device that is withdrawn keeps its
// place in its slice, so that a change in a large pool is still one write.
func resources(nodeName string, snapshot *pool.Snapshot) *resourceslice.DriverResources {
	all := &resourceslice.DriverResources{Pools: map[string]resourceslice.Pool{}}
	for _, p := range snapshot.Through(config.DRA) {
		var published resourceslice.Pool
		for chunk := range slices.Chunk(devicesOf(p), resourceapi.ResourceSliceMaxDevices) {
			var slice resourceslice.Slice
			for _, d := range chunk {
				if d.offered {
					slice.Devices = append(slice.Devices, sharedDevice(d.name, p.Config.Slots, commonAttributes(p, d.members)))
				}
			}
			published.Slices = append(published.Slices, slice)
		}
		all.Pools[poolName(nodeName, p.Config.Resource())] = published
	}
	return all
}

// sharedDevice gives each claim one slot. Without the policy, the first claim would take them all.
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

// commonAttributes returns the attributes that have the same value for all of the members.
func commonAttributes(p *pool.Pool, members []pool.Member) attributes {
	common := attributesOf(p, members[0])
	for _, m := range members[1:] {
		other := attributesOf(p, m)
		maps.DeleteFunc(common, func(name resourceapi.QualifiedName, value resourceapi.DeviceAttribute) bool {
			return !reflect.DeepEqual(value, other[name])
		})
	}
	return common
}

func attributesOf(p *pool.Pool, m pool.Member) attributes {
	a := attributes{}
	text := func(name resourceapi.QualifiedName, value string) {
		isAcceptedByAPI := len(value) <= resourceapi.DeviceAttributeMaxValueLength && utf8.ValidString(value)
		if value != "" && isAcceptedByAPI {
			a[name] = resourceapi.DeviceAttribute{StringValue: &value}
		}
	}
	d := m.Device
	text("resource", resourceValue(p.Config.Resource()))
	text("rdmaDevice", d.Name)
	text("linkType", string(m.Ports[0].LinkLayer))
	text("boardID", d.BoardID)
	isOfFirstPort := func(n rdma.Netdev) bool {
		return n.Role == rdma.Own && (n.Port == 0 || n.Port == m.Ports[0].Number) // 0 is an unknown port
	}
	if i := slices.IndexFunc(d.Netdevs, isOfFirstPort); i >= 0 {
		text("netdev", d.Netdevs[i].Name)
	}
	text(deviceattribute.StandardDeviceAttributePCIBusID, d.PCI.Address)
	isRootComplex := func(bridge string) bool { return strings.HasPrefix(bridge, "pci") }
	if i := slices.IndexFunc(d.PCI.Bridges, isRootComplex); i >= 0 {
		text(deviceattribute.StandardDeviceAttributePCIeRoot, d.PCI.Bridges[i])
	}
	if d.NUMANode >= 0 {
		a[deviceattribute.StandardDeviceAttributeNUMANode] = resourceapi.DeviceAttribute{IntValue: new(int64(d.NUMANode))}
	}
	return a
}
