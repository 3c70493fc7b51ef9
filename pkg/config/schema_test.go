package config

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tailscale/hujson"
)

func compileSchema(t *testing.T, fragment string) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile("../../configs/config.schema.json" + fragment)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(schema *jsonschema.Schema, text string) error {
	standard, err := hujson.Standardize([]byte(text))
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(standard))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func read(t *testing.T, pattern string) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../" + pattern)
	texts := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts[path] = string(data)
	}
	if len(texts) == 0 {
		t.Fatal("no file matches", pattern)
	}
	return texts
}

func TestSchemaManualAndParserKnowTheSameKeys(t *testing.T) {
	manual := read(t, "docs/reference/configuration.md")["../../docs/reference/configuration.md"]
	for fragment, s := range map[string]section{
		"":                                     topSection,
		"#/definitions/pool":                   poolSection,
		"#/definitions/selectors":              selectorSection,
		"#/definitions/pool/properties/health": healthSection,
		"#/definitions/pool/properties/networks/items": networkSection,
	} {
		properties := compileSchema(t, fragment).Properties
		delete(properties, "$schema")
		got := slices.Sorted(maps.Keys(properties))
		want := slices.Sorted(slices.Values(s.keys))
		if !slices.Equal(got, want) {
			t.Errorf("the schema has %v, and the parser %v", got, want)
		}
		for _, key := range s.keys {
			if !strings.Contains(manual, "`"+key+"`") {
				t.Errorf("the manual lacks %s", key)
			}
		}
	}
}

func TestExamplesAndTheManualsConfigsAreClean(t *testing.T) {
	examples := read(t, "configs/*.jsonc")
	maps.Copy(examples, read(t, "configs/default.json"))
	pages := read(t, "docs/*.md")
	maps.Copy(pages, read(t, "docs/reference/*.md"))
	maps.Copy(pages, read(t, "README.md"))
	for path, page := range pages {
		for _, block := range regexp.MustCompile("(?s)```jsonc?\n(.*?)```").FindAllStringSubmatch(page, -1) {
			examples[path+": "+block[1]] = block[1]
		}
	}
	schema := compileSchema(t, "")
	for name, text := range examples {
		if _, problems := parse(text); len(problems) > 0 {
			t.Errorf("%s: %v", name, problems)
		}
		if err := validate(schema, text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSchemaFindsTheFaultsThatTheParserFinds(t *testing.T) {
	schema := compileSchema(t, "")
	for _, m := range allMistakes {
		if m.isWarning || m.beyondSchema {
			continue
		}
		if err := validate(schema, m.file); err == nil {
			t.Errorf("the schema takes %s", m.file)
		}
	}
}
