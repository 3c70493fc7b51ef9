package config

import (
	"fmt"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// A section is a kind of object in the file, with the keys that it can have.
type section struct {
	// place completes the sentence "it belongs ...".
	place string
	holds keyKind
	keys  []string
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
	topSection = section{
		place: "at the top level",
		holds: topSettings,
		keys:  []string{"periodicUpdateInterval", "setLinksUp", "configList"},
	}
	poolSection = section{
		place: `in an entry of "configList"`,
		holds: poolSettings,
		keys: []string{
			"resourceName", "resourcePrefix", "rdmaHcaMax", "selectors", "devices", "exclude", "nodeSelector",
			"health", "allocationMode", "numaHints", "deviceFiles", "envPresets", "env", "apis", "memlock", "networks",
			"startCheck", "withholdUplink", "tcpOnRails",
		},
	}
	healthSection = section{
		place: `inside "health"`,
		holds: rules,
		keys:  []string{"minActiveDevices", "gracePeriodSeconds", "minRateGbps", "maxFlaps"},
	}
	networkSection = section{
		place: `in an entry of "networks"`,
		holds: rules,
		keys:  []string{"hostSubnet", "podSubnet", "routed", "podRange"},
	}
	selectorSection = section{
		place: `inside "selectors"`,
		holds: filters,
		keys:  stringsOf(selector.Keys()),
	}
)

// find returns the section's spelling of a key, or "" if the section has no such key.
func (s section) find(key string) string { return findIgnoringCase(s.keys, key) }

// object returns the known members of an object, under the section's spelling of their keys.
// It reports each unknown or repeated key.
func (r *report) object(f field, s section) map[string]field {
	fields, _ := r.objectWithStrayKeys(f, s)
	return fields
}

// objectWithStrayKeys is like object, and also returns the unknown keys that are faults.
func (r *report) objectWithStrayKeys(f field, s section) (map[string]field, []strayKey) {
	if f.absent() {
		return nil, nil
	}
	object, isObject := f.Value.Value.(*hujson.Object)
	if !isObject {
		r.wrong(f, fmt.Sprintf("write an object, as {%q: ...}", s.keys[0]))
		return nil, nil
	}
	fields := map[string]field{}
	var strayKeys []strayKey
	for i, m := range f.members() {
		at := object.Members[i].Name.StartOffset
		key := s.find(m.key)
		earlier, isRepeated := fields[key]
		switch {
		case m.key == "$schema" || strings.HasPrefix(m.key, "_"): // for an editor, or a comment
		case key == "":
			stray, isFault := s.judgeUnknownKey(m)
			if !isFault {
				r.warn(at, describeUnknownKey(m.key, harmlessKeyAdvice(m.key)))
				continue
			}
			r.fault(at, describeUnknownKey(m.key, stray.advice))
			strayKeys = append(strayKeys, stray)
		case isRepeated && f.key == "exclude":
			r.fault(at, fmt.Sprintf("exclude has %s twice: put all of the values into one list", key))
		case isRepeated:
			r.warn(at, fmt.Sprintf("%s is given twice, and the later one counts: keep one", key))
			fields[key] = mergeRepeated(earlier, m.calledBy(key))
		default:
			fields[key] = m.calledBy(key)
		}
	}
	return fields, strayKeys
}

// mergeRepeated returns the value of a key that is written twice. It follows encoding/json, for which
// existing configs were written: two objects merge, and a later null removes only a list.
func mergeRepeated(earlier, later field) field {
	first, firstIsObject := earlier.Value.Value.(*hujson.Object)
	second, secondIsObject := later.Value.Value.(*hujson.Object)
	if firstIsObject && secondIsObject {
		first.Members = append(first.Members, second.Members...) // in place, since a key can be repeated many times
		return earlier
	}
	if later.absent() && earlier.kind() != listKind {
		return earlier
	}
	return later
}
