// Package config parses the config file, and decides whether an edit comes into force.
//
// The parser accepts whatever has one clear meaning. It reports everything else as a
// problem, with the position and the fix. A problem is either a fault or a warning.
package config

import (
	"slices"
	"time"
)

// A Config is the usable part of a file, with defaults filled in.
type Config struct {
	// RescanInterval is the time between two full scans. With 0, only events cause a scan.
	RescanInterval time.Duration
	SetLinksUp     bool
	// Pools may repeat a resource: the first entry that fits the node applies.
	Pools []Pool
	// Skipped names the resources of the entries that were left out for a fault.
	Skipped []string
}

// UsesLabels reports whether any pool has a nodeSelector.
func (c *Config) UsesLabels() bool {
	return slices.ContainsFunc(c.Pools, func(p Pool) bool { return !p.isOnEveryNode() })
}

// Uses reports whether any pool may be served through an API.
func (c *Config) Uses(api API) bool {
	return slices.ContainsFunc(c.Pools, func(p Pool) bool { return p.Allows(api) })
}

// Resources returns each resource that the file names, once. Those of faulty entries come last.
func (c *Config) Resources() []string {
	var resources []string
	for _, p := range c.Pools {
		resources = append(resources, p.Resource())
	}
	return withoutRepeats(append(resources, c.Skipped...))
}

// withoutRepeats returns the first of each group of equal values, in their order.
func withoutRepeats[T comparable](values []T) []T {
	var distinct []T
	seen := map[T]bool{}
	for _, value := range values {
		if !seen[value] {
			seen[value] = true
			distinct = append(distinct, value)
		}
	}
	return distinct
}
