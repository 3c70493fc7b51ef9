package slot

import "sort"

// MaxListBytes is gRPC's default receive limit, which kubelet keeps. A longer
// list ends the stream on kubelet's side while our Send reports success.
const MaxListBytes = 4 << 20

// Fits reports whether kubelet can receive the list with every slot Unhealthy,
// which is its longest form.
func Fits(list []Range) bool {
	size := 0
	for _, r := range list {
		if r.len() > MaxListBytes {
			return false // and the size of such a range could overflow
		}
		size += r.Bytes()
	}
	return size <= MaxListBytes
}

// MostThatFit returns the largest End that all of the ranges can have at once.
func MostThatFit(list []Range) int {
	trial := make([]Range, len(list))
	oneMoreIsTooMany := func(end int) bool {
		for i, r := range list {
			trial[i] = r.part(0, end+1)
		}
		return !Fits(trial)
	}
	return sort.Search(MaxListBytes, oneMoreIsTooMany)
}

// Bytes is the length of the range in a ListAndWatchResponse, if all of its slots are Unhealthy.
func (r Range) Bytes() int { return r.len()*r.bytesWithoutNumber() + r.digits() }

// bytesWithoutNumber is the length of one slot in protobuf, apart from the digits in its ID.
func (r Range) bytesWithoutNumber() int {
	// No slot reaches 128 bytes, so each field starts with a tag and a length of one byte each.
	const header = 2
	id := header + len(r.Prefix)
	health := header + len("Unhealthy")
	size := header + id + health
	if r.NUMANode != NoNUMANode {
		size += header + header // the topology, and the one node in it
		size += nodeIDBytes(r.NUMANode)
	}
	return size
}

// nodeIDBytes is the length of the field that holds the number of a NUMA node.
func nodeIDBytes(node int) int {
	const tag = 1
	switch {
	case node <= 0:
		return 0 // protobuf leaves a zero out
	case node <= 127:
		return tag + 1 // each byte holds 7 bits
	}
	return tag + 2
}

// digits counts the digits of all numbers in the range.
func (r Range) digits() int {
	digits := r.len()
	// Each number from 10 up has a second digit, each from 100 up has a third, and so on.
	for power := 10; power < r.End; power *= 10 {
		digits += r.End - max(power, r.First)
	}
	return digits
}
