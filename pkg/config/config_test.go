package config

import (
	"slices"
	"testing"
)

func TestResourcesNamesEachOnceAndTheFaultyOnesLast(t *testing.T) {
	const onSomeNodes = `"nodeSelector": {"x": "y"}`
	c, _ := parse(pools(entry("a", `"numaHints": 3`), entry("b", onSomeNodes), entry("b", ""), entry("b", "")))
	if got := c.Resources(); !slices.Equal(got, []string{"rdma/b", "rdma/a"}) {
		t.Error("got", got)
	}
}

func TestAConfigUsesWhatAnyOfItsPoolsUses(t *testing.T) {
	for _, c := range []struct {
		keys        string
		labels, dra bool
	}{
		{keys: ""},
		{keys: `"nodeSelector": {"x": "y"}`, labels: true},
		{keys: `"apis": "dra"`, dra: true},
	} {
		got := parseClean(t, pools(entry("a", ""), entry("b", c.keys)))
		if got.UsesLabels() != c.labels || got.Uses(DRA) != c.dra {
			t.Errorf("%s: it uses labels: %t, and DRA: %t", c.keys, got.UsesLabels(), got.Uses(DRA))
		}
	}
}
