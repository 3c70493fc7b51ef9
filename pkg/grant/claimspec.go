package grant

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// A ClaimSpec is a claim in the form of a CDI spec. It holds the variables of each part, by the part's name:
//
//	0, 1, ...      the variables of each request
//	0_1, 0_2, ...  a copy of those for each further share of the request
//	_all           the variables of all requests together, if there are several
//	record         the claim's record, as JSON in one variable
//
// It has no device file. Those come from the pools' specs.
type ClaimSpec map[string]map[string]string

const (
	wholePart = "_all"
	// No container gets recordPart. An annotation would be a more natural place for
	// the record, but that needs CDI 0.6.0, and a runtime ignores a spec that is too new.
	recordPart     = "record"
	recordVariable = "RDMA_CLAIM_RECORD"
)

// storedClaim is the value of recordVariable.
type storedClaim struct {
	Version int `json:"version"`
	Claim
}

// partOf names the part for the nth share of a request.
func partOf(request, n int) string {
	if n == 0 {
		return strconv.Itoa(request)
	}
	return fmt.Sprintf("%d_%d", request, n)
}

// Spec encodes the claim. The variables of a share list the adapters that adaptersOf returns for it.
func (c Claim) Spec(adaptersOf func(Record) []Adapter) ClaimSpec {
	//nolint:errchkjson // It has only strings and numbers.
	record, _ := json.Marshal(storedClaim{Version: version, Claim: c})
	spec := ClaimSpec{recordPart: {recordVariable: string(record)}}
	for request, shares := range c.Requests {
		env := mergedVariables(shares, adaptersOf)
		maps.Copy(env, taggedCopies(env, c.ID.requestTag(request)))
		for n := range shares {
			spec[partOf(request, n)] = env
		}
	}
	if _, isNeeded := c.WholeName(); isNeeded {
		spec[wholePart] = mergedVariables(c.Shares(), adaptersOf)
	}
	return spec
}

// mergedVariables returns the variables of several shares. One that they have in common lists the adapters of them all.
func mergedVariables(shares []Share, adaptersOf func(Record) []Adapter) map[string]string {
	templates := map[string]string{}
	listed := map[string][]Adapter{}
	for _, share := range shares {
		adapters := adaptersOf(share.Record)
		for name, template := range share.Templates {
			templates[name] = template
			listed[name] = Union(listed[name], adapters)
		}
	}
	env := make(map[string]string, len(templates))
	for name, template := range templates {
		env[name] = Expand(template, listed[name])
	}
	return env
}

// taggedCopies repeats the variables that describe a grant, with a tag in their names. Of two variables with
// one name, a container gets only the last. With the copies, exec still learns of each request of the container.
func taggedCopies(env map[string]string, tag string) map[string]string {
	prefixes := []string{config.GrantPrefix, config.PortsPrefix}
	for _, preset := range config.Presets() {
		prefixes = append(prefixes, config.CopyPrefix(preset))
	}
	copies := map[string]string{}
	for name, value := range env {
		for _, prefix := range prefixes {
			if pool, ok := strings.CutPrefix(name, prefix); ok {
				copies[prefix+tag+pool] = value
			}
		}
	}
	return copies
}

// Claim decodes the record. It reports false for a spec that has none, as those of the release 3488db8.
func (s ClaimSpec) Claim(id ClaimID) (Claim, bool) {
	var stored storedClaim
	err := json.Unmarshal([]byte(s[recordPart][recordVariable]), &stored)
	if err != nil || stored.Version != version {
		return Claim{}, false
	}
	stored.ID = id
	return stored.Claim, true
}

// HasSameVariables reports whether containers would get the same from both specs.
func (s ClaimSpec) HasSameVariables(other ClaimSpec) bool {
	a, b := maps.Clone(s), maps.Clone(other)
	delete(a, recordPart)
	delete(b, recordPart)
	return maps.EqualFunc(a, b, maps.Equal)
}

// Requests returns the variables of each request, in order.
func (s ClaimSpec) Requests() []map[string]string {
	var requests []map[string]string
	for s[partOf(len(requests), 0)] != nil {
		requests = append(requests, s[partOf(len(requests), 0)])
	}
	return requests
}

// RecordOf returns what the claim has behind the CDI name of a device. It reports false for any other name.
//
// A spec without a record still tells something: the name of one adapter
// has that adapter's key, and the variables list the adapters of a whole pool.
func (s ClaimSpec) RecordOf(deviceName string) (Record, bool) {
	device, ok := ParseDevice(deviceName)
	if !ok {
		return Record{}, false
	}
	claim, _ := s.Claim("") // only its shares are needed
	for _, share := range claim.Shares() {
		if slices.Contains(share.DeviceNames, deviceName) {
			return share.Record, true
		}
	}
	r := Record{Resource: device.Resource, DeviceNames: []string{deviceName}}
	if device.Key != "" {
		r.Adapters = []Adapter{{Key: device.Key}}
		return r, true
	}
	for _, env := range s.Requests() {
		r.Adapters = Union(r.Adapters, AdaptersNamedIn(env, device.Resource))
	}
	return r, true
}
