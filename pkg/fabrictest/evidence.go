package fabrictest

// This file works out what the transfers on one rail have shown so far.
//
// A good transfer proves two sides: that one port can send, and that the other can receive. It also joins
// those ports into a group. A bad transfer counts against a side only if the partner's side is proven.

import (
	"cmp"
	"slices"
)

const (
	// slowBelow is the part of its rail's median below which a transfer is slow.
	slowBelow = 0.8
	// It takes so many transfers to blame a port or a path. Slow ones need more, since congestion slows
	// a sound port now and then, and a large fabric gives that thousands of chances.
	failedToBlame, slowToBlame = 3, 5
	// leastPartners is with how many different partners a port must fail, so that the fault is known to follow the port.
	leastPartners = 2
)

// A direction is that of the data, as one port sees it.
type direction int

const (
	sending direction = iota
	receiving
)

var directions = []direction{sending, receiving}

// A side is one direction of one port.
type side struct {
	*End
	direction direction
}

// A path leads from a sender to a receiver.
type path struct{ from, to *End }

func (t *Transfer) path() path { return path{from: t.From, to: t.To} }

func (p path) sides() []side {
	return []side{{End: p.from, direction: sending}, {End: p.to, direction: receiving}}
}

// pathWith returns the path on which the side meets a partner.
func (s side) pathWith(partner *End) path {
	if s.direction == sending {
		return path{from: s.End, to: partner}
	}
	return path{from: partner, to: s.End}
}

// facing returns the side with which a partner meets this one.
func (s side) facing(partner *End) side {
	if s.direction == sending {
		return side{End: partner, direction: receiving}
	}
	return side{End: partner, direction: sending}
}

// partnerOf returns the other end of a transfer.
func (t *Transfer) partnerOf(e *End) *End {
	if t.From == e {
		return t.To
	}
	return t.From
}

// A group is the ports that good transfers have joined. A port without a good transfer is alone in its group.
type group struct{ ends []*End }

func (g *group) isAlone() bool { return len(g.ends) == 1 }

// evidence is what the transfers on one rail have shown.
type evidence struct {
	*rail
	// ring has the ports that can be tested. Each is first tested with its two neighbours.
	ring    []*End
	inRing  map[*End]int
	onPath  map[path][]*Transfer
	ofSide  map[side][]*Transfer
	inOrder []*Transfer
	// across has each port's transfers to other rails.
	across map[*End][]*Transfer

	// medianGbps is that of the ports' best rates on the first paths. leastGbps is the lowest rate that is good.
	medianGbps, leastGbps float64
	isProven              map[side]bool
	// groups has the largest first.
	groups  []*group
	groupOf map[*End]*group
}

// gather returns the evidence of each rail, in the order of the rails.
func (t *Test) gather() []*evidence {
	var all []*evidence
	for _, r := range t.rails {
		e := &evidence{
			rail:   r,
			ring:   only(r.ends, func(e *End) bool { return e.Unusable == "" && !t.isLost(e) }),
			inRing: map[*End]int{}, onPath: map[path][]*Transfer{}, ofSide: map[side][]*Transfer{}, across: map[*End][]*Transfer{},
		}
		for i, end := range e.ring {
			e.inRing[end] = i
		}
		all = append(all, e)
	}
	for _, transfer := range t.transfers {
		if !t.isLost(transfer.From) && !t.isLost(transfer.To) {
			all[transfer.From.rail.number].add(transfer)
		}
	}
	for _, e := range all {
		e.medianGbps = median(e.bestRatesOn(e.firstPaths()))
		e.leastGbps = max(slowBelow*e.medianGbps, t.options.MinGbps)
		e.isProven = e.provenSides()
		e.groups, e.groupOf = e.joinGroups()
	}
	return all
}

func (e *evidence) add(t *Transfer) {
	if t.To.rail != e.rail {
		e.across[t.From] = append(e.across[t.From], t)
		return
	}
	e.inOrder = append(e.inOrder, t)
	e.onPath[t.path()] = append(e.onPath[t.path()], t)
	for _, s := range t.path().sides() {
		e.ofSide[s] = append(e.ofSide[s], t)
	}
}

func (e *evidence) isGood(t *Transfer) bool { return t.hasMovedData() && t.Gbps >= e.leastGbps }

// isBad reports whether a transfer has failed, or was slow. An untested one is neither good nor bad.
func (e *evidence) isBad(t *Transfer) bool { return !isUntested(t) && !e.isGood(t) }

func isUntested(t *Transfer) bool { return t.Untested != "" }

func hasFailed(t *Transfer) bool { return t.Failure != "" }

func areEnoughToBlame(bad []*Transfer) bool {
	return len(only(bad, hasFailed)) >= failedToBlame || len(bad) >= slowToBlame
}

func (e *evidence) provenSides() map[side]bool {
	isProven := map[side]bool{}
	for _, t := range only(e.inOrder, e.isGood) {
		for _, s := range t.path().sides() {
			isProven[s] = true
		}
	}
	return isProven
}

