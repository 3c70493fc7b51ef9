package pool

// A reboot can give adapters new PCI addresses, and so new keys, as in a cloud VM. This file lets
// each such adapter stand in for one that has not come back, so that a dead link is not forgotten.

import (
	"cmp"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// An identity tells which adapters can be the same under two keys. It is kept also for those that no pool selects.
type identity struct {
	// Class has the adapter's kind and its link layer.
	Class string `json:"class,omitempty"`
	// PeakGbps is the highest rate that one of its ports has had. It is at least 1 once a port has been ACTIVE.
	PeakGbps float64 `json:"peakGbps,omitempty"`
	// Awaited tells that the key has not been seen since the reboot, and New that it was not seen before.
	Awaited bool `json:"awaited,omitempty"`
	New     bool `json:"new,omitempty"`
}

func (id identity) afterScan(d rdma.Device) identity {
	id.New = id.New || id.Class == ""
	id.Class = string(d.Kind) + " " + string(d.Ports[0].LinkLayer)
	id.Awaited = false
	for _, port := range d.Ports {
		if port.State == rdma.Active {
			id.PeakGbps = max(id.PeakGbps, port.RateGbps, 1)
		}
	}
	return id
}

// withStandIns returns the histories in which each new adapter has taken the place of an awaited one.
//
// Nothing tells which new adapter is which. So the fastest new one is taken for the fastest awaited one, and so on.
// A link then counts as lost only if fewer links work than before. The pairs can change as links come up.
func (all histories) withStandIns() histories {
	awaited, arrived := map[string][]string{}, map[string][]string{}
	for _, key := range all.fastestFirst() {
		id := all[key].Identity
		if id.Awaited {
			awaited[id.Class] = append(awaited[id.Class], key)
		} else if id.New {
			arrived[id.Class] = append(arrived[id.Class], key)
		}
	}
	merged := histories{}
	maps.Copy(merged, all)
	for class, keys := range arrived {
		for i := range min(len(keys), len(awaited[class])) {
			earlier := awaited[class][i]
			merged[keys[i]] = all[keys[i]].standingInFor(all[earlier])
			delete(merged, earlier)
		}
	}
	return merged
}

// notBack returns the keys of the adapters that a pool has had, and that have not been on the host since the reboot.
func (all histories) notBack() []string {
	var keys []string
	for key, h := range all {
		isPartner := h.Identity.Class == ""
		if h.Selected && h.Identity.Awaited && !isPartner {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// areAllBack reports whether the adapters from before the reboot are known, and each that a pool has had is on the host again.
func (all histories) areAllBack() bool {
	knowsEarlierBoot := false
	for _, h := range all {
		knowsEarlierBoot = knowsEarlierBoot || h.Identity.Class != "" && !h.Identity.New
	}
	return knowsEarlierBoot && len(all.notBack()) == 0
}

// fastestFirst returns the keys in the order in which awaited and new adapters are paired.
//
// Take the awaited A, B with a dead link, and C without a cable. Of the new ones, X works, and Y and Z are down.
// The rate puts C last and X first. The rank puts A before B, so X gets A, and B is left for Y or Z.
// Of those two, the rank prefers one that has already failed, so that the blame does not move, and then one that a pool selects.
func (all histories) fastestFirst() []string {
	const early, usual, late = -1, 0, 1
	rank := func(h adapterHistory) int {
		switch {
		case h.Identity.Awaited && h.Failure.exists():
			return late
		case h.Failure.exists():
			return early
		case !h.Identity.Awaited && !h.Selected:
			return late
		}
		return usual
	}
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		x, y := all[a], all[b]
		return cmp.Or(cmp.Compare(y.Identity.PeakGbps, x.Identity.PeakGbps), cmp.Compare(rank(x), rank(y)), cmp.Compare(a, b))
	})
}

// standingInFor adds the links of an earlier adapter. Its names and subnets may well be those of another adapter now.
func (h adapterHistory) standingInFor(earlier adapterHistory) adapterHistory {
	if hasWorked := h.Identity.PeakGbps > 0; !hasWorked && earlier.Failure.exists() {
		h.Failure = earlier.Failure
	}
	h.Identity.New = false
	h.Selected = h.Selected || earlier.Selected
	h.Identity.PeakGbps = max(h.Identity.PeakGbps, earlier.Identity.PeakGbps)
	links := map[int]float64{}
	maps.Copy(links, earlier.Links)
	for port, gbps := range h.Links {
		links[port] = max(links[port], gbps)
	}
	h.Links = links
	return h
}
