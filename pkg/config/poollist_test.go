package config

import (
	"slices"
	"testing"
)

var poolListMistakes = []mistake{
	{
		file: pools(entry("a", ""), entry("a", "")),
		at:   "3:1", message: `pool "a": an earlier entry offers this resource on every node`,
		beyondSchema: true,
	},
	{
		file: pools(entry("a-b", ""), entry("a.b", "")),
		at:   "3:1", message: `pool "a.b": rdma/a-b also sets RDMA_DEVICES_RDMA_A_B`,
		isWarning: true,
	},
}

func TestAConflictBetweenEntriesGetsItsPlaceAndItsFix(t *testing.T) {
	expectMistakes(t, poolListMistakes)
}

func TestFaultyPoolsAreSkippedAndAllReported(t *testing.T) {
	for name, c := range map[string]struct {
		entries         []string
		served, skipped []string
		problems        int
	}{
		"the other pools are served": {
			entries: []string{
				entry("a", `"numaHints": 3, "health": 4`),
				entry("b", ""),
				entry("c/", ""),
				entry("b", `"resourcePrefix": "example.com"`),
				entry("d", `"nodeSelector": {"x": true}`),
				entry("d", ""),
			},
			served:   []string{"rdma/b", "example.com/b", "rdma/d", "rdma/d"},
			skipped:  []string{"rdma/a", "rdma/c/"},
			problems: 3,
		},
		"a later entry does not stand in for a faulty one": {
			entries: []string{
				entry("a", `"nodeSelector": {"x": "y"}, "numaHints": 3`),
				entry("a", ""),
				entry("b", ""),
			},
			served:   []string{"rdma/b"},
			skipped:  []string{"rdma/a"},
			problems: 2,
		},
		"an entry without a name is no resource": {entries: []string{entry("", "")}, problems: 1},
	} {
		got, problems := parse(pools(c.entries...))
		var served []string
		for _, p := range got.Pools {
			served = append(served, p.Resource())
		}
		if !slices.Equal(served, c.served) || !slices.Equal(got.Skipped, c.skipped) || len(problems) != c.problems {
			t.Errorf("%s: it serves %v and skips %v, with %v", name, served, got.Skipped, problems)
		}
	}
}

func TestPoolsPastTheLimitOnSlotsAreSkipped(t *testing.T) {
	for _, c := range []struct{ slots, served int }{
		{slots: 10_000, served: maxPools},
		{slots: 200_000, served: 15}, // which have exactly MaxSlots
		{slots: 205_019, served: 14},
	} {
		got, _ := parse(pools(manyEntries(maxPools, c.slots, "")...))
		if len(got.Pools) != c.served {
			t.Errorf("of %d slots each, %d pools are served, want %d", c.slots, len(got.Pools), c.served)
		}
	}
}

func TestPoolsForSomeNodesDoNotCountTowardsTheLimitOnSlots(t *testing.T) {
	entries := manyEntries(19, 200_000, `"nodeSelector": {"a": "b"}`)
	entries = append(entries, entryWithSlots("everywhere", 200_000, ""))
	if c, _ := parse(pools(entries...)); len(c.Pools) != len(entries) {
		t.Errorf("%d pools are served", len(c.Pools))
	}
}
