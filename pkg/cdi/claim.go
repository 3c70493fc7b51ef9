package cdi

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

const (
	claimKind   = "k8s-rdma-shared-dp/claim"
	claimPrefix = filePrefix + "claim-"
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
// specs, which follow the hardware. parts holds the variables of each part.
func (c Claim) Write(dir string, parts map[string]map[string]string) error {
	var grants []pool.Grant
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		grants = append(grants, pool.Grant{CDINames: []string{c.Name(part)}, Env: parts[part]})
	}
	data, err := encode(grants)
	if err != nil {
		return err
	}
	file := hostfs.File{Path: c.path(dir)}
	defer file.Close()
	return file.Write(data, "")
}

// Remove removes the spec. It can be repeated. What a kill during Write has left goes at the next start.
func (c Claim) Remove(dir string) error { return removeFile(c.path(dir)) }

var qualifiedName = regexp.MustCompile(`^` + claimKind + `=c([0-9a-f]{16})-(\w+)$`)

// IsClaim reports whether a CDI name is that of a part of a claim.
func IsClaim(name string) bool { return qualifiedName.MatchString(name) }

// ReadClaim returns the variables behind a CDI name. It has none for any other name, or if the spec cannot be read.
func ReadClaim(dir, name string) map[string]string {
	match := qualifiedName.FindStringSubmatch(name)
	if match == nil {
		return nil
	}
	c, variables := Claim(match[1]), map[string]string{}
	for _, d := range devicesIn(c.path(dir)) {
		for _, assignment := range d.ContainerEdits.Env {
			if key, value, _ := strings.Cut(assignment, "="); d.Name == c.device(match[2]) {
				variables[key] = value
			}
		}
	}
	return variables
}
