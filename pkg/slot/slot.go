// Package slot describes the list of IDs that a pool offers to kubelet, and
// knows how long that list may be.
package slot

import (
	"slices"
	"sort"
	"strconv"
	"strings"
)

// NoNUMANode stands for no NUMA hint.
const NoNUMANode = -1

// MaxListBytes is gRPC's default receive limit, which kubelet keeps. A longer
// list ends the stream on kubelet's side while our Send reports success.
const MaxListBytes = 4 << 20

// A Range is the slots Prefix+First up to, but without, Prefix+End.
type Range struct {
	Prefix     string
	First, End int
	Healthy    bool
	NUMANode   int
}

// ID names slot n of the range.
func (r Range) ID(n int) string { return r.Prefix + strconv.Itoa(n) }

// Split is the inverse of [Range.ID]. It reports false for an ID of no range.
func Split(id string) (prefix string, n int, ok bool) {
	at := strings.LastIndexByte(id, '-') + 1
	number := id[at:]
	n, err := strconv.Atoi(number)
	return id[:at], n, err == nil && (number == "0" || number[0] > '0')
}

// WithHealthy returns the same slots in the same order, with those of these numbers Healthy.
func (r Range) WithHealthy(numbers []int) []Range {
	var list []Range
	for _, n := range slices.Sorted(slices.Values(numbers)) {
		if r.First <= n && n < r.End {
			before, one := r, r
			before.End, one.First, one.End, one.Healthy, r.First = n, n, n+1, true, n+1
			list = append(list, before, one)
		}
	}
	return slices.DeleteFunc(append(list, r), func(r Range) bool { return r.First == r.End })
}

// Count returns how many of the slots are Healthy, and how many are not.
func Count(list []Range) (healthy, unhealthy int) {
	for _, r := range list {
		if r.Healthy {
			healthy += r.End - r.First
		} else {
			unhealthy += r.End - r.First
		}
	}
	return healthy, unhealthy
}

// Fits reports whether kubelet can receive the list with every slot Unhealthy,
// which is its longest form.
func Fits(list []Range) bool {
	size := 0
	for _, r := range list {
		if r.End-r.First > MaxListBytes {
			return false
		}
		size += r.Bytes()
	}
	return size <= MaxListBytes
}

// MostThatFit returns the largest End that all of the ranges can have at once.
func MostThatFit(list []Range) int {
	trial := make([]Range, len(list))
	return sort.Search(MaxListBytes, func(n int) bool {
		for i, r := range list {
			trial[i] = Range{Prefix: r.Prefix, End: n + 1, NUMANode: r.NUMANode}
		}
		return !Fits(trial)
	})
}

// Bytes is the length of the range in a ListAndWatchResponse. No slot
// reaches 128 bytes, so each field costs a tag and a one-byte length.
func (r Range) Bytes() int {
	const field = 2
	each := field + field + len(r.Prefix) + field + len("Unhealthy")
	if r.NUMANode != NoNUMANode {
		each += field + field
	}
	if r.NUMANode > 0 { // protobuf leaves a zero out
		each += field
	}
	if r.NUMANode > 127 {
		each++
	}
	size := (r.End - r.First) * (each + 1)
	for longer := 10; longer < r.End; longer *= 10 {
		size += r.End - max(longer, r.First)
	}
	return size
}
