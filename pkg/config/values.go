package config

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// oneString reads a value that cannot be a list or an object.
func (r *report) oneString(f field) string {
	if !f.isScalar() {
		r.wrong(f, "write one string")
	}
	return f.scalar()
}

// count reads a whole number. A faulty value gives least.
// A huge value gives a smaller one that is still past every limit.
func (r *report) count(f field, least int) int {
	n, isNumber := f.number()
	isWhole := isNumber && n == math.Trunc(n)
	if !isWhole || n < float64(least) {
		r.wrong(f, fmt.Sprintf("write a whole number, from %d up, with no unit", least))
		return least
	}
	return int(min(n, math.MaxInt32))
}

// seconds reads a whole number of seconds. An absent or faulty value gives the default.
func (r *report) seconds(f field, byDefault time.Duration) time.Duration {
	if f.absent() {
		return byDefault
	}
	start := r.mark()
	seconds := r.count(f, 0)
	if r.hasFaultSince(start) {
		return byDefault
	}
	return time.Duration(seconds) * time.Second
}

// flag reads true or false. A faulty value gives false, so that it turns nothing on.
func (r *report) flag(f field, byDefault bool) bool {
	if f.absent() {
		return byDefault
	}
	return r.choice(f, "true", "false") == "true"
}

// choice returns the option that the value spells, in upper or lower case. A faulty value gives "".
func (r *report) choice(f field, options ...string) string {
	option := findIgnoringCase(options, f.scalar())
	if option == "" {
		r.wrong(f, "write "+strings.Join(options, " or "))
	}
	return option
}

// findIgnoringCase returns the list's own spelling of a word, or "".
func findIgnoringCase(list []string, word string) string {
	for _, candidate := range list {
		if strings.EqualFold(candidate, word) {
			return candidate
		}
	}
	return ""
}

func stringsOf[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}
