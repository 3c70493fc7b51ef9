package wording

import (
	"strings"
	"unicode/utf8"
)

const (
	width = 100
	// leastRoom is the narrowest column that text is wrapped into. The longest name of an interface just fits.
	leastRoom = 15
)

// Wrap returns whole lines: the label, and beside it the text, broken at spaces.
// If the label leaves too little room, the text goes below it.
func Wrap(label, text string) string {
	indent := utf8.RuneCountInString(label)
	room := width - indent
	if room < leastRoom {
		return Wrap("", strings.TrimRight(label, " ")) + Wrap("    ", text)
	}
	var out strings.Builder
	margin := label
	rest := []rune(Safe(text))
	for len(rest) > room {
		var line []rune
		line, rest = cutLine(rest, room)
		out.WriteString(margin + string(line) + "\n")
		margin = strings.Repeat(" ", indent)
	}
	out.WriteString(strings.TrimRight(margin+string(rest), " ") + "\n")
	return out.String()
}

// cutLine cuts a text that is longer than room at the last space that fits. A word that is too long is cut in two.
func cutLine(text []rune, room int) (line, rest []rune) {
	for end := room; end > 0; end-- {
		if text[end] == ' ' {
			return text[:end], text[end+1:]
		}
	}
	return text[:room], text[room:]
}
