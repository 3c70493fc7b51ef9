package slot

import (
	"math"
	"slices"
	"testing"
)

// The tests of the device plugin compare these sizes with what gRPC really sends.

func TestBytesCountsThePrefixTheDigitsAndTheNUMAHint(t *testing.T) {
	for name, c := range map[string]struct {
		slots Range
		want  int
	}{
		"no slot":             {slots: Range{NUMANode: NoNUMANode}, want: 0},
		"one slot":            {slots: Range{End: 1, NUMANode: NoNUMANode}, want: 16},
		"a prefix":            {slots: Range{Prefix: "ab-", End: 1, NUMANode: NoNUMANode}, want: 19},
		"one and two digits":  {slots: Range{First: 9, End: 11, NUMANode: NoNUMANode}, want: 16 + 17},
		"three digits":        {slots: Range{First: 500, End: 502, NUMANode: NoNUMANode}, want: 18 + 18},
		"NUMA node 0":         {slots: Range{End: 1, NUMANode: 0}, want: 20},
		"a node of one byte":  {slots: Range{End: 1, NUMANode: 127}, want: 22},
		"a node of two bytes": {slots: Range{End: 1, NUMANode: 128}, want: 23},
	} {
		if got := c.slots.Bytes(); got != c.want {
			t.Errorf("%s: got %d bytes, want %d", name, got, c.want)
		}
	}
}

func TestMostThatFitIsTheLastCountThatFits(t *testing.T) {
	for _, c := range []struct{ ranges, most int }{
		{ranges: 1, most: 205_019},
		{ranges: 2, most: 105_155},
	} {
		listOf := func(end int) []Range { return slices.Repeat([]Range{{End: end, NUMANode: NoNUMANode}}, c.ranges) }
		if got := MostThatFit(listOf(1)); got != c.most {
			t.Errorf("%d ranges can have %d slots each, want %d", c.ranges, got, c.most)
		}
		if !Fits(listOf(c.most)) || Fits(listOf(c.most+1)) {
			t.Errorf("the limit of %d ranges is not at %d slots", c.ranges, c.most)
		}
	}
}

func TestARangeWhoseSizeWouldOverflowDoesNotFit(t *testing.T) {
	if Fits([]Range{{End: math.MaxInt / 20}}) {
		t.Error("it fits")
	}
}
