// Package slot describes the list of IDs that a pool offers to kubelet, and
// knows how long that list may be.
package slot

import (
	"slices"
	"strconv"
	"strings"
)

// NoNUMANode stands for no NUMA hint.
const NoNUMANode = -1

// A Range is a run of slots that differ only in their numbers. The numbers go from First to End-1.
type Range struct {
	// Prefix stands before the number in each ID. It is empty, or ends with "-".
	Prefix     string
	First, End int
	Healthy    bool
	NUMANode   int
}

func (r Range) len() int { return r.End - r.First }

// ID names slot n of the range.
func (r Range) ID(n int) string { return r.Prefix + strconv.Itoa(n) }

// Split is the inverse of [Range.ID]. It reports false for an ID that no range can give.
func Split(id string) (prefix string, n int, ok bool) {
	at := strings.LastIndexByte(id, '-') + 1
	prefix, number := id[:at], id[at:]
	n, err := strconv.Atoi(number)
	if err != nil {
		return prefix, n, false
	}
	isPlain := number == "0" || number[0] > '0' // Atoi also takes "+1" and "01"
	return prefix, n, isPlain
}

// WithHealthy returns the same slots in the same order, but the slots with these numbers are Healthy.
func (r Range) WithHealthy(numbers []int) []Range {
	var list []Range
	next := r.First // the first slot that is not in the list yet
	for _, n := range slices.Sorted(slices.Values(numbers)) {
		if n < next || n >= r.End {
			continue
		}
		healthy := r.part(n, n+1)
		healthy.Healthy = true
		list = append(list, r.part(next, n), healthy)
		next = n + 1
	}
	list = append(list, r.part(next, r.End))
	return slices.DeleteFunc(list, func(part Range) bool { return part.len() == 0 })
}

func (r Range) part(first, end int) Range {
	r.First, r.End = first, end
	return r
}

// Count returns how many of the slots are Healthy, and how many are not.
func Count(list []Range) (healthy, unhealthy int) {
	for _, r := range list {
		if r.Healthy {
			healthy += r.len()
		} else {
			unhealthy += r.len()
		}
	}
	return healthy, unhealthy
}
