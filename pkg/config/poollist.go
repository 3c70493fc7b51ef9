package config

import (
	"fmt"
	"slices"
)

// A poolList is what the entries of configList have given so far.
type poolList struct {
	pools []Pool
	// networks holds the networks of pools.
	networks *networkIndex
	// skipped names the resources of the entries that were left out.
	skipped []string
}

func (l *poolList) add(p Pool) {
	l.pools = append(l.pools, p)
	l.networks.add(p)
}

func (l *poolList) skip(p Pool) {
	if p.Name != "" && !slices.Contains(l.skipped, p.Resource()) {
		l.skipped = append(l.skipped, p.Resource())
	}
}

// poolList reads the entries of configList, and leaves out each faulty one.
// With allClosed it leaves out the others too, but still reports their problems.
func (r *report) poolList(entries []field, allClosed bool) *poolList {
	list := &poolList{networks: newNetworkIndex()}
	for _, entry := range entries {
		start := r.mark()
		p := r.pool(entry)
		if !r.hasFaultSince(start) {
			r.compareWithEarlier(p, list, entry.StartOffset)
		}
		if !r.hasFaultSince(start) {
			r.checkSlotTotal(p, list.pools, entry.StartOffset)
		}
		switch {
		case !r.hasFaultSince(start) && !allClosed:
			list.add(p)
		case r.isRestoring() && r.wasServed(p):
			r.forgetSince(start)
			list.add(p)
		default:
			list.skip(p)
		}
	}
	return list
}

// compareWithEarlier reports the conflicts of a pool with the entries above it.
func (r *report) compareWithEarlier(p Pool, earlier *poolList, at int) {
	if slices.Contains(earlier.skipped, p.Resource()) {
		r.fault(at, "an earlier entry of this resource has a fault, so this entry would get that entry's nodes too: fix the earlier entry first")
		return
	}
	r.compareNetworks(p, earlier.networks, at)
	variable := p.EnvName()
	for _, other := range earlier.pools {
		isSameResource := other.Resource() == p.Resource()
		if isSameResource && other.isOnEveryNode() {
			r.fault(at, "an earlier entry offers this resource on every node: "+
				"rename one of the two entries, or give the earlier entry a nodeSelector")
			return
		}
		if !isSameResource && other.EnvName() == variable {
			r.warn(at, fmt.Sprintf("%s also sets %s, so a container with both pools sees only one list: rename one of the pools",
				other.Resource(), variable))
		}
	}
}

// checkSlotTotal reports a pool that takes every node past [MaxSlots]. It counts only the pools
// that have no nodeSelector. The daemon checks again, with the pools and devices of its own node.
func (r *report) checkSlotTotal(p Pool, earlier []Pool, at int) {
	if !p.isOnEveryNode() {
		return
	}
	total := p.Slots
	for _, other := range earlier {
		if other.isOnEveryNode() {
			total += other.Slots
		}
	}
	if total > MaxSlots {
		r.fault(at, fmt.Sprintf(
			"with this pool the node would have more than the limit of %d slots: lower rdmaHcaMax", MaxSlots))
	}
}
