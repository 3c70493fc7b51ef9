package wording

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWrapFitsAndLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for indent := range 2 * width {
		label, text := strings.Repeat("-", indent), ""
		for range random.IntN(30) {
			text += strings.Repeat("é", []int{1, 5, 12, 150}[random.IntN(4)]) + " "
		}
		wrapped := Wrap(label, text)
		for line := range strings.SplitSeq(wrapped, "\n") {
			if utf8.RuneCountInString(line) > width {
				t.Fatalf("too wide: %s", line)
			}
		}
		if squeeze := strings.NewReplacer(" ", "", "\n", "").Replace; squeeze(wrapped) != squeeze(label+text) {
			t.Fatalf("got %q", wrapped)
		}
	}
}

func TestWrapDisarmsEscapes(t *testing.T) {
	if got, want := Wrap("", "a\x1b[2J\nb"), "a\uFFFD[2J\uFFFDb\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
