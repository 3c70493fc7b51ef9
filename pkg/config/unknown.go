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
	// commentKey matches the keys that people use for comments, since plain JSON has none.
	commentKey = regexp.MustCompile(`(?i)^[#/$]|(comments?|description|notes?)\d*$`)
	// sriovKeys come from examples for the SR-IOV plugin. They are safe to ignore,
	// since here every device is an RDMA device, and NUMA hints are off by default.
	sriovKeys = []string{"isrdma", "excludetopology"}
	// describingKeys tell people or tools about an object.
	describingKeys = []string{"annotations", "environment", "labels", "metadata", "name", "owner"}
	// objectKeys are known keys that never take text or a number. So "env": "prod" was not meant for one of them.
	objectKeys = []string{"env", "health", "networks"}
	// poolFilterKeys are the keys of a pool that choose its devices.
	poolFilterKeys = []string{"selectors", "devices", "exclude"}
)

// A strayKey is an unknown key that is a fault.
type strayKey struct {
	// meant is the known key that it probably stands for, or "".
	meant  string
	advice string
}

// judgeUnknownKey reports whether an unknown key of this section is a fault. It is one if
// ignoring the key could change what a pod gets, or drop a rule. Otherwise the key gets a warning.
func (s section) judgeUnknownKey(f field) (stray strayKey, isFault bool) {
	guess, resemblesKey := s.guess(f)
	if f.holdsFilters() {
		const advice = `it holds filters: move them to a pool's "selectors" or "exclude", ` +
			`or start the key with "_" to make it a comment`
		return cmp.Or(guess, strayKey{advice: advice}), true
	}

	key := strings.ToLower(f.key)
	isEmptyFilterOrRule := (s.holds == filters || s.holds == rules) && f.isEmpty()
	if commentKey.MatchString(key) || slices.Contains(sriovKeys, key) || isEmptyFilterOrRule {
		return strayKey{}, false
	}

	isTextOrNumber := f.kind() == stringKind || f.kind() == numberKind
	valueRulesOutGuess := isTextOrNumber && slices.Contains(objectKeys, guess.meant)
	if resemblesKey && !valueRulesOutGuess {
		return guess, true
	}

	mayBeRule := s.holds == rules && !slices.Contains(describingKeys, key)
	if s.holds == filters || mayBeRule {
		return strayKey{advice: "the keys here are " + strings.Join(s.keys, ", ")}, true
	}
	return strayKey{}, false
}

// holdsFilters reports whether the value contains a filter that is not empty, at any depth.
func (f field) holdsFilters() bool {
	if f.kind() == listKind {
		return slices.ContainsFunc(f.items(), field.holdsFilters)
	}
	for _, m := range f.members() {
		isFilter := selectorSection.find(m.key) != "" || findIgnoringCase(poolFilterKeys, m.key) != ""
		if isFilter && !m.isEmpty() {
			return true
		}
		if m.holdsFilters() {
			return true
		}
	}
	return false
}

// harmlessKeyAdvice returns the advice for an unknown key that is no fault.
func harmlessKeyAdvice(key string) string {
	switch {
	case commentKey.MatchString(key):
		return `it is ignored. To write a comment, use // or a key that starts with "_"`
	case topSection.find(key) != "":
		return "it is ignored here, and belongs " + topSection.place
	}
	return "it is ignored"
}

func describeUnknownKey(key, advice string) string {
	return fmt.Sprintf("the key %s is unknown: %s", wording.Quote(key), advice)
}
