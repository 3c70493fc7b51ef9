package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestDecodingFindsTheObjectsThatMayHoldAConfig(t *testing.T) {
	inLists := func(depth int) string {
		return strings.Repeat("{kind: List, items: [", depth) + "{kind: ConfigMap}" + strings.Repeat("]}", depth)
	}
	tests := []struct {
		name       string
		text       string
		wantTitles []string
		wantError  string
	}{
		{
			name:       "a namespace is part of the title",
			text:       "kind: ConfigMap\nmetadata: {name: a, namespace: b}",
			wantTitles: []string{"ConfigMap b/a"},
		},
		{
			name:       "other kinds and empty documents are skipped",
			text:       "kind: Pod\ndata: 3\n---\n# nothing\n---\nkind: NicNodePolicy\nmetadata: {name: a}",
			wantTitles: []string{"NicNodePolicy a"},
		},
		{
			name:       "a list of one kind",
			text:       "kind: ConfigMapList\nitems: [{kind: ConfigMap, metadata: {name: a}}]",
			wantTitles: []string{"ConfigMapList ", "ConfigMap a"},
		},
		{
			name:       "the deepest lists",
			text:       inLists(4),
			wantTitles: []string{"List ", "List ", "List ", "List ", "ConfigMap "},
		},
		{
			name:      "lists that are too deep",
			text:      inLists(5),
			wantError: "m.yaml, document 1: its lists are nested deeper than the limit of 4",
		},
		{
			name:      "a document that is not an object",
			text:      "kind: Pod\n---\n- a",
			wantError: "m.yaml, document 2: it is not a Kubernetes object",
		},
		{
			name:      "a field of the wrong type",
			text:      "kind: ConfigMap\ndata: []",
			wantError: "m.yaml, document 1: its ConfigMap has a field of the wrong type",
		},
		{
			name:      "broken YAML",
			text:      "kind: [",
			wantError: "m.yaml, document 1: error converting YAML to JSON",
		},
		{
			name:      "a bad separator",
			text:      "kind: Pod\n--- kind: Pod",
			wantError: "m.yaml, document 1: invalid Yaml document separator",
		},
		{
			name:      "an alias inside its own value",
			text:      "&a {kind: List, items: [*a]}",
			wantError: "anchor 'a' value contains itself",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			objects, err := decodeObjects("m.yaml", []byte(test.text))
			expectError(t, err, test.wantError)
			var titles []string
			for _, o := range objects {
				titles = append(titles, o.title())
			}
			if !slices.Equal(titles, test.wantTitles) {
				t.Errorf("it finds %q, want %q", titles, test.wantTitles)
			}
		})
	}
}
