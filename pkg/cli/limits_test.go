package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// aliasesOf returns a document that has one scalar of this many KiB, and that many aliases of the scalar.
func aliasesOf(kib, aliases int) string {
	return "value: &a " + strings.Repeat("x", kib<<10) + "\nuses: [" + strings.Repeat("*a, ", aliases) + "]\n"
}

// nestedAliases returns a document in which each level is a list of two aliases of the level before it.
func nestedAliases(levels int) string {
	document := "level0: &a0 []\n"
	for i := range levels {
		document += fmt.Sprintf("level%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return document
}

func TestSizesAreCheckedWithAliasesExpanded(t *testing.T) {
	const (
		tooLarge     = "its YAML aliases make it larger than the limit of 4 MiB"
		firstIsLarge = "m.yaml, document 1: " + tooLarge
		// JSON allows these escapes, and YAML does not.
		onlyJSON = `{"a": "\ud83d\ude80 &b *b"}`
	)
	largeMap := "base: &a {key: " + strings.Repeat("x", 64<<10) + "}\n"
	tests := []struct {
		name      string
		text      string
		wantError string
	}{
		{name: "a few aliases", text: aliasesOf(1, 10)},
		{name: "aliases just below the limit", text: aliasesOf(64, 62)},
		{name: "aliases just above the limit", text: aliasesOf(64, 63), wantError: firstIsLarge},
		{
			name:      "merge keys",
			text:      largeMap + "uses:\n" + strings.Repeat("- <<: *a\n", 100),
			wantError: firstIsLarge,
		},
		{
			name:      "one merge key with a list",
			text:      largeMap + "<<: [" + strings.Repeat("*a, ", 100) + "]\n",
			wantError: firstIsLarge,
		},
		{
			name:      "aliases as keys",
			text:      aliasesOf(64, 0) + strings.Repeat("*a : 1\n", 100),
			wantError: firstIsLarge,
		},
		{name: "a few nested aliases", text: nestedAliases(8)},
		{name: "more nested aliases than an int can count", text: nestedAliases(100), wantError: firstIsLarge},
		{name: "a list that contains itself is left to the decoder", text: "&a [*a]"},
		{
			name:      "a later document",
			text:      "a: 1\n--- # a comment\n" + aliasesOf(64, 100),
			wantError: "m.yaml, document 2: " + tooLarge,
		},
		{
			name:      "YAML after a JSON object, with no separator",
			text:      onlyJSON + "\n" + aliasesOf(64, 100),
			wantError: "m.yaml, document 2: " + tooLarge,
		},
		{
			name:      "YAML after a JSON object and a separator",
			text:      onlyJSON + " \n---\n" + aliasesOf(64, 100),
			wantError: "m.yaml, document 2: " + tooLarge,
		},
		{
			name:      "YAML that starts like JSON",
			text:      "{" + strings.ReplaceAll(aliasesOf(64, 100), "\n", ", ") + "}",
			wantError: firstIsLarge,
		},
		{name: "JSON with the characters of an alias", text: onlyJSON + onlyJSON},
		{name: "documents that are below the limit together", text: strings.Repeat(aliasesOf(16, 200)+"---\n", 10)},
		{
			name:      "documents that are above the limit together",
			text:      strings.Repeat(aliasesOf(16, 200)+"---\n", 11),
			wantError: "m.yaml: its YAML aliases make it larger than the limit of 32 MiB",
		},
		{
			name:      "aliases that cannot be measured",
			text:      "a: &a 1\nb: *typo\n",
			wantError: "m.yaml, document 1: error converting YAML to JSON: yaml: unknown anchor 'typo'",
		},
		{name: "broken YAML with no anchor is left to the decoder", text: "b: *typo\n"},
		{
			name:      "a tag directive, with a line break that kubectl does not split at",
			text:      "%TAG !a! tag:long\u0085---\u0085a: !a!b c\n",
			wantError: "m.yaml, document 1: the YAML directive %TAG is not supported",
		},
		{name: "the same word in a value", text: "script: |\n  %TAG is replaced\n"},
		{name: "the largest document", text: strings.Repeat("x", 4*hostfs.MiB-1) + "\n"},
		{
			name:      "a larger document",
			text:      strings.Repeat("x", 4*hostfs.MiB) + "\n",
			wantError: "m.yaml has a document that is larger than the limit of 4 MiB",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			expectError(t, checkSizes("m.yaml", []byte(test.text)), test.wantError)
		})
	}
}
