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

// JoinFunc is [Join] with each item passed through show. It calls show only for the items that it joins.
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

// Sentences joins two texts. It puts a full stop between them, unless the first ends with a mark of its own.
func Sentences(first, second string) string {
	if strings.HasSuffix(first, "?") || strings.HasSuffix(first, ".") {
		return first + " " + second
	}
	return first + ". " + second
}

// Count gives a number with its noun, as "1 node" or "2 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
