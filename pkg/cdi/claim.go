package cdi

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

const (
	claimKind   = "k8s-rdma-shared-dp/claim"
	claimPrefix = filePrefix + "claim-"
	// podsPart is a device that no container gets. It tells the metrics the UID of each pod.
	podsPart = "pods"
)

// A Claim stands for a claim's UID in file, CDI and variable names. Runtimes cache
// CDI names, so no two claims may share one.
type Claim string

// ClaimOf returns the Claim of a UID.
func ClaimOf(uid string) Claim { return Claim(hash(uid)) }

// Name returns the qualified CDI name of one part of the claim.
func (c Claim) Name(part string) string { return claimKind + "=" + c.device(part) }

// device starts with a letter, which keeps the spec at the lowest version.
func (c Claim) device(part string) string { return "c" + string(c) + "-" + part }

func (c Claim) path(dir string) string { return filepath.Join(dir, claimPrefix+string(c)+".json") }

// Write replaces the claim's spec. It holds only variables: device files come from the pools'
// specs, which follow the hardware. parts holds the variables of each part, and pods the UID of each pod by name.
func (c Claim) Write(dir string, parts map[string]map[string]string, pods map[string]string) error {
	parts = maps.Clone(parts)
	parts[podsPart] = pods
	var grants []pool.Grant
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		if len(parts[part]) > 0 { // an empty device would make the spec invalid
			grants = append(grants, pool.Grant{CDINames: []string{c.Name(part)}, Env: parts[part]})
		}
	}
	data, err := encode(grants)
	if err != nil {
		return err
	}
	file := hostfs.File{Path: c.path(dir)}
	defer file.Close()
	return file.Write(data, "")
}

// Remove removes the spec, and what a kill during Write has left. It can be repeated.
func (c Claim) Remove(dir string) error {
	hostfs.RemoveDrafts(dir, claimPrefix+string(c))
	return removeFile(c.path(dir))
}

var qualifiedName = regexp.MustCompile(`^` + claimKind + `=c([0-9a-f]{16})-(\w+)$`)

// ReadClaim returns the variables behind a CDI name, and the claim's pods. Both are
// nil for any other name, or if the spec cannot be read.
func ReadClaim(dir, name string) (variables, pods map[string]string) {
	match := qualifiedName.FindStringSubmatch(name)
	if match == nil {
		return nil, nil
	}
	c := Claim(match[1])
	var spec specs.Spec
	if data, err := hostfs.ReadFile(c.path(dir), specMiB); err != nil || json.Unmarshal(data, &spec) != nil {
		return nil, nil
	}
	parts := map[string]map[string]string{}
	for _, d := range spec.Devices {
		parts[d.Name] = map[string]string{}
		for _, assignment := range d.ContainerEdits.Env {
			key, value, _ := strings.Cut(assignment, "=")
			parts[d.Name][key] = value
		}
	}
	return parts[c.device(match[2])], parts[c.device(podsPart)]
}
