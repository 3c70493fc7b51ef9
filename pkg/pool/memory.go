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

// Memory is what a snapshot knows that a scan cannot tell. It can be stored as JSON, and given
// to [Build] after a restart. Other releases read that JSON, so it only gains fields.
type Memory struct {
	// Pools is keyed by resource.
	Pools map[string]poolMemory `json:"pools,omitempty"`
	// Ports is keyed by [portKey].
	Ports map[string]portRecord `json:"ports,omitempty"`
	// Adapters is nil in a state that the release 3488db8 has saved.
	Adapters histories `json:"adapters"`
	// Failed holds the memory of each pool with a failure, by its selection. It
	// stays while no pool has that selection, so that a typo and its undo forget no lost adapter.
	Failed map[string]poolMemory `json:"failed,omitempty"`
	// Rebooted tells that the memory comes from an earlier boot, at least in part.
	Rebooted bool `json:"rebooted,omitempty"`
	// Arrived tells, by key, since when each device has been on the host.
	Arrived map[string]time.Time `json:"arrived,omitempty"`
	// AcceptedCards holds the addresses of the cards without an RDMA device that the operator has accepted.
	AcceptedCards []string `json:"accepted,omitempty"`
	Uplink        uplink   `json:"uplink,omitzero"`
	// HookUndefined tells that a reboot has cleared the hook's CDI specs, and that no instance has written them all since.
	HookUndefined bool `json:"hookUndefined,omitempty"`
	// AcceptedAt is the time of the last SIGHUP. The hook's results from before then do not count.
	AcceptedAt time.Time `json:"acceptedAt,omitzero"`
}

// poolMemory is what is remembered of one pool.
type poolMemory struct {
	entryHashes
	Healthy bool `json:"healthy"`
	// Emptied tells that an edit took the pool's last healthy slot, and that the pool has had none since.
	Emptied bool `json:"emptied,omitempty"`
	// Awaited counts the adapters that the pool had before the reboot, and has not had since.
	Awaited int `json:"awaited,omitempty"`
	// AwaitedOthers counts the Others from before the reboot. The first scan adds them to Awaited.
	AwaitedOthers int `json:"awaitedOthers,omitempty"`
	// Failure is for a lost adapter, and for a problem of the whole pool.
	Failure failure `json:"failure,omitzero"`
	// Installed is the last [builder.installation] that has worked.
	Installed string `json:"installed,omitempty"`
	// Others holds the keys of the adapters that the pool has selected, and that Devices lacks:
	// those that were always withheld, and those that have become a part of a LAG.
	Others []string `json:"others,omitempty"`
	// Devices holds, by key, each device that is a member or has been one.
	Devices map[string]deviceMemory `json:"devices,omitempty"`
	// Excluded holds, by key, each device that exclude has matched by a name.
	Excluded map[string]selector.Exclusion `json:"excluded,omitempty"`
	// Origins tell what the pods on each parent link were given. Parents repeats the oldest address, for the release 3488db8.
	Origins origins               `json:"origins,omitempty"`
	Parents map[string]netip.Addr `json:"parents,omitempty"`
	// ParentLinks tells which link each parent was, by [parentKey].
	ParentLinks map[string]parentLink `json:"parentLinks,omitempty"`
	Uplink      uplinkMemory          `json:"uplink,omitzero"`
}

// entryHashes show whether an edit has changed a pool's selectors, its exclude, or any part of its entry.
type entryHashes struct {
	Selectors string `json:"selectors"`
	Exclude   string `json:"exclude,omitempty"`
	Entry     string `json:"entry,omitempty"`
}

// selection changes when the selectors or exclude do.
func (h entryHashes) selection() string { return h.Selectors + h.Exclude }

func hashesOf(entry config.Pool) entryHashes {
	text, _ := json.Marshal(entry) //nolint:errchkjson // The parser lets no NaN through.
	hash := sha256.Sum256(text)
	return entryHashes{
		Selectors: hashSelectors(entry.Include),
		Exclude:   hashSelectors(entry.Exclude),
		Entry:     hex.EncodeToString(hash[:8]),
	}
}

