package slot

import (
	"slices"
	"testing"
)

func TestSplitTakesOnlyWhatIDGives(t *testing.T) {
	for _, c := range []struct {
		id, prefix string
		number     int
	}{
		{id: "0"},
		{id: "19", number: 19},
		{id: "0000:3b:00.0-sf8-120", prefix: "0000:3b:00.0-sf8-", number: 120},
	} {
		prefix, number, ok := Split(c.id)
		if !ok || prefix != c.prefix || number != c.number {
			t.Errorf("%q gives %q, %d, %t", c.id, prefix, number, ok)
		}
		if id := (Range{Prefix: c.prefix}).ID(c.number); id != c.id {
			t.Errorf("the ID is %q, want %q", id, c.id)
		}
	}
	for _, id := range []string{"", "01", "+1", "a-", "GPU-ab"} {
		if _, _, ok := Split(id); ok {
			t.Errorf("%q counts as a slot", id)
		}
	}
}

func TestWithHealthyChangesOnlyTheNamedSlots(t *testing.T) {
	unhealthy := func(first, end int) Range { return Range{Prefix: "a-", First: first, End: end, NUMANode: 1} }
	healthy := func(n int) Range { return Range{Prefix: "a-", First: n, End: n + 1, NUMANode: 1, Healthy: true} }
	for name, c := range map[string]struct {
		numbers []int
		want    []Range
	}{
		"none":              {want: []Range{unhealthy(2, 6)}},
		"one in the middle": {numbers: []int{4}, want: []Range{unhealthy(2, 4), healthy(4), unhealthy(5, 6)}},
		"both ends":         {numbers: []int{5, 2}, want: []Range{healthy(2), unhealthy(3, 5), healthy(5)}},
		"one twice":         {numbers: []int{2, 2}, want: []Range{healthy(2), unhealthy(3, 6)}},
		"outside the range": {numbers: []int{1, 6}, want: []Range{unhealthy(2, 6)}},
	} {
		if got := unhealthy(2, 6).WithHealthy(c.numbers); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestCountAddsUpTheRangesByHealth(t *testing.T) {
	healthy, unhealthy := Count([]Range{{First: 2, End: 5, Healthy: true}, {End: 7}, {End: 1, Healthy: true}})
	if healthy != 4 || unhealthy != 7 {
		t.Errorf("got %d Healthy and %d Unhealthy slots", healthy, unhealthy)
	}
}
