package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

var (
	// commentKey matches the other keys that people use for comments, which JSON lacks.
	commentKey = regexp.MustCompile(`(?i)^[#/$]|(comments?|description|notes?)\d*$`)
	// wordOfKey matches each word of a key such as excludeDevices or exclude_devices.
	wordOfKey = regexp.MustCompile(`[A-Z]*[a-z0-9]+|[A-Z]+`)

	// sriovKeys come from examples for the SR-IOV plugin. Here every device is an RDMA device, and hints are off by default.
	sriovKeys = []string{"isrdma", "excludetopology"}
	// describingKeys tell people or tools about an object.
	describingKeys = []string{"annotations", "environment", "labels", "metadata", "name", "owner"}
	// excludingWords start a list that was probably meant for exclude.
	excludingWords = []string{"blacklist", "blocklist", "deny", "denylist", "except", "excluded", "ignore", "omit", "skip", "without"}
)

// A strayKey is an unknown key that is a fault.
type strayKey struct {
	// meant is the known key that it probably stands for, or "".
	meant  string
	advice string
}

// unknownKey reports a fault if ignoring the key could change what a pod gets, or drop a rule. Otherwise it warns.
func (r *report) unknownKey(at int, f field, s section) {
	if strings.HasPrefix(f.key, "_") {
		return
	}
	unknown := fmt.Sprintf("the key %s is unknown: ", wording.Quote(f.key))
	if stray, isFault := s.judge(f); isFault {
		r.fault(at, unknown+stray.advice)
		r.strayKeys = append(r.strayKeys, stray)
		return
	}
	switch {
	case commentKey.MatchString(f.key):
		r.warn(at, unknown+`it is ignored, and a comment goes after // or under a key that starts with "_"`)
	case topSection.find(f.key) != "":
		r.warn(at, unknown+"it is ignored here, and belongs "+topSection.place)
	default:
		r.warn(at, unknown+"it is ignored")
	}
}

// judge reports whether an unknown key of this section is a fault.
func (s section) judge(f field) (stray strayKey, isFault bool) {
	key := strings.ToLower(f.key)
	guess, resembles := s.guess(f)
	switch {
	case f.holdsFilters() && resembles:
		return guess, true
	case f.holdsFilters():
		return strayKey{advice: `it holds filters: move them to a pool's "selectors" or "exclude", or start the key with "_" to make it a comment`}, true
	case commentKey.MatchString(key), slices.Contains(sriovKeys, key):
		return strayKey{}, false
	case s.holds == filters && f.isEmpty():
		return strayKey{}, false
	case resembles:
		return guess, true
	case s.holds == filters, s.holds == rules && !slices.Contains(describingKeys, key):
		return strayKey{advice: "the keys here are " + strings.Join(s.keys, ", ")}, true
	}
	return strayKey{}, false
}

// guess looks for the known key that an unknown one was meant to be: in the wrong place, misspelt, or with more words.
func (s section) guess(f field) (stray strayKey, found bool) {
	// A key of the top level changes no pool, so it is harmless in any other place.
	sections := []section{s, poolSection, healthSection, selectorSection}
	for _, other := range sections {
		if known := other.find(f.key); known != "" {
			return strayKey{known, "it belongs " + other.place}, true
		}
	}
	if s.place == topSection.place {
		sections = []section{s, poolSection} // at the top level, "kind" is no misspelt filter
	}
	for _, other := range sections {
		switch near := wording.Nearest(f.key, other.keys); {
		case near == "":
		case other.place == s.place:
			return strayKey{near, fmt.Sprintf("the nearest known key is %q", near)}, true
		default:
			return strayKey{near, fmt.Sprintf("the nearest known key is %q, which belongs %s", near, other.place)}, true
		}
	}
	words := wordsOf(f.key)
	if !f.isScalar() && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(excludingWords, word) }) {
		return strayKey{"exclude", `did you mean "exclude"?`}, true
	}
	for first := range words {
		for _, other := range sections {
			if known := other.keyAtStartOf(words[first:]); known != "" {
				return strayKey{known, fmt.Sprintf("did you mean %q?", known)}, true
			}
		}
	}
	return strayKey{}, false
}

// keyAtStartOf returns the key that the first of these words spell, or "".
func (s section) keyAtStartOf(words []string) string {
	const mostWords = 4 // of a known key
	for n := min(len(words), mostWords); n > 0; n-- {
		if known := s.find(strings.Join(words[:n], "")); known != "" {
			return known
		}
	}
	return ""
}

// wordsOf splits a key into words in lower case. It reads only the start of a very long key.
func wordsOf(key string) []string {
	const mostWords = 16
	words := wordOfKey.FindAllString(key, mostWords)
	for i, word := range words {
		words[i] = strings.ToLower(word)
	}
	return words
}

// holdsFilters reports whether the value has a filter with a value, at any depth.
func (f field) holdsFilters() bool {
	if f.kind() == '[' {
		return slices.ContainsFunc(f.items(), field.holdsFilters)
	}
	return slices.ContainsFunc(f.members(), func(m field) bool {
		isFilter := selectorSection.find(m.key) != "" || slices.Contains([]string{"selectors", "devices", "exclude"}, poolSection.find(m.key))
		return isFilter && !m.isEmpty() || m.holdsFilters()
	})
}
