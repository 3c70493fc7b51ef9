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

// A device is one that a pool has or has had, as DRA sees it.
type device struct {
	name string
	// members are empty if it is gone.
	members []pool.Member
	// offered tells that new claims may get it, and message what is wrong with it.
	offered bool
	message string
}

// devicesOf returns a pool's devices in order of their names.
func devicesOf(p *pool.Pool) []device {
	if len(p.Members)+len(p.Troubles) == 0 {
		return nil
	}
	problem := p.Problem(config.DRA).Message
	if !p.Config.PerDevice {
		whole := device{wholePool, p.Members, p.Claimable() > 0, problem}
		if i := slices.IndexFunc(p.Troubles, func(t pool.Trouble) bool { return t.Needed }); i >= 0 {
			whole.message = cmp.Or(problem, p.Troubles[i].Message)
		}
		return []device{whole}
	}
	byKey := map[string]device{}
	for _, m := range p.Members {
		byKey[m.Device.Key] = device{deviceName(m.Device.Key), []pool.Member{m}, p.Serves(config.DRA, m), problem}
	}
	for _, t := range p.Troubles {
		d := byKey[t.Subject]
		d.name = deviceName(t.Subject)
		d.message = t.Message
		byKey[t.Subject] = d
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

// commonAttributes returns those that all of the members share.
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
		if value != "" && len(value) <= resourceapi.DeviceAttributeMaxValueLength && utf8.ValidString(value) {
			a[name] = resourceapi.DeviceAttribute{StringValue: &value}
		}
	}
	d := m.Device
	text("resource", resourceValue(p.Config.Resource()))
	text("rdmaDevice", d.Name)
	text("linkType", string(m.Ports[0].LinkLayer))
	text("boardID", d.BoardID)
	if i := slices.IndexFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Role == rdma.Own && (n.Port == 0 || n.Port == m.Ports[0].Number) }); i >= 0 {
		text("netdev", d.Netdevs[i].Name)
	}
	text(deviceattribute.StandardDeviceAttributePCIBusID, d.PCI.Address)
	if i := slices.IndexFunc(d.PCI.Bridges, func(name string) bool { return strings.HasPrefix(name, "pci") }); i >= 0 {
		text(deviceattribute.StandardDeviceAttributePCIeRoot, d.PCI.Bridges[i])
	}
	if d.NUMANode >= 0 {
		a[deviceattribute.StandardDeviceAttributeNUMANode] = resourceapi.DeviceAttribute{IntValue: new(int64(d.NUMANode))}
	}
	return a
}
