package config

import (
	"fmt"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// hints give the words that show which known key an unknown list or object was meant to be.
var hints = []struct {
	meant string
	words []string
}{
	{
		meant: "exclude",
		words: []string{"blacklist", "blocklist", "deny", "except", "exclu", "ignor", "omit", "skip", "without"},
	},
	{
		meant: "nodeSelector",
		words: []string{"affinity", "nodelabel"},
	},
	{
		meant: "selectors",
		words: []string{"allow", "filter", "include", "interface", "match", "netdev", "nics", "only", "whitelist"},
	},
}

// guess looks for the known key that an unknown key of this section was meant to be.
// The unknown key may stand in the wrong place, be misspelt, or have more words.
func (s section) guess(f field) (stray strayKey, found bool) {
	// topSection is not among these. Its keys change no pool, so they are harmless in any other place.
	others := []section{poolSection, healthSection, selectorSection}
	for _, other := range others {
		if known := other.find(f.key); known != "" {
			return strayKey{meant: known, advice: "it belongs " + other.place}, true
		}
	}
	if meant := hintedBy(f); meant != "" && s.holds != filters {
		return didYouMean(meant), true
	}
	if near := wording.Nearest(f.key, s.keys); near != "" {
		return strayKey{meant: near, advice: fmt.Sprintf("the nearest known key is %q", near)}, true
	}
	if s.holds == topSettings {
		others = []section{poolSection} // at the top level, "kind" is no misspelling of the filter "kinds"
	}
	for _, other := range others {
		if near := wording.Nearest(f.key, other.keys); near != "" {
			advice := fmt.Sprintf("the nearest known key is %q, which belongs %s", near, other.place)
			return strayKey{meant: near, advice: advice}, true
		}
	}
	if known := keyWithin(f.key, append(others, s)); known != "" {
		return didYouMean(known), true
	}
	return strayKey{}, false
}

func didYouMean(known string) strayKey {
	return strayKey{meant: known, advice: fmt.Sprintf("did you mean %q?", known)}
}

// hintedBy returns the known key that a word in the key of a list or an object points to, or "".
func hintedBy(f field) string {
	if f.isScalar() {
		return ""
	}
	for _, hint := range hints {
		for _, word := range hint.words {
			if hasPart(f.key, word) {
				return hint.meant
			}
		}
	}
	return ""
}

// keyWithin returns the known key that a longer key contains, or "".
func keyWithin(key string, sections []section) string {
	const shortestKey = 5 // a shorter key is part of too many words, as "env" is of "environment"
	if hasPart(key, "excludeUplink") {
		return "withholdUplink"
	}
	if hasPart(key, "exclude") {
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

// hasPart reports whether a key contains a word. It ignores case, and "_" and "-" in the key.
func hasPart(key, word string) bool {
	return strings.Contains(wording.Fold(key), strings.ToLower(word))
}
