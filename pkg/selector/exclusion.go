package selector

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An Exclusion is a name by which a device was excluded. A pool remembers it, because the
// name can disappear while the device stays, as when a netdev moves into a pod.
type Exclusion struct {
	Key  Key    `json:"key"`
	Name string `json:"name"`
	// Index is the interface index of the netdev with that name, or 0. A rename does not change it.
	Index int `json:"index,omitempty"`
}

// Excludes returns the reason for which the device is excluded, or "".
func (m Matcher) Excludes(d rdma.Device) string {
	for _, key := range Keys() {
		if value, found := m.exclude.find(key, d); found {
			return fmt.Sprintf("exclude.%s matches %s", key, value)
		}
	}
	return ""
}

// Exclusion returns a name that excludes the device, if the device has one.
func (m Matcher) Exclusion(d rdma.Device) (Exclusion, bool) {
	for _, key := range Keys() {
		if !key.isName() {
			continue
		}
		name, found := m.exclude.find(key, d)
		if !found {
			continue
		}
		e := Exclusion{Key: key, Name: name}
		if key == IfNames {
			e.Index = netdevIndex(d, name)
		}
		return e, true
	}
	return Exclusion{}, false
}

// netdevIndex returns the interface index of the device's netdev with that name, or 0.
func netdevIndex(d rdma.Device, name string) int {
	for _, n := range d.Netdevs {
		if n.Name == name {
			return n.Index
		}
	}
	return 0
}

// Renamed reports whether the device has a name in the place of the excluded one, so that the exclusion
// need not be remembered. It is false while the name is only missing, as when a netdev is in a pod.
func (e Exclusion) Renamed(d rdma.Device) bool {
	if e.Key != IfNames {
		return len(e.Key.Values(d)) > 0
	}
	ownNetdevs := 0
	for _, n := range d.Netdevs {
		if n.Role == rdma.Own {
			ownNetdevs++
		}
	}
	return ownNetdevs >= len(d.Ports)
}

// StillExcludes reports whether an earlier exclusion holds: the config still has the
// name, the name has not moved to another device, and its netdev was not renamed.
func (m Matcher) StillExcludes(e Exclusion, host rdma.Host) bool {
	if !m.exclude[e.Key].match(e.Name) {
		return false
	}
	for _, d := range host.Devices {
		if e.netdevHasNewName(d) || e.nameBelongsTo(d) {
			return false
		}
	}
	return true
}

// netdevHasNewName reports whether the device has the excluded netdev under another name.
func (e Exclusion) netdevHasNewName(d rdma.Device) bool {
	if e.Index == 0 {
		return false
	}
	return slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Index == e.Index && n.Name != e.Name })
}

// nameBelongsTo reports whether the excluded name is the device's own. The name of a bond or
// of a PF leads to several devices, so it does not show that the name has moved.
func (e Exclusion) nameBelongsTo(d rdma.Device) bool {
	switch e.Key {
	case PFNames:
		return false
	case IfNames:
		d.Netdevs = slices.DeleteFunc(slices.Clone(d.Netdevs), func(n rdma.Netdev) bool { return n.Role == rdma.Upper })
	}
	return slices.Contains(e.Key.Values(d), e.Name)
}

// Unnamed returns a key of exclude that cannot be checked yet, because the device or its PF
// has no netdev. It returns "" if there is no such key.
func (m Matcher) Unnamed(d rdma.Device) Key {
	hasPF := d.IsVirtual()
	switch {
	case m.exclude.has(IfNames) && len(IfNames.Values(d)) == 0:
		return IfNames
	case m.exclude.has(PFNames) && hasPF && len(d.PFNames) == 0:
		return PFNames
	}
	return ""
}
