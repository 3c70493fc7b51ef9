package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// A section is a kind of object in the file.
type section struct {
	// place completes "belongs ...".
	place string
	keys  []string
}

var (
	topSection  = section{"at the top level", []string{"periodicUpdateInterval", "setLinksUp", "configList"}}
	poolSection = section{`in an entry of "configList"`, []string{
		"resourceName", "resourcePrefix", "rdmaHcaMax", "selectors", "devices", "exclude", "nodeSelector",
		"health", "allocationMode", "numaHints", "deviceFiles", "envPresets",
	}}
	healthSection   = section{`inside "health"`, []string{"minActiveDevices", "gracePeriodSeconds"}}
	selectorSection = section{`inside "selectors"`, selectorKeys()}
)

func selectorKeys() []string {
	var keys []string
	for _, key := range selector.Keys() {
		keys = append(keys, string(key))
	}
	return keys
}

// find returns the section's spelling of a key, or "".
func (s section) find(key string) string {
	if i := slices.IndexFunc(s.keys, func(k string) bool { return strings.EqualFold(k, key) }); i >= 0 {
		return s.keys[i]
	}
	return ""
}

// members returns an object's values, each under its key as written.
func (f field) members() []field {
	object, ok := f.Value.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	members := make([]field, len(object.Members))
	for i, m := range object.Members {
		members[i] = field{field{Value: m.Name}.scalar(), m.Value}
	}
	return members
}

// member returns the first value under a key, in any case.
func (f field) member(key string) field {
	for _, m := range f.members() {
		if strings.EqualFold(m.key, key) {
			return m
		}
	}
	return field{}
}

// object returns the known members of an object, and warns of the others.
func (r *report) object(f field, s section) map[string]field {
	object, ok := f.Value.Value.(*hujson.Object)
	if !ok {
		if !f.absent() {
			r.wrong(f, fmt.Sprintf("write an object, as {%q: ...}", s.keys[0]))
		}
		return nil
	}
	fields := map[string]field{}
	for i, m := range f.members() {
		at, key := object.Members[i].Name.StartOffset, s.find(m.key)
		earlier, repeated := fields[key]
		switch {
		case m.key == "$schema":
		case key == "":
			r.warn(at, fmt.Sprintf("the key %s is ignored: %s", quote(m.key), s.advice(m.key)))
		case repeated:
			r.warn(at, fmt.Sprintf("%s is given twice, and the later one counts: keep one", key))
			fields[key] = earlier.overlaid(m)
		default:
			fields[key] = field{key, m.Value}
		}
	}
	return fields
}

// overlaid treats a repeated key as encoding/json does, for which existing
// configs were written: objects merge, and a null leaves a scalar alone.
func (f field) overlaid(later field) field {
	first, isObject := f.Value.Value.(*hujson.Object)
	if second, ok := later.Value.Value.(*hujson.Object); ok && isObject {
		first.Members = append(first.Members, second.Members...)
	} else if !later.absent() || f.kind() == '[' {
		f.Value = later.Value
	}
	return f
}

// advice says what an unknown key was probably meant to be.
func (s section) advice(key string) string {
	for _, other := range []section{topSection, poolSection, healthSection, selectorSection} {
		if other.find(key) != "" {
			return "it belongs " + other.place
		}
	}
	key = fmt.Sprintf("%.40s", strings.ToLower(key))
	nearest := slices.MinFunc(s.keys, func(a, b string) int {
		return editDistance(key, strings.ToLower(a)) - editDistance(key, strings.ToLower(b))
	})
	return fmt.Sprintf("the nearest known key is %q", nearest)
}

// editDistance counts the letters to add and to remove to turn a into b.
func editDistance(a, b string) int {
	common := make([]int, len(b)+1) // the longest subsequence shared with each prefix of b
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			if a[i] == b[j] {
				diagonal++
			}
			diagonal, common[j+1] = common[j+1], max(diagonal, common[j], common[j+1])
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
