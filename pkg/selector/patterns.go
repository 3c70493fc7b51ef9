package selector

import (
	"path"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// patterns are the values of one key.
type patterns struct {
	all, globs []string
	// exact has the globs too, since a name may hold their characters.
	exact map[string]bool
}

type compiled map[Key]patterns

func compile(s Selector) compiled {
	c := make(compiled, len(s))
	for key, values := range s {
		p := patterns{all: values, exact: make(map[string]bool, len(values))}
		takesGlobs := key != Vendors && key != DeviceIDs && key != LinkTypes
		for _, value := range values {
			p.exact[value] = true
			if takesGlobs && isGlob(value) {
				p.globs = append(p.globs, value)
			}
		}
		c[key] = p
	}
	return c
}

func (p patterns) match(value string) bool {
	return p.exact[value] || slices.ContainsFunc(p.globs, func(pattern string) bool {
		ok, _ := path.Match(pattern, value) // a bad glob was reported with the config
		return ok
	})
}

func (c compiled) has(key Key) bool { return len(c[key].all) > 0 }

// find returns a value of the device that the key's values match.
func (c compiled) find(key Key, d rdma.Device) (string, bool) {
	if !c.has(key) {
		return "", false
	}
	for _, value := range key.Values(d) {
		if c[key].match(value) {
			return value, true
		}
	}
	if key == IfNames { // a representor counts by its exact name alone
		for _, n := range d.Netdevs {
			if c[key].exact[n.Name] {
				return n.Name, true
			}
		}
	}
	return "", false
}
