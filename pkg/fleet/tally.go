package fleet

import (
	"cmp"
	"maps"
	"slices"
)

// A tally counts how many nodes have each value.
type tally[T cmp.Ordered] map[T]int

// mostCommon returns the greatest of the values that are most common. The tally must not be empty.
func (t tally[T]) mostCommon() T {
	return slices.MaxFunc(slices.Collect(maps.Keys(t)), func(a, b T) int {
		return cmp.Or(cmp.Compare(t[a], t[b]), cmp.Compare(a, b))
	})
}

func (t tally[T]) total() int {
	total := 0
	for _, count := range t {
		total += count
	}
	return total
}

// usual returns the value that more than half of at least three nodes have.
func (t tally[T]) usual() (value T, exists bool) {
	if len(t) == 0 {
		return value, false
	}
	value = t.mostCommon()
	return value, isMajority(t[value], t.total())
}

// isMajority reports whether some nodes are more than half of at least three.
func isMajority(some, all int) bool { return all >= leastToCompare && 2*some > all }
