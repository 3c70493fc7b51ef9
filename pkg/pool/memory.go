package pool

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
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
	// Accepted holds the addresses of the cards without an RDMA device that the operator has accepted.
	Accepted []string `json:"accepted,omitempty"`
	Uplink   uplink   `json:"uplink,omitzero"`
	// HookUndefined tells that a reboot has cleared the hook's CDI specs, and that no instance since has had a folder for the hook.
	HookUndefined bool `json:"hookUndefined,omitempty"`
}

type poolMemory struct {
	// These are hashes: of the pool's selectors, of its exclude, and of its whole entry.
	Selectors string `json:"selectors"`
	Exclude   string `json:"exclude,omitempty"`
	Entry     string `json:"entry,omitempty"`
	Healthy   bool   `json:"healthy"`
	// Emptied tells that it has not been healthy since an edit.
	Emptied bool `json:"emptied,omitempty"`
	// Awaited counts the adapters that it had before the reboot, and has not had since.
	Awaited int `json:"awaited,omitempty"`
	// Devices holds each device that has been a member, and Excluded each that was
	// excluded by a name. Both are keyed by the device's key.
	Devices  map[string]record             `json:"devices,omitempty"`
	Excluded map[string]selector.Exclusion `json:"excluded,omitempty"`
	// Parents holds the first address of each port's parent.
	Parents map[string]netip.Addr `json:"parents,omitempty"`
	Uplink  uplinkMemory          `json:"uplink,omitzero"`
}

// A record is what a pool remembers of a device.
type record struct {
	Name     string `json:"name"`
	NUMANode int    `json:"numaNode"`
	// IfNames are its netdevs. Virtual marks a VF or an SF, which comes and goes on purpose.
	IfNames []string `json:"ifNames,omitempty"`
	Virtual bool     `json:"virtual,omitempty"`
	Member  bool     `json:"member"`
	// Working tells that it has a port that the health rule takes, and Worked that it has had a good one.
	Working bool `json:"working"`
	Worked  bool `json:"worked"`
	// GraceSince starts the grace period. It is zero for a device that gets none.
	GraceSince time.Time `json:"graceSince,omitzero"`
}

func recordOf(d rdma.Device) record {
	return record{Name: d.Name, NUMANode: d.NUMANode, IfNames: selector.IfNames.Values(d), Virtual: d.Kind == rdma.VF || d.Kind == rdma.SF}
}

// device returns what is known of a device that is gone.
func (r record) device(key string) rdma.Device {
	d := rdma.Device{Name: r.Name, NUMANode: r.NUMANode, PCI: rdma.PCI{Address: key}, Unidentified: true}
	for _, name := range r.IfNames {
		d.Netdevs = append(d.Netdevs, rdma.Netdev{Name: name})
	}
	return d
}

// Accepting returns the memory of an operator who takes the host and the config as they are now. An
// exclusion stays only while its device has no such name at all, as when its netdev is in a pod.
func (m Memory) Accepting(host rdma.Host) Memory {
	m.Pools, m.Accepted = maps.Clone(m.Pools), nil
	for _, card := range host.BareCards {
		m.Accepted = append(m.Accepted, card.PCI.Address)
	}
	for resource, p := range m.Pools {
		p.Devices, p.Excluded, p.Awaited, p.Emptied = maps.Clone(p.Devices), maps.Clone(p.Excluded), 0, false
		p.Parents = nil
		if p.Uplink.Rule == ruleSuspended {
			p.Uplink.Rule = ruleApplied
		}
		maps.DeleteFunc(p.Devices, func(_ string, r record) bool { return !r.Member })
		for _, d := range host.Devices {
			if e, ok := p.Excluded[d.Key]; ok && !d.Unidentified && e.Renamed(d) {
				delete(p.Excluded, d.Key)
			}
		}
		m.Pools[resource] = p
	}
	return m
}

// Served reports whether this node served a pool with that name and those selectors.
func (m Memory) Served(c config.Pool) bool {
	before, known := m.Pools[c.Resource()]
	hasSameExclude := before.Exclude == hashSelectors(c.Exclude) || before.Exclude == "" // saved state may lack this hash
	return known && before.Selectors == hashSelectors(c.Include) && hasSameExclude
}

