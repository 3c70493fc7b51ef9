package cli

import (
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestConfigsArePairedByTheirObjects(t *testing.T) {
	named := func(object, name string) foundConfig {
		return foundConfig{Version: config.Version{Name: name}, object: object}
	}
	type pair struct{ object, before, after string }
	tests := []struct {
		name          string
		before, after []foundConfig
		want          []pair
	}{
		{
			name:   "one on each side is a pair, even of different objects",
			before: []foundConfig{named("a", "old")},
			after:  []foundConfig{named("b", "new")},
			want:   []pair{{object: "b", before: "old", after: "new"}},
		},
		{
			name:   "an object is added",
			before: []foundConfig{named("b", "old")},
			after:  []foundConfig{named("b", "new"), named("a", "added")},
			want:   []pair{{object: "a", after: "added"}, {object: "b", before: "old", after: "new"}},
		},
		{
			name:   "an object is removed",
			before: []foundConfig{named("a", "removed"), named("b", "old")},
			after:  []foundConfig{named("b", "new")},
			want:   []pair{{object: "a", before: "removed"}, {object: "b", before: "old", after: "new"}},
		},
		{
			name:   "the later of two with one name counts",
			before: []foundConfig{named("a", "replaced"), named("a", "old")},
			after:  []foundConfig{named("a", "replaced"), named("a", "new")},
			want:   []pair{{object: "a", before: "old", after: "new"}},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var got []pair
			for _, e := range editsOf(test.before, test.after) {
				got = append(got, pair{object: e.object(), before: e.before.Name, after: e.after.Name})
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("the pairs are %+v, want %+v", got, test.want)
			}
		})
	}
}
