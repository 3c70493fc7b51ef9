package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// formerDevices returns, by key, the devices that the pool has had before this scan and does not forget.
//
// The pool forgets a device that is now excluded, or is the withheld uplink. An edit of the selectors that changes
// the members makes it forget all devices. After any other edit, it keeps those that the new selectors may match.
// Two adapters that become one LAG have lost nothing, so it forgets those too.
func (b builder) formerDevices(members []Member, exclusions map[string]selector.Exclusion, uplinks []string) map[string]deviceMemory {
	former := make(map[string]deviceMemory, len(members))
	hasNewSelectors := b.before.Selectors != b.hashes.Selectors
	if hasNewSelectors && !b.hasSameMembers(members) {
		return former
	}

	onHost := make(map[string]rdma.Device, len(b.in.Host.Devices))
	var partners []string
	for _, d := range b.in.Host.Devices {
		onHost[d.Key] = d
		partners = append(partners, d.Partners...)
	}
	for key, r := range b.before.Devices {
		d, isOnHost := onHost[key]
		if !isOnHost {
			d = r.device(key)
		}
		_, isExcludedByName := exclusions[key]
		if isExcludedByName || b.matcher.Excludes(d) != "" || slices.Contains(uplinks, key) {
			continue
		}
		hasBecomeLAG := len(d.Partners) > 0 && !r.HasPartners
		isNoLongerWanted := (hasNewSelectors || hasBecomeLAG) && !b.matcher.Match(d).In
		if isNoLongerWanted || slices.Contains(partners, key) {
			continue
		}
		r.Member, r.Working, r.GraceSince = false, false, time.Time{}
		former[key] = r
	}

	// The key of a software device changes when its interface is renamed. The old key is then no lost device.
	for _, m := range members {
		if m.Device.Kind == rdma.Software {
			maps.DeleteFunc(former, func(_ string, r deviceMemory) bool { return r.Name == m.Device.Name })
		}
	}
	return former
}

// hasSameMembers reports whether these were the members before this scan too.
func (b builder) hasSameMembers(members []Member) bool {
	count := 0
	for _, r := range b.before.Devices {
		if r.Member {
			count++
		}
	}
	isNew := func(m Member) bool { return !b.before.Devices[m.Device.Key].Member }
	return count == len(members) && !slices.ContainsFunc(members, isNew)
}
