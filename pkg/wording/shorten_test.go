package wording

import (
	"strings"
	"testing"
)

func TestJoinCountsWhatItLeavesOut(t *testing.T) {
	for _, c := range []struct {
		items []string
		want  string
	}{
		{items: nil, want: ""},
		{items: []string{"a", "b"}, want: "a, b"},
		{items: []string{"a", "b", "c"}, want: "a, b (and 1 more)"},
	} {
		if got := Join(c.items, ", ", 2); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestQuoteGivesOneShortLine(t *testing.T) {
	longest := strings.Repeat("é", 80)
	for _, c := range []struct{ text, want string }{
		{text: "a\nb", want: `"a\nb"`},
		{text: longest, want: `"` + longest + `"`},
		{text: longest + "x", want: `"` + longest + `"...`},
	} {
		if got := Quote(c.text); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestSentencesHaveOneMarkBetweenThem(t *testing.T) {
	for first, want := range map[string]string{"a": "a. b", "a?": "a? b", "a.": "a. b"} {
		if got := Sentences(first, "b"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
