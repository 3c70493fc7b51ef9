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
			return Exclusion{key, name}, true
		}
	}
	return Exclusion{}, false
}

// StillExcludes reports whether an earlier exclusion holds: the config still has
// it, and the name has not gone to another device.
func (m Matcher) StillExcludes(e Exclusion, host rdma.Host) bool {
	return m.exclude[e.Key].match(e.Name) && !slices.ContainsFunc(host.Devices, func(d rdma.Device) bool {
		// A bond or a PF leads to several devices, so there the name has not moved.
		if e.Key == IfNames {
			d.Netdevs = slices.DeleteFunc(slices.Clone(d.Netdevs), func(n rdma.Netdev) bool { return n.Role == rdma.Upper })
		}
		return e.Key != PFNames && slices.Contains(e.Key.values(d), e.Name)
	})
}

// Unnamed returns a key of exclude under which the device has no interface yet, or "".
func (m Matcher) Unnamed(d rdma.Device) Key {
	switch {
	case m.exclude.has(IfNames) && len(IfNames.values(d)) == 0:
		return IfNames
	case m.exclude.has(PFNames) && len(d.PFNames) == 0 && (d.Kind == rdma.VF || d.Kind == rdma.SF):
		return PFNames
	}
	return ""
}
