// Package wording makes text fit for people: it shortens lists, wraps lines, escapes
// what a terminal would act on, and suggests the word that was meant.
package wording

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Join joins at most limit items, and counts the rest.
func Join(items []string, separator string, limit int) string {
	return JoinFunc(items, separator, limit, func(item string) string { return item })
}

// JoinFunc is [Join] with each item passed through show. Its cost does not grow with the list.
func JoinFunc(items []string, separator string, limit int, show func(string) string) string {
	shown := make([]string, min(len(items), limit))
	for i := range shown {
		shown[i] = show(items[i])
	}
	text := strings.Join(shown, separator)
	if len(items) > limit {
		text += fmt.Sprintf(" (and %d more)", len(items)-limit)
	}
	return text
}

// Quote shows a user's text on one line, and cuts it if it is long.
func Quote(text string) string {
	const longest = 80
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*q...", longest, text)
	}
	return strconv.Quote(text)
}

// Valid returns text as valid UTF-8, with Go's escapes for other bytes, so that
// different names stay different. The kernel takes nearly any bytes as a name.
func Valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
