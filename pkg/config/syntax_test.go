package config

import (
	"fmt"
	"strings"
	"testing"
)

var syntaxMistakes = []mistake{
	{
		file: "",
		at:   "1:1", message: `the file is empty`,
	},
	{
		file: "configList:\n- resourceName: a",
		at:   "1:1", message: `this is YAML`,
	},
	{
		file: "# mine\napiVersion: v1\nkind: ConfigMap\n",
		at:   "1:1", message: `this is a Kubernetes manifest: check it with "validate --manifest"`,
	},
	{
		file: clean + "}",
		at:   fmt.Sprint("1:", len(clean)+1), message: `found "}" after the closing brace`,
	},
	{
		file: `{"configList": [`,
		at:   "1:17", message: `the file ends too early`,
	},
	{
		file: `{"configList": [] /* open`,
		at:   "1:19", message: `the file ends too early`,
	},
	{
		file: onePool(`# "numaHints": true` + "\n"),
		at:   "2:1", message: `JSON has no # comments`,
	},
	{
		file: onePool(`/* é */ “numaHints”: true`),
		at:   "2:9", message: `found the quote “`,
	},
	{
		file: onePool(`'numaHints': true`),
		at:   "2:1", message: `found the quote '`,
	},
	{
		file: onePool("\u00a0\"numaHints\": true"),
		at:   "2:1", message: `found the invisible character U+00A0`,
	},
	{
		file: onePool("\u200b\"numaHints\": true"),
		at:   "2:1", message: `found the invisible character U+200B`,
	},
	{
		file: onePool(`"numaHints": true "health": {}`),
		at:   "2:19", message: `found "\"health\": {}}]}" after a value: put a comma`,
	},
	{
		file: onePool(`"apis": ["dra" "dra"]`),
		at:   "2:16", message: `found "\"dra\"]}]}" after a value: put a comma`,
	},
	{
		file: onePool(`"numaHints" true`),
		at:   "2:13", message: `found "true}]}" after a key: put a colon`,
	},
	{
		file: onePool(`numaHints: true`),
		at:   "2:1", message: `found "numaHints: true}]}" where a key or a value belongs`,
	},
	{
		file: onePool(`é: true`),
		at:   "2:1", message: `found "é: true}]}" where a key or a value belongs`,
	},
	{
		file: onePool(`"memlock": "a\qb"`),
		at:   "2:12", message: `the text "\"a\\qb\"}]}" is not a valid string`,
	},
	{
		file: onePool("\"env\": {\"A\": \"B\xfcro\"}"),
		at:   "2:16", message: `this character is not UTF-8`,
		beyondSchema: true,
	},
	{
		file: "\uFEFF" + onePool("\"env\": {\"A\": \"B\xfcro\"}"),
		at:   "2:16", message: `this character is not UTF-8`,
		beyondSchema: true,
	},
}

func TestASyntaxErrorGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, syntaxMistakes) }

func TestCommentsAndTrailingCommasChangeNothing(t *testing.T) {
	expectSameAsClean(t, map[string]string{
		"comments":                "// it's # [[\n" + cleanWith(", ", ", /* \" # */\n") + " // no newline",
		"trailing commas":         cleanWith("]", ",]", "}", ",}"),
		"a # in a string":         cleanWith(`"vendors"`, `"_why": "a \" # b", "vendors"`),
		"brackets within strings": cleanWith(`"vendors"`, `"_why": "`+strings.Repeat("[", 40)+`", "vendors"`),
	})
}

func TestIsManifestLooksForTheKeyKind(t *testing.T) {
	for text, want := range map[string]bool{
		"apiVersion: v1\nkind: List": true,
		`{"kind": "List"}`:           true,
		`{"kinds": ["pf"]}`:          false,
	} {
		if got := IsManifest([]byte(text)); got != want {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
