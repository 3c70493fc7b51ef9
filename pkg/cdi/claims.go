package cdi

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

// A claimFile is what is known of one claim's spec.
type claimFile struct {
	// data is the file's content when it was last read or written.
	data []byte
	// claim is valid if hasRecord is set. A spec without a record is left as it is.
	claim     grant.Claim
	hasRecord bool
}

func claimFileName(id grant.ClaimID) string { return claimPrefix + string(id) + ".json" }

// claimIDOf is the inverse of claimFileName. It reports false for any other file.
func claimIDOf(file string) (grant.ClaimID, bool) {
	rest, hasPrefix := strings.CutPrefix(file, claimPrefix)
	id, hasSuffix := strings.CutSuffix(rest, ".json")
	return grant.ClaimID(id), hasPrefix && hasSuffix
}

// AddClaim writes the spec of a claim. From then on, Sync keeps the names in its variables up to date.
// An instance may call it in any role, once it has called Sync or Try.
func (f *Folder) AddClaim(claim grant.Claim) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	data, err := encodeClaim(claim.ID, f.snapshot.ClaimSpec(claim))
	if err != nil {
		return err
	}
	return f.writeClaim(claim, data)
}

// RemoveClaim removes the spec of a claim, whichever instance has added it. It succeeds if there is none.
func (f *Folder) RemoveClaim(id grant.ClaimID) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.claims, id)
	return removeFile(f.path(claimFileName(id)))
}

// Claim returns the record in the spec of a claim. It reports false if there is none.
func (f *Folder) Claim(id grant.ClaimID) (grant.Claim, bool) {
	return claimSpecOf(readSpec(f.path(claimFileName(id)))).Claim(id)
}

// ReadClaims returns the spec of each claim on the host under root. A spec that cannot be read is empty.
func ReadClaims(root string) map[grant.ClaimID]grant.ClaimSpec {
	claims := map[grant.ClaimID]grant.ClaimSpec{}
	for _, file := range filesIn(Dir(root)) {
		if id, ok := claimIDOf(file); ok {
			claims[id] = claimSpecOf(readSpec(filepath.Join(Dir(root), file)))
		}
	}
	return claims
}

// withNamesOfClaims returns the held names, and those of each claim that this instance remembers.
// The held names come from files. So they lack the names of a claim whose spec was lost, and is about to be written again.
func (f *Folder) withNamesOfClaims(held map[string]bool) map[string]bool {
	all := map[string]bool{}
	maps.Copy(all, held)
	for _, known := range f.claims {
		for _, share := range known.claim.Shares() {
			for _, name := range share.CDINames() {
				all[name] = true
			}
		}
	}
	return all
}

// mendClaims brings the spec of each claim in line with its record and with today's names of its adapters.
func (f *Folder) mendClaims(c Contents) error {
	if !f.duties.Claims {
		return nil
	}
	present := f.readClaimFiles()
	var failures []error
	for id, known := range f.claims {
		_, isPresent := present[id]
		// kubelet may have told another instance to remove the file. If there is no other, the file was lost by accident.
		mayRestore := c.Alone && known.hasRecord
		if !isPresent && !mayRestore {
			delete(f.claims, id)
			continue
		}
		if known.hasRecord {
			failures = append(failures, f.mendClaim(known.claim, present[id]))
		}
	}
	return errors.Join(failures...)
}

// readClaimFiles returns the content of each claim's file, and adds to f.claims what those files tell.
func (f *Folder) readClaimFiles() map[grant.ClaimID][]byte {
	present := map[grant.ClaimID][]byte{}
	for _, file := range filesIn(f.dir) {
		id, ok := claimIDOf(file)
		if !ok {
			continue
		}
		data, _ := hostfs.ReadFile(f.path(file), specMiB) // a file that cannot be read counts as empty
		present[id] = data
		known := f.claims[id]
		if known.hasRecord && bytes.Equal(data, known.data) {
			continue
		}
		known.data = data
		stored := claimSpecOf(decode(data))
		if claim, ok := stored.Claim(id); ok {
			known.claim, known.hasRecord = claim, true
		} else if !known.hasRecord {
			known.claim, known.hasRecord = f.snapshot.RebuildClaim(id, stored)
		}
		f.claims[id] = known
	}
	return present
}

// mendClaim writes the spec of a claim, unless its file has the right content already.
func (f *Folder) mendClaim(claim grant.Claim, present []byte) error {
	wanted := f.snapshot.ClaimSpec(claim)
	data, err := encodeClaim(claim.ID, wanted)
	if err != nil || bytes.Equal(data, present) {
		return err
	}
	err = f.writeClaim(claim, data)
	if err != nil && !wanted.HasSameVariables(claimSpecOf(decode(present))) {
		// Without the spec a container fails to start. With wrong names it would start, and NCCL would silently use TCP.
		return errors.Join(err, removeFile(f.path(claimFileName(claim.ID))))
	}
	return err
}

func (f *Folder) writeClaim(claim grant.Claim, data []byte) error {
	file := hostfs.File{Path: f.path(claimFileName(claim.ID))}
	defer file.Close()
	if err := file.Write(data, ""); err != nil {
		return err
	}
	f.claims[claim.ID] = claimFile{data: data, claim: claim, hasRecord: true}
	return nil
}

func encodeClaim(id grant.ClaimID, parts grant.ClaimSpec) ([]byte, error) {
	spec := specs.Spec{Kind: grant.ClaimKind}
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		var edits specs.ContainerEdits
		for _, name := range slices.Sorted(maps.Keys(parts[part])) {
			edits.Env = append(edits.Env, name+"="+parts[part][name])
		}
		spec.Devices = append(spec.Devices, newDevice(id.Name(part), edits))
	}
	return encode(spec)
}

// claimSpecOf returns the variables of each part of a claim's spec.
func claimSpecOf(spec specs.Spec) grant.ClaimSpec {
	parts := grant.ClaimSpec{}
	for _, d := range spec.Devices {
		_, part, ok := grant.ParseClaimName(spec.Kind + "=" + d.Name)
		if !ok {
			continue
		}
		parts[part] = map[string]string{}
		for _, assignment := range d.ContainerEdits.Env {
			name, value, _ := strings.Cut(assignment, "=")
			parts[part][name] = value
		}
	}
	return parts
}
