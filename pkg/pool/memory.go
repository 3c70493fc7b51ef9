package pool

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// flapWindow is the time over which flaps are counted, and for which a port must then be steady.
const flapWindow = 10 * time.Minute

// Memory is what a snapshot knows that a scan cannot tell. It can be stored as
// JSON, and given to [Build] after a restart. Its parts are private.
type Memory struct {
	// Pools is keyed by resource, and Ports by a device's key and the port's number.
	Pools map[string]poolMemory `json:"pools,omitempty"`
	Ports map[string]portRecord `json:"ports,omitempty"`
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
	// Working tells that it has a good port now, and Worked that it has had one.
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

// A portRecord counts how often a port has left ACTIVE.
type portRecord struct {
	Active bool `json:"active"`
	Flaps  int  `json:"flaps,omitempty"`
	// Recent holds the times of the flaps in the last window. Peak is the most that
	// it has held since the port was last steady, and ChangedAt is when it last changed.
	Recent    []time.Time `json:"recent,omitempty"`
	Peak      int         `json:"peak,omitempty"`
	ChangedAt time.Time   `json:"changedAt,omitzero"`
}

func portKey(d rdma.Device, port int) string { return fmt.Sprint(d.Key, "/", port) }

// trackPorts returns the records after a scan. A port that is gone or does not answer has not flapped.
func trackPorts(before map[string]portRecord, host rdma.Host, now time.Time) map[string]portRecord {
	ports := map[string]portRecord{}
	for key, r := range before {
		if r.Peak > 0 && now.Sub(r.ChangedAt) >= flapWindow {
			r = portRecord{Flaps: r.Flaps}
		}
		if r.Active = false; r.Flaps > 0 {
			ports[key] = r
		}
	}
	for _, d := range host.Devices {
		for _, p := range d.Ports {
			key := portKey(d, p.Number)
			r := ports[key]
			r.Active = before[key].Active
			if !d.Unanswered {
				r = r.after(p.State == rdma.Active, now)
			}
			if r.Active || r.Flaps > 0 {
				ports[key] = r
			}
		}
	}
	return ports
}

func (r portRecord) after(active bool, now time.Time) portRecord {
	if r.Active && !active {
		r.Flaps++
		r.Recent = slices.DeleteFunc(append(slices.Clone(r.Recent), now), func(t time.Time) bool { return now.Sub(t) >= flapWindow })
		r.Peak = max(r.Peak, len(r.Recent))
	}
	if r.Active != active && r.Peak > 0 {
		r.ChangedAt = now
	}
	r.Active = active
	return r
}

// Flaps returns how often a port has been seen to leave ACTIVE.
func (s *Snapshot) Flaps(d rdma.Device, port int) int { return s.Memory.Ports[portKey(d, port)].Flaps }

// Selection returns a text that changes when the pool's selectors do.
func (p *Pool) Selection() string { return p.memory.Selectors + hashSelectors(p.Config.Exclude) }
