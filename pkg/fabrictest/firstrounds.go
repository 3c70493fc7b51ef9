package fabrictest

// This file has the paths that are tested before any port is judged, and the median that they give.

import (
	"maps"
	"slices"
)

// firstPaths returns those of the first rounds. A sound port between two slow ones looks slow too, so a few
// slow ports can set the median. If some ports are far faster than that, each port meets further partners.
func (e *evidence) firstPaths() []path {
	const farthest = 3
	paths := e.usualPaths()
	if rates := e.bestRatesOn(paths); len(rates) == 0 || median(rates) >= slowBelow*slices.Max(rates) {
		return paths
	}
	for distance := 2; distance <= min(farthest, len(e.ring)/2); distance++ {
		for i := range e.ring {
			paths = append(paths, e.pathAlongRing(i, distance))
		}
	}
	return paths
}

// usualPaths lets each port send to the next of the ring, which takes two rounds of disjoint
// pairs. On a small rail two bad ports can touch each of those paths, so there all ports meet.
func (e *evidence) usualPaths() []path {
	var paths []path
	for round := range 2 {
		for i := round; i < len(e.ring); i += 2 {
			paths = append(paths, e.pathAlongRing(i, 1))
		}
	}
	for i := range diagonalsOf[len(e.ring)] {
		paths = append(paths, e.pathAlongRing(i, 2))
	}
	return paths
}

// diagonalsOf has, for each size of a small ring, the number of pairs that are not neighbours.
var diagonalsOf = map[int]int{4: 2, 5: 5}

func (e *evidence) pathAlongRing(from, distance int) path {
	return path{from: e.ring[from], to: e.ring[(from+distance)%len(e.ring)]}
}

// bestRatesOn returns each port's best rate in the first transfers on some paths, in no order.
// Retests do not count, since they run with less load on the nodes.
func (e *evidence) bestRatesOn(paths []path) []float64 {
	best := map[*End]float64{}
	for _, p := range paths {
		if transfers := e.onPath[p]; len(transfers) > 0 && transfers[0].hasMovedData() {
			best[p.from], best[p.to] = max(best[p.from], transfers[0].Gbps), max(best[p.to], transfers[0].Gbps)
		}
	}
	return slices.Collect(maps.Values(best))
}
