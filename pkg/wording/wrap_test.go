package wording

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWrapBreaksAtTheLastSpaceThatFits(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for name, c := range map[string]struct{ label, text, want string }{
		"a short text": {label: "ok  ", text: "a b", want: "ok  a b\n"},
		"no text":      {label: "ok  ", want: "ok\n"},
		"a full line":  {label: "ok  ", text: x(96), want: "ok  " + x(96) + "\n"},
		"one more word": {
			label: "ok  ", text: "a " + x(94) + " b",
			want: "ok  a " + x(94) + "\n    b\n",
		},
		"a word that passes the end": {
			label: "ok  ", text: "a " + x(95),
			want: "ok  a\n    " + x(95) + "\n",
		},
		"a word longer than a line": {text: x(101), want: x(100) + "\nx\n"},
		"the longest label":         {label: x(84) + " ", text: "a", want: x(84) + " a\n"},
		"a longer label":            {label: x(85) + " ", text: "a", want: x(85) + "\n    a\n"},
		"escapes":                   {text: "a\x1b[2J\nb", want: "a\uFFFD[2J\uFFFDb\n"},
	} {
		if got := Wrap(c.label, c.text); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWrapFitsAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	wordLengths := []int{1, 5, 12, 150}
	squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
	for indent := range 2 * width {
		label, text := strings.Repeat("-", indent), ""
		for range random.IntN(30) {
			text += strings.Repeat("é", wordLengths[random.IntN(len(wordLengths))]) + " "
		}
		wrapped := Wrap(label, text)
		for line := range strings.SplitSeq(wrapped, "\n") {
			if utf8.RuneCountInString(line) > width {
				t.Fatalf("too wide: %s", line)
			}
		}
		if squeeze(wrapped) != squeeze(label+text) {
			t.Fatalf("got %q", wrapped)
		}
	}
}
