// Package cdi keeps the Container Device Interface specs of pools and claims.
//
// kubelet replays an allocation at each container restart. With CDI it replays
// names, which the runtime resolves to that day's device files.
package cdi

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// filePrefix starts the name of each of our files.
const filePrefix = "k8s-rdma-shared-dp-"

// specMiB limits a spec that is read. A larger one is left alone.
const specMiB = 4

// Dir returns the folder of CDI specs on the host under root.
func Dir(root string) string { return filepath.Join(root, "/var/run/cdi") }

// Annotations names a grant's devices for a kubelet or runtime that is too old for
// the CDI field. Of two equal keys kubelet keeps one, so each resource has its own.
func Annotations(resource string, names []string) map[string]string {
	return map[string]string{"cdi.k8s.io/k8s-rdma-shared-dp_" + hash(resource): strings.Join(names, ",")}
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

func fileName(resource string) string { return filePrefix + hash(resource) + ".json" }

// encode returns a spec that gives the files and variables of each grant under its CDI name.
func encode(grants []pool.Grant) ([]byte, error) {
	spec := &specs.Spec{}
	for _, g := range grants {
		var d specs.Device
		spec.Kind, d.Name, _ = strings.Cut(g.CDINames[0], "=")
		for _, file := range g.Files {
			node := &specs.DeviceNode{Path: file, Permissions: "rw"}
			if rdma.KindOf(file).Manages() { // a runtime gives a file with no owner to the container's user
				node.UID, node.GID, node.FileMode = new(uint32(0)), new(uint32(0)), new(fs.FileMode(0o600))
			}
			d.ContainerEdits.DeviceNodes = append(d.ContainerEdits.DeviceNodes, node)
		}
		for _, name := range slices.Sorted(maps.Keys(g.Env)) {
			d.ContainerEdits.Env = append(d.ContainerEdits.Env, name+"="+g.Env[name])
		}
		spec.Devices = append(spec.Devices, d)
	}
	return finish(spec)
}

// finish uses the lowest version that serves: a runtime refuses any that it does not know.
func finish(spec *specs.Spec) (data []byte, err error) {
	if spec.Version, err = specs.MinimumRequiredVersion(spec); err != nil {
		return nil, err
	}
	return json.MarshalIndent(spec, "", "  ")
}

func removeFile(path string) error {
	if _, err := os.Lstat(path); err != nil {
		return nil //nolint:nilerr // On a read-only folder, Remove fails even for a file that is not there.
	}
	return os.Remove(path)
}

// devicesIn returns those of a spec of ours, and none if it cannot be read.
func devicesIn(path string) []specs.Device {
	var spec specs.Spec
	if data, err := hostfs.ReadFile(path, specMiB); err != nil || json.Unmarshal(data, &spec) != nil {
		return nil
	}
	return spec.Devices
}
