// Package selector matches a device against a pool's selectors, and gives the
// reason either way.
package selector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Selector holds normalized values by key. A key without values is no filter.
type Selector map[Key][]string

// A Verdict tells whether a device belongs to a pool, and why.
type Verdict struct {
	In     bool
	Reason string
	// Wanted is the part of a mismatch's Reason that is the same for every device.
	Wanted string
	// MixUp tells that a value does describe the device, but under another key.
	MixUp bool
	// Ports are those of the device's ports that the selectors ask for.
	Ports []rdma.Port
	// Warning is set for a match that is probably not what was meant.
	Warning string
}

// A Matcher holds a pool's selectors in a form that is quick to match.
type Matcher struct{ include, exclude compiled }

// Compile prepares selectors for many devices.
func Compile(include, exclude Selector) Matcher { return Matcher{compile(include), compile(exclude)} }

// Match takes a device that has one of the values of every key in include, and
// none of the values in exclude. It also takes an unidentified device that may turn out to.
func (m Matcher) Match(d rdma.Device) Verdict {
	var matched, refused, wanted []string
	var warning string
	var mixedUp bool
	for _, key := range Keys() {
		if !m.include.has(key) {
			continue
		}
		value, ok := m.include.find(key, d)
		if !ok && d.Unidentified && len(key.Values(d)) == 0 {
			continue // what is not known yet rules nothing out
		} else if !ok {
			reason, hinted := mismatch(key, m.include[key], d)
			refused = append(refused, reason)
			wanted = append(wanted, wants(key, m.include[key]))
			mixedUp = mixedUp || hinted
			continue
		}
		matched = append(matched, string(key)+" "+value)
		if key == IfNames && !slices.Contains(key.Values(d), value) {
			warning = fmt.Sprintf("%s is a representor, so it selects the whole of %s: for its VF, use pfNames", value, d.Name)
		}
	}
	if d.Kind == rdma.Management && !m.include.wantsBridge(d) {
		return Verdict{Reason: "it is an NVSwitch management bridge, which joins a pool only through the kind management, or by its exact name or address"}
	}
	if len(refused) > 0 {
		return Verdict{Reason: strings.Join(refused, "; "), Wanted: strings.Join(wanted, "; "), MixUp: mixedUp}
	}
	if reason := m.Excludes(d); reason != "" {
		return Verdict{Reason: reason}
	}
	if reason := m.include.needsOptIn(d); reason != "" {
		return Verdict{Reason: reason}
	}
	return Verdict{In: true, Reason: "matches " + strings.Join(matched, ", "), Ports: m.include.ports(d), Warning: warning}
}

func (c compiled) wantsBridge(d rdma.Device) bool {
	for _, key := range []Key{Kinds, RDMADevices, IfNames, PCIAddresses} {
		if slices.ContainsFunc(key.Values(d), func(value string) bool { return c[key].exact[value] }) {
			return true
		}
	}
	return false
}

// needsOptIn gives the reason to keep out a device that broad selectors would
// catch by accident, or "".
func (c compiled) needsOptIn(d rdma.Device) string {
	onlyRaw := len(d.Ports) > 0 && !slices.ContainsFunc(d.Ports, func(p rdma.Port) bool { return !p.RawEthernet })
	if onlyRaw && !c.has(RDMADevices) && !c.has(IfNames) && !c.has(PCIAddresses) {
		return "it is raw Ethernet only, so RoCE cannot work on it, and it joins a pool only through rdmaDevices, ifNames or pciAddresses"
	}
	if c.has(Kinds) {
		return ""
	}
	if (d.Kind == rdma.SF || d.Kind == rdma.Software) && !c.has(IfNames) && !c.has(RDMADevices) {
		return fmt.Sprintf("its kind is %s, which joins a pool only through kinds, ifNames or rdmaDevices", d.Kind)
	}
	if d.Kind == rdma.Accelerator && !slices.ContainsFunc([]Key{Vendors, DeviceIDs, Drivers, RDMADevices, IfNames, PCIAddresses}, c.has) {
		return "it is an accelerator, which joins a pool only through kinds, or by its IDs, driver, name or address"
	}
	if d.Kind == rdma.VF && len(d.Netdevs) == 0 && c.has(LinkTypes) {
		return `it is a VF with no netdev on the host, so it probably belongs to a pod: to pool it, add "vf" to kinds`
	}
	return ""
}

// ports narrows a device's ports to those that linkTypes and ifNames point at.
func (c compiled) ports(d rdma.Device) []rdma.Port {
	byLayer := narrow(d.Ports, func(p rdma.Port) bool { return c[LinkTypes].match(string(p.LinkLayer)) })
	return narrow(byLayer, func(p rdma.Port) bool {
		return slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool {
			if n.Port != p.Number {
				return false
			}
			_, named := c.find(IfNames, rdma.Device{Netdevs: []rdma.Netdev{n}})
			return named
		})
	})
}

// narrow keeps the wanted ports, or all of them if none is singled out.
func narrow(ports []rdma.Port, wanted func(rdma.Port) bool) []rdma.Port {
	if len(ports) < 2 || !slices.ContainsFunc(ports, wanted) {
		return ports
	}
	return slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return !wanted(p) })
}