// AfterReboot returns each pool's count of adapters, and not which they were, since a cloud VM can get new PCI addresses.
func (m Memory) AfterReboot() Memory {
	next := Memory{Pools: map[string]poolMemory{}, HookUndefined: true}
	for resource, p := range m.Pools {
		count := p.Awaited
		for _, r := range p.Devices {
			if !r.Virtual {
				count++
			}
		}
		next.Pools[resource] = poolMemory{Selectors: p.Selectors, Exclude: p.Exclude, Awaited: count, Uplink: p.Uplink.afterReboot()}
	}
	return next
}

// notAfter keeps a saved time from lying in the future after the clock has stepped back.
func notAfter(t, now time.Time) time.Time {
	if t.After(now) {
		return now
	}
	return t
}

// after returns what is known of the host after a scan. It has no pool yet.
func (m Memory) after(in Input, now time.Time) Memory {
	host := in.Host
	next := Memory{Pools: map[string]poolMemory{}, Ports: trackPorts(m.Ports, host, now), Arrived: make(map[string]time.Time, len(host.Devices))}
	next.Uplink = m.Uplink.after(host, in.isBooting(now))
	next.HookUndefined = m.HookUndefined && in.LacksHookDir
	for _, d := range host.Devices {
		next.Arrived[d.Key] = notAfter(cmp.Or(m.Arrived[d.Key], now), now)
	}
	for _, card := range host.BareCards {
		if slices.Contains(m.Accepted, card.PCI.Address) {
			next.Accepted = append(next.Accepted, card.PCI.Address)
		}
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

func newPoolMemory(c config.Pool) poolMemory {
	entry, _ := json.Marshal(c) //nolint:errchkjson // The parser lets no NaN through.
	hash := sha256.Sum256(entry)
	return poolMemory{Selectors: hashSelectors(c.Include), Exclude: hashSelectors(c.Exclude), Entry: hex.EncodeToString(hash[:8])}
}

// Selection returns a text that changes when the pool's selectors do.
func (p *Pool) Selection() string { return p.memory.Selectors + p.memory.Exclude }

// carryOverDevices keeps the devices that the pool has had, unless they are excluded now. Other selectors
// make another pool, which has lost nothing, unless they keep the same members and may match the device.
func (p *Pool) carryOverDevices(before poolMemory, matcher selector.Matcher, host rdma.Host) {
	p.memory.Devices = make(map[string]record, len(p.Members))
	edited := before.Selectors != p.memory.Selectors
	if edited && !p.hasMembersOf(before) {
		return
	}
	present := make(map[string]rdma.Device, len(host.Devices))
	for _, d := range host.Devices {
		present[d.Key] = d
	}
	for key, r := range before.Devices {
		d, ok := present[key]
		if !ok {
			d = r.device(key)
		}
		_, isExcludedByName := p.memory.Excluded[key]
		isExcluded := isExcludedByName || matcher.Excludes(d) != "" || slices.Contains(p.memory.Uplink.Withheld, key)
		if !isExcluded && (!edited || matcher.Match(d).In) {
			r.Member, r.Working, r.GraceSince = false, false, time.Time{}
			p.memory.Devices[key] = r
		}
	}
	p.forgetRenamed()
}

func (p *Pool) hasMembersOf(before poolMemory) bool {
	members := 0
	for _, r := range before.Devices {
		if r.Member {
			members++
		}
	}
	return members == len(p.Members) && !slices.ContainsFunc(p.Members, func(m Member) bool { return !before.Devices[m.Device.Key].Member })
}

// countAwaited takes each adapter that is new to the pool for one of those from before the reboot.
func (p *Pool) countAwaited(before poolMemory) {
	if before.Selectors+before.Exclude != p.Selection() {
		return
	}
	var adapters []string
	if !before.Uplink.Uncounted {
		adapters = slices.Clone(p.memory.Uplink.Withheld)
	}
	for key, r := range p.memory.Devices {
		if !r.Virtual {
			adapters = append(adapters, key)
		}
	}
	isKnown := func(key string) bool {
		_, wasMember := before.Devices[key]
		return wasMember || slices.Contains(before.Uplink.Withheld, key)
	}
	p.memory.Awaited = max(0, before.Awaited-len(slices.DeleteFunc(adapters, isKnown)))
}

// forgetRenamed drops the old key of a software device whose netdev has a new name.
func (p *Pool) forgetRenamed() {
	for _, m := range p.Members {
		if d := m.Device; d.Kind == rdma.Software {
			maps.DeleteFunc(p.memory.Devices, func(key string, r record) bool { return r.Name == d.Name && key != d.Key })
		}
	}
}
