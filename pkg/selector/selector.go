// Package selector matches a device against a pool's selectors, and gives the
// reason either way.
package selector

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Selector holds normalized values by key. A key without values is no filter.
type Selector map[Key][]string

// A Verdict tells whether a device belongs to a pool, and why.
type Verdict struct {
	In     bool
	Reason string
	// Group is Reason without the device's own names and address, so that similar devices have the same text.
	Group string
	// MayMatch tells that only ifNames does not match, and that the device's alternative names are not known yet.
	MayMatch bool
	// MixUp tells that a wanted value does describe the device, but under another key.
	MixUp bool
	// Ports are those of the device's ports that the selectors ask for.
	Ports []rdma.Port
	// Warning is set for a match that is probably not what was meant.
	Warning string
}

// A Matcher holds a pool's selectors in a form that is quick to match.
type Matcher struct{ include, exclude compiled }

// Compile prepares selectors for many devices.
func Compile(include, exclude Selector) Matcher {
	return Matcher{include: compile(include), exclude: compile(exclude)}
}

// Match decides whether a device belongs to the pool. The device must have one of the values of
// every key in include, and none of the values in exclude. An unidentified device belongs to
// the pool as long as the facts that are known so far match.
func (m Matcher) Match(d rdma.Device) Verdict {
	if d.Kind == rdma.Management && !m.include.wantsBridge(d) {
		return Verdict{Reason: bridgeReason}
	}
	matches, mismatches := m.include.compare(d)
	if len(mismatches) > 0 {
		verdict := mismatchVerdict(mismatches)
		lacksOnlyName := len(mismatches) == 1 && mismatches[0].key == IfNames
		verdict.MayMatch = lacksOnlyName && d.AwaitsAltNames() && m.Excludes(d) == ""
		return verdict
	}
	if reason := m.Excludes(d); reason != "" {
		return Verdict{Reason: reason}
	}
	if reason := m.include.missingOptIn(d); reason != "" {
		return Verdict{Reason: reason}
	}
	return Verdict{
		In:      true,
		Reason:  matchReason(matches),
		Ports:   m.include.ports(d),
		Warning: representorWarning(matches, d),
	}
}

// A match is a value of a device that a key asks for.
type match struct {
	key   Key
	value string
}

// compare sorts the selector's keys into those that the device matches and those that it does not.
func (c compiled) compare(d rdma.Device) ([]match, []mismatch) {
	var matches []match
	var mismatches []mismatch
	for _, key := range Keys() {
		if !c.has(key) {
			continue
		}
		if value, found := c.find(key, d); found {
			matches = append(matches, match{key: key, value: value})
			continue
		}
		notKnownYet := d.Unidentified && len(key.Values(d)) == 0
		if !notKnownYet {
			mismatches = append(mismatches, mismatchOf(key, c[key], d))
		}
	}
	return matches, mismatches
}

func matchReason(matches []match) string {
	var parts []string
	for _, m := range matches {
		parts = append(parts, string(m.key)+" "+m.value)
	}
	return "matches " + strings.Join(parts, ", ")
}

// representorWarning returns a warning if ifNames matched only by the name of a representor, or "".
func representorWarning(matches []match, d rdma.Device) string {
	for _, m := range matches {
		if m.key != IfNames {
			continue
		}
		isRepresentor := !slices.Contains(IfNames.Values(d), m.value)
		if isRepresentor {
			return fmt.Sprintf("%s is a representor, so it selects the whole adapter %s: to select VFs, use pfNames", m.value, d.Name)
		}
	}
	return ""
}
