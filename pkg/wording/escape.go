package wording

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The kernel takes nearly any bytes as the name of a device or an interface.
// These functions make such a name safe to show.

// Valid returns text as valid UTF-8. It writes other bytes as Go's escapes, so that different names stay different.
func Valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// Safe replaces each character that a terminal would act on, such as an escape or a newline, with U+FFFD.
func Safe(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}
