package dra

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/deviceattribute"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

type attributes = map[resourceapi.QualifiedName]resourceapi.DeviceAttribute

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

// attributesOf returns what a claim can select an adapter by. It leaves out a value that the API server would refuse.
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
		isPortUnknown := n.Port == 0
		return n.Role == rdma.Own && (isPortUnknown || n.Port == m.Ports[0].Number)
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
		numaNode := int64(d.NUMANode)
		a[deviceattribute.StandardDeviceAttributeNUMANode] = resourceapi.DeviceAttribute{IntValue: &numaNode}
	}
	return a
}
