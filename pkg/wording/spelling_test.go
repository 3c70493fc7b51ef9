package wording

import (
	"strings"
	"testing"
)

func TestFoldDropsCaseAndSeparatorsButKeepsSpaces(t *testing.T) {
	if got := Fold("Rdma_Hca-Max x"); got != "rdmahcamax x" {
		t.Errorf("got %q", got)
	}
}

func TestNearestSuggestsOnlyAWordThatIsReallyNear(t *testing.T) {
	known := []string{"health", "rdmaHcaMax", "periodicUpdateInterval", "devices", "deviceIDs", "ifNames"}
	for name, c := range map[string]struct{ word, want string }{
		"case and separators":          {word: "R_D-M A hca max", want: "rdmaHcaMax"},
		"one mistake in a short word":  {word: "heatlh", want: "health"},
		"two mistakes in a short word": {word: "hetlh"},
		"two mistakes in a long word":  {word: "rdmHcMax", want: "rdmaHcaMax"},
		"three mistakes":               {word: "rmHcMax"},
		"most of a word":               {word: "hcaMax", want: "rdmaHcaMax"},
		"half of a word":               {word: "periodicUpd"},
		"a short part":                 {word: "name"},
		"the nearer of two":            {word: "deviceID", want: "deviceIDs"},
		"the first of two as near":     {word: "deviceIs", want: "devices"},
		"a very long word":             {word: "health" + strings.Repeat("_", 35)},
		"another word":                 {word: "annotations"},
	} {
		if got := Nearest(c.word, known); got != c.want {
			t.Errorf("%s: %q gives %q, want %q", name, c.word, got, c.want)
		}
	}
}

func TestDistanceCountsEachKindOfMistakeOnce(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want int
	}{
		{a: "abc", b: "abc", want: 0},
		{a: "", b: "abc", want: 3},
		{a: "ac", b: "abc", want: 1},
		{a: "axc", b: "abc", want: 1},
		{a: "bac", b: "abc", want: 1},
		{a: "xa", b: "ab", want: 2},
		{a: "badc", b: "abcd", want: 2},
	} {
		if there, back := distance(c.a, c.b), distance(c.b, c.a); there != c.want || back != c.want {
			t.Errorf("%q and %q are %d and %d apart, want %d", c.a, c.b, there, back, c.want)
		}
	}
}
