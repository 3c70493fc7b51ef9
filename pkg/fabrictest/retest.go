package fabrictest

// This file has the transfers that find the cause of a bad one. Each function has a limit, so the test ends.

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	// mostUntested is after how many untested transfers a question is given up. Each may have waited for its timeout.
	mostUntested = 2
	// mostTriesOfLonePorts is how many transfers a port without a good one has with other such ports.
	mostTriesOfLonePorts = 4
	// triesAfterLapse is how many transfers with other partners follow one that has failed for no known reason.
	triesAfterLapse = 5
)

// bookRetests adds the transfers that a rail needs next.
func (e *evidence) bookRetests(b *batch, rails []*evidence) {
	// Bad ports cut the ring into pieces. A port can be judged only once those are joined again.
	if e.bookJoins(b) {
		return
	}
	for _, end := range e.ring {
		for _, d := range directions {
			e.bookSide(b, side{End: end, direction: d})
			e.bookAfterLapse(b, side{End: end, direction: d})
		}
	}
	for _, p := range e.paths() {
		isInOneGroup := e.groupOf[p.from] == e.groupOf[p.to]
		if isInOneGroup && e.isUnexplained(p) && e.mayRepeat(p) {
			b.book(p)
		}
	}
	for i, g := range e.groups {
		if g.isAlone() {
			e.bookSearch(b, g.ends[0])
		}
		if i > 0 {
			e.bookOtherRails(b, g, rails)
		}
	}
}

// mayRepeat reports whether another transfer on a path could tell more.
func (e *evidence) mayRepeat(p path) bool {
	return !areEnoughToBlame(e.onPath[p]) && !slices.ContainsFunc(e.onPath[p], isUntested)
}

// isSettled reports whether these transfers, of which none is good, are enough to stop asking.
func isSettled(transfers []*Transfer) bool {
	bad := slices.DeleteFunc(slices.Clone(transfers), isUntested)
	return len(transfers)-len(bad) >= mostUntested || areEnoughToBlame(bad)
}

// groupsToTry returns the groups with which any other should be tried. Beside a clear main
// group those are only the largest, since all pairs of many small ones would take too long.
func (e *evidence) groupsToTry() []*group {
	const most = 4
	groups := e.joined()
	if len(groups) > most && e.hasClearMainGroup() {
		return groups[:most]
	}
	return groups
}

// bookJoins lets each group try the largest one from which it is not yet known to be
// cut off. It reports whether the main group can still gain a group, or be overtaken.
func (e *evidence) bookJoins(b *batch) (isOpen bool) {
	toTry := e.groupsToTry()
	for i, g := range e.joined() {
		isNotSettled := func(larger *group) bool { return !isSettled(only(e.between(g, larger), e.hasProvenEnds)) }
		if j := slices.IndexFunc(toTry[:min(i, len(toTry))], isNotSettled); j >= 0 {
			isOpen = isOpen || j == 0 || !e.hasClearMainGroup()
			e.bookJoin(b, g, toTry[j])
		}
	}
	return isOpen
}

// bookJoin takes another sender each time, as far as the group has them.
func (e *evidence) bookJoin(b *batch, g, other *group) {
	senders := only(g.ends, func(end *End) bool { return e.isProven[side{End: end, direction: sending}] })
	s := side{End: senders[len(e.between(g, other))%len(senders)], direction: sending}
	e.bookLeastTried(b, s, func(partner *End) bool { return e.groupOf[partner] == other && e.isProven[s.facing(partner)] })
}

// bookLeastTried books a side with the nearest new partner that suits it, or else with one that it has had.
func (e *evidence) bookLeastTried(b *batch, s side, suits func(*End) bool) (isBooked bool) {
	isNew := func(partner *End) bool { return suits(partner) && len(e.onPath[s.pathWith(partner)]) == 0 }
	return b.bookFirst(s, e.around(s.End), isNew) || b.bookFirst(s, e.around(s.End), suits)
}

// bookSide tests a side that has never been good with a good partner, until it is good or at fault.
func (e *evidence) bookSide(b *batch, s side) {
	hasGivenUp := len(only(e.withGoodPartners(s), isUntested)) >= mostUntested
	if e.isProven[s] || e.hasFaultFollowed(s) || hasGivenUp || e.home(s.End).isAlone() {
		return
	}
	isGoodPartner := func(partner *End) bool { return e.isGoodPartner(s, partner) && e.mayRepeat(s.pathWith(partner)) }
	if e.bookLeastTried(b, s, isGoodPartner) {
		return
	}
	// On a small rail no partner may be proven yet, and one transfer can prove both.
	if !e.groupOf[s.End].isAlone() {
		b.bookFirst(s, e.around(s.End), func(partner *End) bool {
			return e.groupOf[partner] == e.groupOf[s.End] && len(e.onPath[s.pathWith(partner)]) == 0
		})
	}
}