// hashSelectors does not depend on the order of values, or on keys that have no value.
func hashSelectors(s selector.Selector) string {
	hash := sha256.New()
	for _, key := range selector.Keys() {
		if len(s[key]) > 0 {
			fmt.Fprintln(hash, key, strings.Join(slices.Sorted(slices.Values(s[key])), ","))
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// A deviceMemory is what a pool remembers of a device.
type deviceMemory struct {
	Name     string   `json:"name"`
	NUMANode int      `json:"numaNode"`
	IfNames  []string `json:"ifNames,omitempty"`
	// Virtual marks a VF or an SF, which comes and goes on purpose.
	Virtual bool `json:"virtual,omitempty"`
	// HasPartners marks a device that serves several PCI functions, as a LAG does.
	HasPartners bool `json:"hasPartners,omitempty"`
	// Member is false for a device that was in the pool, and is not now.
	Member bool `json:"member"`
	// Working tells that the device has a port that the health rule accepts.
	Working bool `json:"working"`
	// Worked tells that the device has had a good port since the boot.
	Worked bool `json:"worked"`
	// GraceSince is when its grace period began. It is zero if none is running.
	GraceSince time.Time `json:"graceSince,omitzero"`
}

func memoryOf(d rdma.Device) deviceMemory {
	return deviceMemory{
		Name:        d.Name,
		NUMANode:    d.NUMANode,
		IfNames:     selector.IfNames.Values(d),
		Virtual:     d.IsVirtual(),
		HasPartners: len(d.Partners) > 0,
	}
}

// device returns what is known of a device that is gone, so that selectors can be tried on it.
func (r deviceMemory) device(key string) rdma.Device {
	d := rdma.Device{Name: r.Name, NUMANode: r.NUMANode, PCI: rdma.PCI{Address: key}, Unidentified: true}
	for _, name := range r.IfNames {
		d.Netdevs = append(d.Netdevs, rdma.Netdev{Name: name})
	}
	return d
}

// Served reports whether this node served a pool with that name and those selectors.
func (m Memory) Served(entry config.Pool) bool {
	before, isKnown := m.Pools[entry.Resource()]
	hasSameExclude := before.Exclude == hashSelectors(entry.Exclude) || before.Exclude == "" // saved state may lack this hash
	return isKnown && before.Selectors == hashSelectors(entry.Include) && hasSameExclude
}

// ofPool returns what is remembered of a pool. If its selection has failed
// before, under any name, the pool takes back the adapters that it had then.
func (m Memory) ofPool(resource string, hashes entryHashes) poolMemory {
	p := m.Pools[resource]
	failed, hasFailed := m.Failed[hashes.selection()]
	if !hasFailed || p.selection() == hashes.selection() {
		return p
	}
	p.Selectors, p.Exclude = hashes.Selectors, hashes.Exclude
	p.Devices, p.Others, p.Failure = failed.Devices, failed.Others, failed.Failure
	p.Awaited, p.AwaitedOthers = failed.Awaited, failed.AwaitedOthers
	p.Uplink.Withheld, p.Uplink.Uncounted = failed.Uplink.Withheld, failed.Uplink.Uncounted
	return p
}

// failedAfter returns the new value of Failed once these pools have been built.
func (m Memory) failedAfter(pools []*Pool) map[string]poolMemory {
	failed := map[string]poolMemory{}
	maps.Copy(failed, m.Failed)
	for _, p := range pools {
		delete(failed, p.Selection())
	}
	for _, p := range pools {
		if p.memory.Failure.exists() {
			failed[p.Selection()] = p.memory
		}
	}
	return failed
}

// AfterReboot returns what is still true after a reboot.
func (m Memory) AfterReboot() Memory {
	next := Memory{
		Pools:         map[string]poolMemory{},
		Failed:        map[string]poolMemory{},
		Adapters:      m.Adapters.afterReboot(m.awaitsAdapters()),
		Rebooted:      true,
		AcceptedCards: m.AcceptedCards,
		AcceptedAt:    m.AcceptedAt,
		HookUndefined: true,
	}
	for resource, p := range m.Pools {
		next.Pools[resource] = p.afterReboot()
	}
	for selection, p := range m.Failed {
		next.Failed[selection] = p.afterReboot()
	}
	return next
}

// afterReboot keeps the count of the pool's adapters and not their keys, since a cloud VM can get new PCI addresses.
func (p poolMemory) afterReboot() poolMemory {
	count := p.Awaited
	for _, r := range p.Devices {
		if !r.Virtual {
			count++
		}
	}
	return poolMemory{
		entryHashes:   entryHashes{Selectors: p.Selectors, Exclude: p.Exclude},
		Awaited:       count,
		AwaitedOthers: p.AwaitedOthers + len(p.Others),
		Emptied:       p.Emptied,
		Failure:       p.Failure.afterReboot(),
		Installed:     p.Installed,
		Uplink:        p.Uplink.afterReboot(),
	}
}

// afterScan returns what is known of the host after a scan. The result has no pool yet.
func (m Memory) afterScan(in Input, now time.Time) Memory {
	hooksAreDefined := !in.NoHookDir && len(in.UndefinedHooks) == 0
	next := Memory{
		Ports:         trackPorts(m.Ports, in.Host, now),
		Adapters:      m.historiesOf(in.Host).afterScan(in.Host, now),
		Rebooted:      m.Rebooted || m.awaitsAdapters(), // the release 3488db8 saves only the latter
		Arrived:       make(map[string]time.Time, len(in.Host.Devices)),
		Uplink:        m.Uplink.after(in.Host, in.isBooting(now)),
		HookUndefined: m.HookUndefined && !hooksAreDefined,
		AcceptedAt:    notAfter(m.AcceptedAt, now),
	}
	for _, d := range in.Host.Devices {
		next.Arrived[d.Key] = notAfter(cmp.Or(m.Arrived[d.Key], now), now)
	}
	for _, card := range in.Host.BareCards {
		if slices.Contains(m.AcceptedCards, card.PCI.Address) {
			next.AcceptedCards = append(next.AcceptedCards, card.PCI.Address)
		}
	}
	return next
}

// awaitsAdapters reports whether a pool lacks adapters from before the reboot.
func (m Memory) awaitsAdapters() bool {
	for _, p := range m.Pools {
		if p.Awaited+p.AwaitedOthers > 0 {
			return true
		}
	}
	return false
}

// notAfter keeps a saved time from lying in the future after the clock has stepped back.
func notAfter(t, now time.Time) time.Time {
	if t.After(now) {
		return now
	}
	return t
}
