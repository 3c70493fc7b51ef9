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

func (b builder) selectsTheSame() bool {
	return b.before.Selectors == b.hashes.Selectors && b.before.Exclude == b.hashes.Exclude
}

// otherAdapters returns the new value of [poolMemory.Others]. They count as
// adapters at a reboot, since the next boot may show them as members of their own.
func (b builder) otherAdapters(verdicts []Verdict, devices map[string]deviceMemory) []string {
	var others []string
	if b.selectsTheSame() {
		others = slices.Clone(b.before.Others)
	}
	for i, d := range b.in.Host.Devices {
		keys := append([]string{d.Key}, d.Partners...)
		_, wasMember := devices[d.Key]
		switch {
		case isVirtual(d), mayStillJoin(d, verdicts[i]):
		case wasMember || verdicts[i].Problem.Exists():
			others = append(others, keys...)
		default:
			others = slices.DeleteFunc(others, func(key string) bool { return slices.Contains(keys, key) })
		}
	}
	others = slices.DeleteFunc(others, func(key string) bool {
		_, wasMember := devices[key]
		return wasMember
	})
	slices.Sort(others)
	return slices.Compact(others)
}

// mayStillJoin reports whether it is too early to tell if a device belongs to the pool.
func mayStillJoin(d rdma.Device, v Verdict) bool {
	return v.Problem.Exists() && (d.Unidentified || v.Problem.Cause.Meaning().Normal)
}

// hasCounted reports whether an adapter has been counted as arrived in this boot.
func (b builder) hasCounted(key string) bool {
	_, wasMember := b.before.Devices[key]
	return wasMember || slices.Contains(b.before.Others, key) || slices.Contains(b.before.Uplink.Withheld, key)
}

// countAwaited returns how many of the adapters from before the reboot have not come back.
// Only their number is known, so each adapter that is new to the pool counts as one of them. A LAG counts as two.
func (b builder) countAwaited(devices map[string]deviceMemory, others, uplinks []string) int {
	awaited := b.before.Awaited + b.before.AwaitedOthers
	if awaited == 0 || !b.selectsTheSame() {
		return 0
	}
	keys := slices.Clone(others)
	for key, r := range devices {
		if !r.Virtual {
			keys = append(keys, key)
		}
	}
	for _, d := range b.in.Host.Devices {
		if slices.Contains(uplinks, d.Key) && !b.before.Uplink.Uncounted && !b.hasCounted(d.Key) {
			keys = append(append(keys, d.Key), d.Partners...)
		}
	}
	arrived := slices.DeleteFunc(keys, b.hasCounted)
	return max(0, awaited-len(arrived))
}