// bookAfterLapse tests a side further that has both worked and failed. One good transfer does not clear a loose cable.
func (e *evidence) bookAfterLapse(b *batch, s side) {
	if !e.isProven[s] || !slices.ContainsFunc(e.ofSide[s], hasFailed) || e.failsNowAndThen(s.End) {
		return
	}
	transfers := e.withGoodPartners(s)
	lapsedWith := partnersIn(only(transfers, hasFailed), s.End)
	isOther := func(partner *End) bool { return !slices.Contains(lapsedWith, partner.Node) }
	withOthers := only(transfers, func(t *Transfer) bool { return isOther(t.partnerOf(s.End)) })
	if len(lapsedWith) > 0 && len(withOthers) < triesAfterLapse {
		e.bookLeastTried(b, s, func(partner *End) bool { return e.isGoodPartner(s, partner) && isOther(partner) })
	}
}

// bookSearch looks for any port with which a lone port works. If there is one, the
// lone port is sound, and both are behind a switch that is cut off from the others.
func (e *evidence) bookSearch(b *batch, end *End) {
	transfers := e.transfersOf(end)
	if !slices.ContainsFunc(transfers, e.isBad) {
		return
	}
	sender := side{End: end, direction: sending}
	for _, g := range e.groupsToTry() {
		isGoodReceiver := func(partner *End) bool { return e.groupOf[partner] == g && e.isProven[sender.facing(partner)] }
		tries := only(e.ofSide[sender], func(t *Transfer) bool { return isGoodReceiver(t.To) })
		mayBeCongestion := slices.ContainsFunc(tries, (*Transfer).hasMovedData) && !isSettled(tries)
		if (len(tries) == 0 || mayBeCongestion) && b.bookFirst(sender, e.around(end), isGoodReceiver) {
			return
		}
	}

	isAlone := func(partner *End) bool { return e.groupOf[partner].isAlone() }
	met := len(only(transfers, func(t *Transfer) bool { return isAlone(t.partnerOf(end)) }))
	if met >= mostTriesOfLonePorts {
		return
	}
	isStranger := func(partner *End) bool {
		return isAlone(partner) && !slices.ContainsFunc(transfers, func(t *Transfer) bool { return t.partnerOf(end) == partner })
	}
	s := side{End: end, direction: directions[met%2]}
	if !b.bookFirst(s, e.around(end), isStranger) {
		e.bookLeastTried(b, s, isAlone)
	}
}

// bookOtherRails lets a group that cannot reach its own rail try each other one, to find cables in the wrong switch.
// That works only on InfiniBand. The address of a RoCE port belongs to its own rail, and is of no use on another.
func (e *evidence) bookOtherRails(b *batch, g *group, rails []*evidence) {
	if e.linkLayer != rdma.InfiniBand || !e.isCutOff(g) || e.railReachedBy(g) != nil {
		return
	}
	for _, other := range only(e.otherRails(rails), (*evidence).hasClearMainGroup) {
		isOnOther := func(t *Transfer) bool { return t.To.rail == other.rail }
		if !slices.ContainsFunc(e.acrossOf(g), isOnOther) {
			b.bookFirst(side{End: g.ends[0], direction: sending}, other.after(g.ends[0].Node), other.isSound)
			return
		}
	}
}

// isCutOff reports whether a group has tried the main one, and has moved no data with it.
func (e *evidence) isCutOff(g *group) bool {
	if g == e.groups[0] || !e.hasClearMainGroup() {
		return false
	}
	transfers := e.between(g, e.groups[0])
	bad := only(transfers, func(t *Transfer) bool { return e.isBad(t) && (g.isAlone() || e.hasProvenEnds(t)) })
	return areEnoughToBlame(bad) && !slices.ContainsFunc(transfers, (*Transfer).hasMovedData)
}

func (e *evidence) acrossOf(g *group) []*Transfer {
	var transfers []*Transfer
	for _, end := range g.ends {
		transfers = append(transfers, e.across[end]...)
	}
	return transfers
}

// railReachedBy returns another rail to which a group has moved data, or nil.
func (e *evidence) railReachedBy(g *group) *rail {
	transfers := e.acrossOf(g)
	if i := slices.IndexFunc(transfers, (*Transfer).hasMovedData); i >= 0 {
		return transfers[i].To.rail
	}
	return nil
}
