package pool

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// Memory is what a snapshot knows that a scan cannot tell. It can be stored as
// JSON, and given to [Build] after a restart. Its parts are private.
type Memory struct {
	// Pools is keyed by resource, and Ports by a device's key and the port's number.
	Pools map[string]poolMemory `json:"pools,omitempty"`
	Ports map[string]portRecord `json:"ports,omitempty"`
	// Arrived tells, by key, since when each device has been on the host.
	Arrived map[string]time.Time `json:"arrived,omitempty"`
}

type poolMemory struct {
	// Selectors is a hash. Other selectors make another pool, which has lost nothing.
	Selectors string `json:"selectors"`
	Healthy   bool   `json:"healthy"`
	// Devices holds each device that has been a member, and Excluded each that was
	// excluded by a name. Both are keyed by the device's key.
	Devices  map[string]record             `json:"devices,omitempty"`
	Excluded map[string]selector.Exclusion `json:"excluded,omitempty"`
}

// A record is what a pool remembers of a device.
type record struct {
	Name     string `json:"name"`
	NUMANode int    `json:"numaNode"`
	Member   bool   `json:"member"`
	// Working tells that it has a port that the health rule takes, and Worked that it has had a good one.
	Working bool `json:"working"`
	Worked  bool `json:"worked"`
	// GraceSince starts the grace period. It is zero for a device that gets none.
	GraceSince time.Time `json:"graceSince,omitzero"`
}

// WithoutLost returns the memory without the devices that are not members now.
func (m Memory) WithoutLost() Memory {
	m.Pools = maps.Clone(m.Pools)
	for resource, p := range m.Pools {
		p.Devices = maps.Clone(p.Devices)
		maps.DeleteFunc(p.Devices, func(_ string, r record) bool { return !r.Member })
		m.Pools[resource] = p
	}
	return m
}

// after returns what is known of the host after a scan. It has no pool yet.
func (m Memory) after(host rdma.Host, now time.Time) Memory {
	next := Memory{Pools: map[string]poolMemory{}, Ports: trackPorts(m.Ports, host, now), Arrived: make(map[string]time.Time, len(host.Devices))}
	for _, d := range host.Devices {
		next.Arrived[d.Key] = cmp.Or(m.Arrived[d.Key], now)
	}
	return next
}

// hashSelectors does not depend on the order of values, or on keys that have none.
func hashSelectors(s selector.Selector) string {
	hash := sha256.New()
	for _, key := range selector.Keys() {
		if len(s[key]) > 0 {
			fmt.Fprintln(hash, key, strings.Join(slices.Sorted(slices.Values(s[key])), ","))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// Selection returns a text that changes when the pool's selectors do.
func (p *Pool) Selection() string { return p.memory.Selectors + hashSelectors(p.Config.Exclude) }

// carryOverDevices keeps the devices that the pool has had, unless its selectors have
// changed or they are excluded now. Of a lost one only the name and the key are known.
func (p *Pool) carryOverDevices(before poolMemory, matcher selector.Matcher, host rdma.Host) {
	p.memory.Devices = make(map[string]record, len(p.Members))
	if before.Selectors != p.memory.Selectors {
		return
	}
	present := make(map[string]rdma.Device, len(host.Devices))
	for _, d := range host.Devices {
		present[d.Key] = d
	}
	for key, r := range before.Devices {
		d, ok := present[key]
		if !ok {
			d = rdma.Device{Name: r.Name, NUMANode: r.NUMANode, PCI: rdma.PCI{Address: key}}
		}
		if _, byName := p.memory.Excluded[key]; !byName && matcher.Excludes(d) == "" {
			p.memory.Devices[key] = record{Name: r.Name, NUMANode: r.NUMANode, Worked: r.Worked}
		}
	}
	p.forgetRenamed()
}

// forgetRenamed drops the old key of a software device whose netdev has a new name.
func (p *Pool) forgetRenamed() {
	for _, m := range p.Members {
		if d := m.Device; d.Kind == rdma.Software {
			maps.DeleteFunc(p.memory.Devices, func(key string, r record) bool { return r.Name == d.Name && key != d.Key })
		}
	}
}
