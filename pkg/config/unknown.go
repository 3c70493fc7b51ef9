package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

var (
	// commentKey matches the other keys that people use for comments, which JSON lacks.
	commentKey = regexp.MustCompile(`(?i)^[#/$]|(comments?|description|notes?)\d*$`)
	separators = strings.NewReplacer("_", "", "-", "")

	// sriovKeys come from examples for the SR-IOV plugin. Here every device is an RDMA device, and hints are off by default.
	sriovKeys = []string{"isrdma", "excludetopology"}
	// describingKeys tell people or tools about an object.
	describingKeys = []string{"annotations", "environment", "labels", "metadata", "name", "owner"}
	// hints give the words that show, in the key of a list or an object, which known key it was meant to be.
	hints = []struct {
		meant string
		words []string
	}{
		{"exclude", []string{"blacklist", "blocklist", "deny", "except", "exclu", "ignor", "omit", "skip", "without"}},
		{"nodeSelector", []string{"affinity", "nodelabel"}},
		{"selectors", []string{"allow", "filter", "include", "interface", "match", "netdev", "nics", "only", "whitelist"}},
	}
	// objectKeys never take text or a number. So "env": "prod" was not meant for one of them.
	objectKeys = []string{"env", "health", "networks"}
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
	guess, resemblesKey := s.guess(f)
	if f.holdsFilters() {
		const advice = `it holds filters: move them to a pool's "selectors" or "exclude", or start the key with "_" to make it a comment`
		return cmp.Or(guess, strayKey{advice: advice}), true
	}
	key := strings.ToLower(f.key)
	isEmptyFilterOrRule := (s.holds == filters || s.holds == rules) && f.isEmpty()
	if commentKey.MatchString(key) || slices.Contains(sriovKeys, key) || isEmptyFilterOrRule {
		return strayKey{}, false
	}
	isTextOrNumber := f.kind() == '"' || f.kind() == '0'
	if resemblesKey && slices.Contains(objectKeys, guess.meant) && isTextOrNumber {
		resemblesKey = false
	}
	if resemblesKey {
		return guess, true
	}
	mayBeRule := s.holds == rules && !slices.Contains(describingKeys, key)
	if s.holds == filters || mayBeRule {
		return strayKey{advice: "the keys here are " + strings.Join(s.keys, ", ")}, true
	}
	return strayKey{}, false
}

// guess looks for the known key that an unknown one was meant to be: in the wrong place, misspelt, or with more words.
// A key of the top level changes no pool, so it is harmless in any other place.
func (s section) guess(f field) (stray strayKey, found bool) {
	others := []section{poolSection, healthSection, selectorSection}
	for _, other := range others {
		if known := other.find(f.key); known != "" {
			return strayKey{known, "it belongs " + other.place}, true
		}
	}
	if meant := hintedBy(f); meant != "" && s.holds != filters {
		return strayKey{meant, fmt.Sprintf("did you mean %q?", meant)}, true
	}
	if near := wording.Nearest(f.key, s.keys); near != "" {
		return strayKey{near, fmt.Sprintf("the nearest known key is %q", near)}, true
	}
	if s.holds == topSettings {
		others = []section{poolSection} // there, "kind" is no misspelt filter
	}
	for _, other := range others {
		if near := wording.Nearest(f.key, other.keys); near != "" {
			return strayKey{near, fmt.Sprintf("the nearest known key is %q, which belongs %s", near, other.place)}, true
		}
	}
	if known := keyWithin(f.key, append(others, s)); known != "" {
		return strayKey{known, fmt.Sprintf("did you mean %q?", known)}, true
	}
	return strayKey{}, false
}

// hintedBy returns the known key that a word in the key of a list or an object points to, or "".
func hintedBy(f field) string {
	for _, hint := range hints {
		if !f.isScalar() && slices.ContainsFunc(hint.words, func(word string) bool { return hasPart(f.key, word) }) {
			return hint.meant
		}
	}
	return ""
}

// keyWithin returns the known key that a longer one contains, or "".
func keyWithin(key string, sections []section) string {
	const shortestKey = 5 // "env" is also in "environment"
	if hasPart(key, "excludeUplink") {
		return "withholdUplink"
	} else if hasPart(key, "exclude") {
		return "exclude" // for excludeDevices, this is better advice than "devices"
	}
	for _, s := range sections {
		for _, known := range s.keys {
			if len(known) >= shortestKey && hasPart(key, known) {
				return known
			}
		}
	}
	return ""
}

// hasPart ignores case, "_" and "-".
func hasPart(key, part string) bool {
	return strings.Contains(separators.Replace(strings.ToLower(key)), strings.ToLower(part))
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
