package selector

import (
	"path"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// patterns are the values of one key, in a form that is quick to match.
type patterns struct {
	// all holds every value, in the order of the config.
	all []string
	// exact holds every value too, even a glob, since a real name may contain * or [.
	exact map[string]bool
	globs []string
}

func compilePatterns(key Key, values []string) patterns {
	p := patterns{all: values, exact: make(map[string]bool, len(values))}
	for _, value := range values {
		p.exact[value] = true
		if key.takesGlobs() && isGlob(value) {
			p.globs = append(p.globs, value)
		}
	}
	return p
}

func isGlob(value string) bool { return strings.ContainsAny(value, `*?[\`) }

// match reports whether a device's value is one of the patterns, or matches one of the globs.
func (p patterns) match(value string) bool {
	if p.matchExactly(value) {
		return true
	}
	return slices.ContainsFunc(p.globs, func(glob string) bool {
		matches, _ := path.Match(glob, value) // a bad glob was reported with the config
		return matches
	})
}

func (p patterns) matchExactly(value string) bool { return p.exact[value] }

// firstExact returns the first of the values that is one of the patterns. Globs are not expanded.
func (p patterns) firstExact(values []string) (string, bool) {
	for _, value := range values {
		if p.matchExactly(value) {
			return value, true
		}
	}
	return "", false
}

// compiled is a [Selector] in a form that is quick to match.
type compiled map[Key]patterns

func compile(s Selector) compiled {
	c := make(compiled, len(s))
	for key, values := range s {
		c[key] = compilePatterns(key, values)
	}
	return c
}

// has reports whether the selector has a value under the key.
func (c compiled) has(key Key) bool { return len(c[key].all) > 0 }

func (c compiled) hasAny(keys ...Key) bool { return slices.ContainsFunc(keys, c.has) }

// find returns the first value of the device that matches the selector under the key.
func (c compiled) find(key Key, d rdma.Device) (string, bool) {
	if !c.has(key) {
		return "", false
	}
	for _, value := range key.Values(d) {
		if c[key].match(value) {
			return value, true
		}
	}
	if key == IfNames {
		// Values leaves representors out, so that no glob matches them. Their exact names do match.
		for _, n := range d.Netdevs {
			if c[key].matchExactly(n.Name) {
				return n.Name, true
			}
		}
	}
	return "", false
}
