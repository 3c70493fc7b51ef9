package fabrictest

// This file puts transfers into batches. firstrounds.go has those that each test makes, and retest.go those that follow a bad one.

import (
	"iter"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// mostRetestBatches bounds a test of a fabric that has fallen into many parts.
const mostRetestBatches = 40

// Next returns the transfers to run now, all at the same time. It returns none once the test is complete.
// Each batch of retests counts against a limit, so the caller must run each batch that it gets.
func (t *Test) Next() []*Transfer {
	rails := t.gather()
	b := newBatch(t.options.Parallel)
	bookFirstPaths(b, rails)
	if len(b.transfers) > 0 {
		return b.transfers
	}

	if t.retestBatches < mostRetestBatches {
		for _, e := range rails {
			e.bookRetests(b, rails)
		}
	}
	if len(b.transfers) > 0 {
		t.retestBatches++
		return b.transfers
	}

	if t.options.AcrossRails {
		bookCrossings(b, rails)
	}
	return b.transfers
}

// Batches estimates how many batches a sound fabric needs. Each port sends on its usual paths, and with AcrossRails also to another rail.
func (o Options) Batches(nodes, ports int) int {
	rounds := 2 + nodes%2 // an odd ring has one path left after two rounds
	rounds += diagonalsOf[nodes] / 2
	if o.AcrossRails {
		rounds, ports = 2*rounds, 2*ports
	}
	return max(rounds, (ports+o.Parallel-1)/o.Parallel)
}

// MostBatches returns how many batches a test can need at worst, if a sound fabric needs so many.
func (o Options) MostBatches(sound int) int { return sound*slowToBlame + mostRetestBatches }

// bookFirstPaths takes the rails side by side, so that a batch loads few nodes.
func bookFirstPaths(b *batch, rails []*evidence) {
	var paths [][]path
	longest := 0
	for _, e := range rails {
		paths = append(paths, e.firstPaths())
		longest = max(longest, len(paths[e.number]))
	}
	for i := range longest {
		for _, e := range rails {
			if own := paths[e.number]; i < len(own) && len(e.onPath[own[i]]) == 0 {
				b.book(own[i])
			}
		}
	}
}

// bookCrossings lets each sound port send to another rail. The ports of a rail take the other rails in turn.
func bookCrossings(b *batch, rails []*evidence) {
	for _, e := range rails {
		others := e.otherRails(rails)
		if len(others) == 0 {
			continue
		}
		for i, end := range e.ring {
			if !e.isSound(end) {
				continue
			}
			other := others[i%len(others)]
			done := e.across[end]
			if len(done) == 0 {
				b.bookFirst(side{End: end, direction: sending}, other.after(end.Node), other.isSound)
			} else if last := done[len(done)-1]; isBadCrossing(last, rails) && !areEnoughToBlame(done) {
				b.book(last.path())
			}
		}
	}
}

// otherRails returns the other rails with the same link layer that have a sound port.
func (e *evidence) otherRails(rails []*evidence) []*evidence {
	return only(rails, func(other *evidence) bool {
		return other != e && other.linkLayer == e.linkLayer && slices.ContainsFunc(other.ring, other.isSound)
	})
}

// isSound reports whether a port has sent and received well, in the main group.
func (e *evidence) isSound(end *End) bool {
	return e.groupOf[end] == e.groups[0] && e.isProvenBothWays(end)
}

func (e *evidence) isProvenBothWays(end *End) bool {
	return e.isProven[side{End: end, direction: sending}] && e.isProven[side{End: end, direction: receiving}]
}

// isBadCrossing reports whether a transfer between two rails is bad by the measure of both.
func isBadCrossing(t *Transfer, rails []*evidence) bool {
	return rails[t.From.rail.number].isBad(t) && rails[t.To.rail.number].isBad(t)
}

// bookFirst books a side with the first partner that suits it, and that is free.
func (b *batch) bookFirst(s side, partners iter.Seq[*End], suits func(*End) bool) (isBooked bool) {
	if !b.canTake(s.End) {
		return false
	}
	for partner := range partners {
		if b.canTake(partner) && suits(partner) && b.book(s.pathWith(partner)) {
			return true
		}
	}
	return false
}

// after yields the whole ring, from the port that follows a node.
func (e *evidence) after(node string) iter.Seq[*End] {
	first, _ := slices.BinarySearchFunc(e.ring, node, func(end *End, node string) int { return rdma.CompareNames(end.Node, node) })
	return func(yield func(*End) bool) {
		for i := range e.ring {
			if !yield(e.ring[(first+i)%len(e.ring)]) {
				return
			}
		}
	}
}

// around yields the other ports of the ring, with the nearest first.
func (e *evidence) around(end *End) iter.Seq[*End] {
	size := len(e.ring)
	return func(yield func(*End) bool) {
		for n := 1; n < size; n++ {
			offset := (n + 1) / 2 // it runs 1, -1, 2, -2 and so on
			if n%2 == 0 {
				offset = -offset
			}
			if !yield(e.ring[(e.inRing[end]+offset+size)%size]) {
				return
			}
		}
	}
}
