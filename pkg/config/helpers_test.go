package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// clean is a config with no problem.
const clean = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 63, ` +
	`"selectors": {"vendors": ["15b3"], "linkTypes": ["infiniband"]}}]}`

// cleanWith returns clean with some texts replaced. It takes pairs of an old text and a new one.
func cleanWith(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

// onePool returns a config of one valid pool with more keys, which start line 2.
func onePool(more string) string {
	return `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 5, "devices": ["ib0"],` + "\n" + more + `}]}`
}

// pools returns a config with one entry on each line, from line 2 on.
func pools(entries ...string) string {
	return "{\"configList\": [\n" + strings.Join(entries, ",\n") + "]}"
}

// entry returns a valid entry of configList with more keys.
func entry(name, more string) string { return entryWithSlots(name, 1, more) }

func entryWithSlots(name string, slots int, more string) string {
	return fmt.Sprintf(`{"resourceName": %q, "rdmaHcaMax": %d, "devices": "ib0", %s}`, name, slots, more)
}

// manyEntries returns entries of the pools p0, p1 and so on.
func manyEntries(count, slots int, more string) []string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = entryWithSlots(fmt.Sprint("p", i), slots, more)
	}
	return entries
}

func parse(text string) (*Config, []Problem) { return Parse("c.json", []byte(text)) }

// parseClean parses a file that must have no problem.
func parseClean(t *testing.T, text string) *Config {
	t.Helper()
	c, problems := parse(text)
	if len(problems) > 0 {
		t.Fatalf("%.500s has the problems %v", text, problems)
	}
	return c
}

// poolWith returns the pool of onePool, which must have no problem.
func poolWith(t *testing.T, more string) Pool {
	t.Helper()
	return parseClean(t, onePool(more)).Pools[0]
}

// poolNames returns the names of the pools that a config serves, with spaces between them.
func poolNames(c *Config) string {
	if c == nil {
		return ""
	}
	var names []string
	for _, p := range c.Pools {
		names = append(names, p.Name)
	}
	return strings.Join(names, " ")
}

// A mistake is a file with exactly one problem.
type mistake struct {
	file string
	// at is the problem's LINE:COLUMN, and message the start of its message.
	at, message string
	isWarning   bool
	// beyondSchema marks a fault that the JSON Schema does not find.
	beyondSchema bool
}

var allMistakes = slices.Concat(
	syntaxMistakes, topLevelMistakes, keyMistakes, valueMistakes, entryMistakes, poolListMistakes,
	nameMistakes, selectorMistakes, healthMistakes, envMistakes, presetMistakes,
)

func expectMistakes(t *testing.T, mistakes []mistake) {
	t.Helper()
	for _, m := range mistakes {
		want := "c.json:" + m.at + ": " + m.message
		if m.isWarning {
			want = "c.json:" + m.at + ": warning: " + m.message
		}
		c, problems := parse(m.file)
		if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), want) {
			t.Errorf("%.500s\n got %v\nwant %s", m.file, problems, want)
		}
		if m.isWarning && c == nil {
			t.Errorf("a warning made this unusable: %s", m.file)
		}
	}
}

// expectFault expects one fault that contains a text, or no problem if the text is empty.
func expectFault(t *testing.T, file, text string) {
	t.Helper()
	if text == "" {
		parseClean(t, file)
		return
	}
	_, problems := parse(file)
	if len(problems) != 1 || !problems[0].Fault || !strings.Contains(problems[0].Message, text) {
		t.Errorf("%.500s\n got %v\nwant a fault with %q", file, problems, text)
	}
}
