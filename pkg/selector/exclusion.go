package selector

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An Exclusion is a name by which a device was excluded. A name can go while the
// device stays, as when a netdev moves into a pod.
type Exclusion struct {
	Key  Key    `json:"key"`
	Name string `json:"name"`
	// Index is that of the netdev with that name, which a rename does not change.
	Index int `json:"index,omitempty"`
}

// Excludes returns the reason for which the device is excluded, or "".
func (m Matcher) Excludes(d rdma.Device) string {
	for _, key := range Keys() {
		if value, ok := m.exclude.find(key, d); ok {
			return fmt.Sprintf("exclude.%s matches %s", key, value)
		}
	}
	return ""
}

// Exclusion returns a name that excludes the device now.
func (m Matcher) Exclusion(d rdma.Device) (Exclusion, bool) {
	for _, key := range Keys() {
		if name, ok := m.exclude.find(key, d); ok && key.isName() {
			e := Exclusion{Key: key, Name: name}
			if i := slices.IndexFunc(d.Netdevs, func(n rdma.Netdev) bool { return key == IfNames && n.Name == name }); i >= 0 {
				e.Index = d.Netdevs[i].Index
			}
			return e, true
		}
	}
	return Exclusion{}, false
}

// Renamed reports whether the device has other names in place of the excluded one, and does not just lack it.
func (e Exclusion) Renamed(d rdma.Device) bool {
	if e.Key != IfNames {
		return len(e.Key.Values(d)) > 0
	}
	own := slices.DeleteFunc(slices.Clone(d.Netdevs), func(n rdma.Netdev) bool { return n.Role != rdma.Own })
	return len(own) >= len(d.Ports)
}

// StillExcludes reports whether an earlier exclusion holds: the config still has
// it, the name has not gone to another device, and its netdev was not renamed.
func (m Matcher) StillExcludes(e Exclusion, host rdma.Host) bool {
	return m.exclude[e.Key].match(e.Name) && !slices.ContainsFunc(host.Devices, func(d rdma.Device) bool {
		if e.Index != 0 && slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool { return n.Index == e.Index && n.Name != e.Name }) {
			return true
		}
		// A bond or a PF leads to several devices, so there the name has not moved.
		if e.Key == IfNames {
			d.Netdevs = slices.DeleteFunc(slices.Clone(d.Netdevs), func(n rdma.Netdev) bool { return n.Role == rdma.Upper })
		}
		return e.Key != PFNames && slices.Contains(e.Key.Values(d), e.Name)
	})
}

// Unnamed returns a key of exclude under which the device has no interface yet, or "".
func (m Matcher) Unnamed(d rdma.Device) Key {
	switch {
	case m.exclude.has(IfNames) && len(IfNames.Values(d)) == 0:
		return IfNames
	case m.exclude.has(PFNames) && len(d.PFNames) == 0 && (d.Kind == rdma.VF || d.Kind == rdma.SF):
		return PFNames
	}
	return ""
}
