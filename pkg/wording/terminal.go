package wording

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	width = 100
	// leastRoom is the narrowest column worth wrapping into: an interface name's length.
	leastRoom = 15
)

// Safe replaces what a terminal would act on. The kernel takes nearly any bytes as a name.
func Safe(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}

// Wrap returns whole lines: the label, and beside it the text, broken at spaces.
func Wrap(label, text string) string {
	var out strings.Builder
	indent := utf8.RuneCountInString(label)
	if indent > width-leastRoom {
		return Wrap("", strings.TrimRight(label, " ")) + Wrap("    ", text)
	}
	rest := []rune(Safe(text))
	for room := width - indent; len(rest) > room; label = strings.Repeat(" ", indent) {
		end := room
		for end > 0 && rest[end] != ' ' {
			end--
		}
		next := end + 1
		if end == 0 {
			end, next = room, room
		}
		out.WriteString(label + string(rest[:end]) + "\n")
		rest = rest[next:]
	}
	out.WriteString(strings.TrimRight(label+string(rest), " ") + "\n")
	return out.String()
}
