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
	holds keyKind
}

// A keyKind tells what the keys of a section are, and so what an unknown key there is likely to be.
type keyKind int

const (
	topSettings keyKind = iota
	poolSettings
	rules
	filters
)

var (
	topSection  = section{"at the top level", []string{"periodicUpdateInterval", "setLinksUp", "configList"}, topSettings}
	poolSection = section{`in an entry of "configList"`, []string{
		"resourceName", "resourcePrefix", "rdmaHcaMax", "selectors", "devices", "exclude", "nodeSelector",
		"health", "allocationMode", "numaHints", "deviceFiles", "envPresets", "env", "apis", "memlock", "networks",
		"startCheck", "withholdUplink",
	}, poolSettings}
	healthSection   = section{`inside "health"`, []string{"minActiveDevices", "gracePeriodSeconds", "minRateGbps", "maxFlaps"}, rules}
	networkSection  = section{`in an entry of "networks"`, []string{"hostSubnet", "podSubnet"}, rules}
	selectorSection = section{`inside "selectors"`, selectorKeys(), filters}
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

// object returns the known members of an object, and reports the others.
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
			r.unknownKey(at, m, s)
		case repeated && f.key == "exclude":
			r.fault(at, fmt.Sprintf("exclude has %s twice: put all of the values into one list", key))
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
