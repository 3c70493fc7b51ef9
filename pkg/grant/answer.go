package grant

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// An Answer is a record in the form of the device plugin API. kubelet stores it in its
// checkpoint, and gives it to the runtime again at each start of the container.
type Answer struct {
	Env, Annotations map[string]string
	Files, CDINames  []string
}

// A receipt is the part of a record for which the API has no field. It is stored as an annotation.
//
// It has Missing, and must never get a field "requested". After a rollback, the
// release 3488db8 would read that field, and refuse to start a container that got too few adapters.
type receipt struct {
	// Version is left out for as long as it is 1. A receipt with a later version is not read.
	Version int    `json:"version,omitempty"`
	Boot    string `json:"boot,omitempty"`
	// Adapters holds the names of the adapters, by key.
	Adapters map[string]string `json:"adapters"`
	Missing  int               `json:"missing,omitempty"`
}

// cdiAnnotationPrefix starts the annotations in which runtimes look for CDI names.
const cdiAnnotationPrefix = "cdi.k8s.io/"

// kubelet merges the annotations of a container's resources, so each resource needs keys of its own.
func receiptKey(resource string) string { return "k8s-rdma-shared-dp/grant-" + hash(resource, 5) }
func cdiKey(resource string) string {
	return cdiAnnotationPrefix + "k8s-rdma-shared-dp_" + hash(resource, 8)
}

// Answer encodes the record. It gives the device files by their CDI names if useCDI is set, and by their paths if not.
func (r Record) Answer(useCDI bool) Answer {
	answer := Answer{
		Env:         r.Env,
		Annotations: map[string]string{receiptKey(r.Resource): r.receipt()},
		Files:       r.Files,
		CDINames:    r.HookNames,
	}
	if useCDI {
		answer.Files, answer.CDINames = nil, r.CDINames()
	}
	if len(answer.CDINames) > 0 {
		// An old kubelet or runtime ignores the API's field for CDI names, and reads only this annotation.
		answer.Annotations[cdiKey(r.Resource)] = strings.Join(answer.CDINames, ",")
	}
	return answer
}

func (r Record) receipt() string {
	names := make(map[string]string, len(r.Adapters))
	for _, a := range r.Adapters {
		names[a.Key] = a.Name
	}
	//nolint:errchkjson // It has only strings and numbers.
	text, _ := json.Marshal(receipt{Boot: r.Boot, Adapters: names, Missing: r.Missing})
	return string(text)
}

// Record decodes the answer that kubelet has stored for a resource. The answer may be another plugin's.
// Without a receipt, the adapters are those that the variables name, and have no keys.
func (a Answer) Record(resource string) Record {
	r := Record{Resource: resource, Files: a.Files, Env: a.Env}
	for _, name := range a.allCDINames() {
		if strings.HasPrefix(name, HookKind+"=") || strings.HasPrefix(name, ProgramKind+"=") {
			r.HookNames = append(r.HookNames, name)
		} else {
			r.DeviceNames = append(r.DeviceNames, name)
		}
	}

	var stored receipt
	err := json.Unmarshal([]byte(a.Annotations[receiptKey(resource)]), &stored)
	if err != nil || stored.Version > version {
		r.Adapters = AdaptersNamedIn(a.Env, resource)
		return r
	}
	r.Boot, r.Missing = stored.Boot, stored.Missing
	for key, name := range stored.Adapters {
		r.Adapters = append(r.Adapters, Adapter{Key: key, Name: name})
	}
	slices.SortFunc(r.Adapters, byName)
	return r
}

// allCDINames reads the annotations if the field is empty. An old kubelet
// does not store that field, and Mellanox's plugin does not set it.
func (a Answer) allCDINames() []string {
	if len(a.CDINames) > 0 {
		return a.CDINames
	}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(a.Annotations)) {
		if strings.HasPrefix(key, cdiAnnotationPrefix) {
			names = append(names, splitList(a.Annotations[key])...)
		}
	}
	return names
}