func (e *evidence) joinGroups() ([]*group, map[*End]*group) {
	var groups []*group
	groupOf := map[*End]*group{}
	for _, first := range e.ring {
		if groupOf[first] != nil {
			continue
		}
		g := &group{ends: []*End{first}}
		groupOf[first] = g
		for i := 0; i < len(g.ends); i++ { // the list grows meanwhile
			for _, t := range e.transfersOf(g.ends[i]) {
				if partner := t.partnerOf(g.ends[i]); e.isGood(t) && groupOf[partner] == nil {
					groupOf[partner] = g
					g.ends = append(g.ends, partner)
				}
			}
		}
		slices.SortFunc(g.ends, func(a, b *End) int { return cmp.Compare(e.inRing[a], e.inRing[b]) })
		groups = append(groups, g)
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(len(b.ends), len(a.ends)) })
	return groups, groupOf
}

func (e *evidence) transfersOf(end *End) []*Transfer {
	return slices.Concat(e.ofSide[side{End: end, direction: sending}], e.ofSide[side{End: end, direction: receiving}])
}

// joined returns the groups of two or more ports. The first is the main one.
func (e *evidence) joined() []*group {
	return only(e.groups, func(g *group) bool { return !g.isAlone() })
}

// between returns the transfers of one group's ports with those of another.
func (e *evidence) between(g, other *group) []*Transfer {
	var transfers []*Transfer
	for _, end := range g.ends {
		isWithOther := func(t *Transfer) bool { return e.groupOf[t.partnerOf(end)] == other }
		transfers = append(transfers, only(e.transfersOf(end), isWithOther)...)
	}
	return transfers
}

// hasProvenEnds reports whether a transfer's result is that of its path, and not that of a port.
func (e *evidence) hasProvenEnds(t *Transfer) bool {
	sides := t.path().sides()
	return e.isProven[sides[0]] && e.isProven[sides[1]]
}

// home returns the group with which a port must work: its own, or the main one if it is alone.
// So a port behind a leaf that is cut off is judged by the ports of that leaf.
func (e *evidence) home(end *End) *group {
	if g := e.groupOf[end]; !g.isAlone() {
		return g
	}
	return e.groups[0]
}

// isGoodPartner reports whether a bad transfer with this partner would count against a side.
func (e *evidence) isGoodPartner(s side, partner *End) bool {
	return e.groupOf[partner] == e.home(s.End) && e.isProven[s.facing(partner)]
}

// withGoodPartners returns the transfers that a side has had with good partners.
func (e *evidence) withGoodPartners(s side) []*Transfer {
	return only(e.ofSide[s], func(t *Transfer) bool { return e.isGoodPartner(s, t.partnerOf(s.End)) })
}

// against returns the bad transfers that count against a side.
func (e *evidence) against(s side) []*Transfer { return only(e.withGoodPartners(s), e.isBad) }

// hasFaultFollowed reports whether a side has never been good, and has been bad with one good partner after another.
func (e *evidence) hasFaultFollowed(s side) bool {
	if e.isProven[s] {
		return false
	}
	bad := e.against(s)
	return areEnoughToBlame(bad) && len(partnersIn(bad, s.End)) >= leastPartners
}

// isAtFault reports whether a side is to blame.
func (e *evidence) isAtFault(s side) bool {
	return e.hasFaultFollowed(s) && !e.mayHaveOwnGroup(s.End)
}

// mayHaveOwnGroup reports whether a lone port may well work with ports that it has not met.
// That is likely if most ports are outside the main group, as when the spines have failed.
func (e *evidence) mayHaveOwnGroup(end *End) bool {
	if !e.groupOf[end].isAlone() || e.hasClearMainGroup() {
		return false
	}
	met := map[*group]bool{}
	for _, t := range only(e.transfersOf(end), e.isBad) {
		met[e.groupOf[t.partnerOf(end)]] = true
	}
	return len(met) < len(e.groups)-1
}

// hasClearMainGroup is false if any group could be the one that is cut off.
func (e *evidence) hasClearMainGroup() bool { return isMost(len(e.groups[0].ends), len(e.ring)) }

// lapses returns the failed transfers of a port's proven sides with good partners.
func (e *evidence) lapses(end *End) []*Transfer {
	var failed []*Transfer
	for _, d := range directions {
		if s := (side{End: end, direction: d}); e.isProven[s] {
			failed = append(failed, only(e.withGoodPartners(s), hasFailed)...)
		}
	}
	return failed
}

// failsNowAndThen reports whether a port that can work has also failed, and not with just one partner.
func (e *evidence) failsNowAndThen(end *End) bool {
	return len(partnersIn(e.lapses(end), end)) >= leastPartners
}

// isUnexplained reports whether no transfer on a path was good, although neither of its ends is at fault.
func (e *evidence) isUnexplained(p path) bool {
	transfers := e.onPath[p]
	isAlwaysBad := slices.ContainsFunc(transfers, e.isBad) && !slices.ContainsFunc(transfers, e.isGood)
	return isAlwaysBad && !slices.ContainsFunc(p.sides(), e.isAtFault)
}

// paths returns each path that has had a transfer, once.
func (e *evidence) paths() []path {
	var paths []path
	isListed := map[path]bool{}
	for _, t := range e.inOrder {
		if !isListed[t.path()] {
			isListed[t.path()] = true
			paths = append(paths, t.path())
		}
	}
	return paths
}

// partnersIn returns the nodes of a port's partners, each once.
func partnersIn(transfers []*Transfer, end *End) []string {
	var nodes []string
	for _, t := range transfers {
		if node := t.partnerOf(end).Node; !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
