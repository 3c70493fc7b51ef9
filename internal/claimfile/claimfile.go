// Package claimfile keeps a CDI spec for each prepared claim. It holds only
// variables. Device files come from the pools' specs, which follow the hardware.
package claimfile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/ownedfile"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/regular"
)

const (
	kind       = "k8s-rdma-shared-dp/claim"
	filePrefix = "k8s-rdma-shared-dp-claim-"
	// podsPart is a device that no container gets. It tells the metrics the UID of each pod.
	podsPart = "pods"
)

// An ID stands for a claim's UID in file, CDI and variable names. Runtimes cache
// CDI names, so no two claims may share one.
type ID string

// IDOf returns the ID of a claim.
func IDOf(uid string) ID { return ID(fmt.Sprintf("%x", sha256.Sum256([]byte(uid)))[:16]) }

// Name returns the qualified CDI name of one part of the claim.
func (id ID) Name(part string) string { return kind + "=" + id.device(part) }

// device starts with a letter, which keeps the spec at the lowest version.
func (id ID) device(part string) string { return "c" + string(id) + "-" + part }

func (id ID) path(dir string) string { return filepath.Join(dir, filePrefix+string(id)+".json") }

// Write replaces the claim's spec. parts holds the variables of each part, and pods the UID of each pod by name.
func (id ID) Write(dir string, parts map[string]map[string]string, pods map[string]string) error {
	spec := specs.Spec{Version: "0.3.0", Kind: kind}
	parts = maps.Clone(parts)
	parts[podsPart] = pods
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		d := specs.Device{Name: id.device(part)}
		for _, name := range slices.Sorted(maps.Keys(parts[part])) {
			d.ContainerEdits.Env = append(d.ContainerEdits.Env, name+"="+parts[part][name])
		}
		if len(d.ContainerEdits.Env) > 0 { // an empty device would make the spec invalid
			spec.Devices = append(spec.Devices, d)
		}
	}
	data, err := json.MarshalIndent(spec, "", "  ")
	if err != nil {
		return err
	}
	file := ownedfile.File{Path: id.path(dir)}
	defer file.Close()
	return file.Write(data, nil)
}

// Remove also removes what a kill during Write has left. It can be repeated.
func (id ID) Remove(dir string) error {
	ownedfile.RemoveDrafts(dir, filePrefix+string(id))
	if err := os.Remove(id.path(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

var qualifiedName = regexp.MustCompile(`^` + kind + `=c([0-9a-f]{16})-(\w+)$`)

// Read returns the variables behind a CDI name, and the claim's pods. Both are
// nil for any other name, or if the spec cannot be read.
func Read(dir, name string) (variables, pods map[string]string) {
	match := qualifiedName.FindStringSubmatch(name)
	if match == nil {
		return nil, nil
	}
	id := ID(match[1])
	var spec specs.Spec
	if data, err := regular.ReadFile(id.path(dir)); err != nil || json.Unmarshal(data, &spec) != nil {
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
	return parts[id.device(match[2])], parts[id.device(podsPart)]
}
