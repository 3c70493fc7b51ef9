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
	// Sort has the adapter's kind and its link layer.
	Sort string `json:"sort,omitempty"`
	// PeakGbps is the highest rate that one of its ports has had. It is at least 1 once a port has been ACTIVE.
	PeakGbps float64 `json:"peakGbps,omitempty"`
	// Awaited tells that the key has not been seen since the reboot, and New that it was not seen before.
	Awaited bool `json:"awaited,omitempty"`
	New     bool `json:"new,omitempty"`
}

func (id identity) afterScan(d rdma.Device) identity {
	id.New = id.New || id.Sort == ""
	id.Sort = string(d.Kind) + " " + string(d.Ports[0].LinkLayer)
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
			awaited[id.Sort] = append(awaited[id.Sort], key)
		} else if id.New {
			arrived[id.Sort] = append(arrived[id.Sort], key)
		}
	}
	merged := histories{}
	maps.Copy(merged, all)
	for sort, keys := range arrived {
		for i := range min(len(keys), len(awaited[sort])) {
			earlier := awaited[sort][i]
			merged[keys[i]] = all[keys[i]].standingInFor(all[earlier])
			delete(merged, earlier)
		}
	}
	return merged
}

// areAllBack reports whether pools are known to have had adapters before the reboot, and each is on the host again.
func (all histories) areAllBack() bool {
	hasAny := false
	for _, h := range all {
		isAdapter := h.Selected && h.Identity.Sort != "" // the partner in a LAG has no sort
		if isAdapter && h.Identity.Awaited {
			return false
		}
		hasAny = hasAny || isAdapter && !h.Identity.New
	}
	return hasAny
}

// fastestFirst returns the keys. The order of equally fast ones decides which new adapter takes the place of a dead link.
// Of the awaited ones, one that has failed comes last. Of the new ones, one that has failed
// comes first, so that it keeps its place, and one that no pool selects comes last, since its link would not count.
func (all histories) fastestFirst() []string {
	rank := func(h adapterHistory) int {
		switch {
		case h.Identity.Awaited && h.Failed, !h.Identity.Awaited && !h.Selected:
			return 1
		case h.Failed:
			return -1
		}
		return 0
	}
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		x, y := all[a], all[b]
		return cmp.Or(cmp.Compare(y.Identity.PeakGbps, x.Identity.PeakGbps), cmp.Compare(rank(x), rank(y)), cmp.Compare(a, b))
	})
}

// standingInFor adds the links of an earlier adapter. Its names and subnets may well be those of another adapter now.
func (h adapterHistory) standingInFor(earlier adapterHistory) adapterHistory {
	hasWorked := h.Identity.PeakGbps > 0
	h.Failed = h.Failed || earlier.Failed && !hasWorked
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
