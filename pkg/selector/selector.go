// Package selector matches a device against a pool's selectors, and gives the
// reason either way.
package selector

import (
	"fmt"
	"path"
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
	// MixUp tells that a value does describe the device, but under another key.
	MixUp bool
	// Ports are those of the device's ports that the selectors ask for.
	Ports []rdma.Port
	// Warning is set for a match that is probably not what was meant.
	Warning string
}

// Match takes a device that has one of the values of every key in include, and
// none of the values in exclude.
func Match(d rdma.Device, include, exclude Selector) Verdict {
	var matched, refused []string
	var warning string
	var mixedUp bool
	for _, key := range Keys() {
		if len(include[key]) == 0 {
			continue
		}
		value, ok := include.find(key, d)
		if !ok {
			reason, hinted := mismatch(key, include[key], d)
			refused, mixedUp = append(refused, reason), mixedUp || hinted
			continue
		}
		matched = append(matched, string(key)+" "+value)
		if key == IfNames && !slices.Contains(key.values(d), value) {
			warning = fmt.Sprintf("%s is a representor, so it selects the whole of %s: for its VF, use pfNames", value, d.Name)
		}
	}
	if len(refused) > 0 {
		return Verdict{Reason: strings.Join(refused, "; "), MixUp: mixedUp}
	}
	for _, key := range Keys() {
		if value, ok := exclude.find(key, d); ok {
			return Verdict{Reason: fmt.Sprintf("exclude.%s matches %s", key, value)}
		}
	}
	if reason := include.needsOptIn(d); reason != "" {
		return Verdict{Reason: reason}
	}
	return Verdict{In: true, Reason: "matches " + strings.Join(matched, ", "), Ports: include.ports(d), Warning: warning}
}

// find returns a value of the device that the key's values match.
func (s Selector) find(key Key, d rdma.Device) (string, bool) {
	if len(s[key]) == 0 {
		return "", false
	}
	for _, value := range key.values(d) {
		if s.matches(key, value) {
			return value, true
		}
	}
	if key == IfNames { // a representor counts by its exact name alone
		for _, n := range d.Netdevs {
			if slices.Contains(s[key], n.Name) {
				return n.Name, true
			}
		}
	}
	return "", false
}

func (s Selector) matches(key Key, value string) bool {
	if key == Vendors || key == DeviceIDs || key == LinkTypes {
		return slices.Contains(s[key], value)
	}
	return slices.ContainsFunc(s[key], func(pattern string) bool {
		ok, _ := path.Match(pattern, value) // a bad glob was reported with the config
		return ok || pattern == value
	})
}

// needsOptIn gives the reason to keep out a device that broad selectors would
// catch by accident, or "".
func (s Selector) needsOptIn(d rdma.Device) string {
	if len(s[Kinds]) > 0 {
		return ""
	}
	if (d.Kind == rdma.SF || d.Kind == rdma.Software) && len(s[IfNames])+len(s[RDMADevices]) == 0 {
		return fmt.Sprintf("its kind is %s, which joins a pool only through kinds, ifNames or rdmaDevices", d.Kind)
	}
	if d.Kind == rdma.VF && len(d.Netdevs) == 0 && len(s[LinkTypes]) > 0 {
		return `it is a VF with no netdev on the host, so it probably belongs to a pod: to pool it, add "vf" to kinds`
	}
	return ""
}

// ports narrows a device's ports to those that linkTypes and ifNames point at.
func (s Selector) ports(d rdma.Device) []rdma.Port {
	byLayer := narrow(d.Ports, func(p rdma.Port) bool { return s.matches(LinkTypes, string(p.LinkLayer)) })
	return narrow(byLayer, func(p rdma.Port) bool {
		return slices.ContainsFunc(d.Netdevs, func(n rdma.Netdev) bool {
			_, named := s.find(IfNames, rdma.Device{Netdevs: []rdma.Netdev{n}})
			return named && n.Port == p.Number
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
