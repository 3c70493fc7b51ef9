package config

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// A selectorRole tells whether a selector takes devices into a pool, or leaves them out.
type selectorRole int

const (
	including selectorRole = iota
	excluding
)

// include reads a pool's selectors, or its devices, which is short for the selector ifNames.
func (r *report) include(entry, selectors, devices field) selector.Selector {
	start := r.mark()
	include := r.selector(selectors, including)
	names := r.selectorValues(devices, selector.IfNames, including)
	switch {
	case len(names) > 0 && len(include) > 0:
		r.fault(devices.StartOffset,
			"both devices and selectors are given: move the devices into selectors, as ifNames")
	case len(names) > 0:
		return selector.Selector{selector.IfNames: names}
	case len(include) == 0 && !r.hasFaultSince(start):
		at := max(selectors.StartOffset, entry.StartOffset) // a key that is not written has the offset 0
		r.fault(at, `there is no known selector with a value, and a pool needs at least one: `+
			`write for example "selectors": {"linkTypes": ["infiniband"]}`)
	}
	return include
}

// selector reads the object under selectors or exclude. It leaves out each key that has no value.
func (r *report) selector(f field, role selectorRole) selector.Selector {
	fields := r.object(f, selectorSection)
	s := selector.Selector{}
	for _, key := range selector.Keys() {
		values := r.selectorValues(fields[string(key)], key, role)
		if len(values) > 0 {
			s[key] = values
		}
	}
	return s
}

// selectorValues reads the values of one key, and reports each value that can never match.
//
// In exclude such a value is a fault, since the pool would get a device that it should not have.
// It is also a fault if the key has no valid value, since the pool would be empty. Otherwise it is a warning.
func (r *report) selectorValues(f field, key selector.Key, role selectorRole) []string {
	items := f.items()
	values := make([]string, len(items))
	errs := make([]error, len(items))
	for i, item := range items {
		values[i], errs[i] = key.Normalize(item.scalar())
		if errs[i] != nil {
			values[i] = item.scalar()
		}
	}
	hasValidValue := slices.Contains(errs, nil)
	for i, item := range items {
		err := errs[i]
		switch {
		case !item.isScalar():
			r.wrong(item, `write a list of strings, as ["a", "b"]`)
		case err == nil:
		case role == excluding || !hasValidValue:
			r.wrong(item, err.Error())
		default:
			r.warn(item.StartOffset, fmt.Sprintf("%s has %s, which matches nothing: %v", f.key, item.shown(), err))
		}
	}
	return values
}
