// Package cdi keeps the host's folder of Container Device Interface specs, and the program that the hook's specs call.
//
// kubelet gives a container the same grant at each restart. With CDI that grant
// has names, which the runtime looks up in the folder. So the specs can follow the hardware.
package cdi

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// The names of the plugin's files start with these. Other releases look for the same names.
const (
	filePrefix        = "k8s-rdma-shared-dp-"
	hookPrefix        = filePrefix + "hook-"
	programSpecPrefix = filePrefix + "program-"
	claimPrefix       = filePrefix + "claim-"
)

// specMiB limits a spec that is read.
const specMiB = 4

// Dir returns the folder of CDI specs on the host under root.
func Dir(root string) string { return filepath.Join(root, "/var/run/cdi") }

func poolFile(resource string) string { return filePrefix + hash(resource) + ".json" }
func hookFile(resource string) string { return hookPrefix + hash(resource) + ".json" }

// programFile is apart from hookFile, since a spec has one kind. The release 3488db8 leaves it alone, so pods can restart after a rollback.
func programFile(resource string) string { return programSpecPrefix + hash(resource) + ".json" }

// isOfHook reports whether a file's name is a result of hookFile or of programFile.
func isOfHook(file string) bool {
	return strings.HasPrefix(file, hookPrefix) || strings.HasPrefix(file, programSpecPrefix)
}

// hash keeps users' text out of file names.
func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// newDevice returns the entry of a spec for a qualified name.
func newDevice(name string, edits specs.ContainerEdits) specs.Device {
	_, unqualified, _ := strings.Cut(name, "=")
	return specs.Device{Name: unqualified, ContainerEdits: edits}
}

// namesIn returns the qualified names that a spec defines.
func namesIn(spec specs.Spec) []string {
	names := make([]string, len(spec.Devices))
	for i, d := range spec.Devices {
		names[i] = spec.Kind + "=" + d.Name
	}
	return names
}

// givingFiles returns the edits that give a container these device files.
func givingFiles(files []string) specs.ContainerEdits {
	var edits specs.ContainerEdits
	for _, file := range files {
		node := &specs.DeviceNode{Path: file, Permissions: "rw"}
		// A runtime gives a file with no owner to the container's user. Only root may manage the fabric.
		if rdma.KindOf(file).Manages() {
			node.UID, node.GID, node.FileMode = new(uint32(0)), new(uint32(0)), new(fs.FileMode(0o600))
		}
		edits.DeviceNodes = append(edits.DeviceNodes, node)
	}
	return edits
}

// encode gives a spec the lowest version of CDI that it needs, since a runtime refuses a version that it does not know.
func encode(spec specs.Spec) ([]byte, error) {
	version, err := specs.MinimumRequiredVersion(&spec)
	if err != nil {
		return nil, err
	}
	spec.Version = version
	return json.MarshalIndent(spec, "", "  ")
}

// readSpec reads one of the plugin's own specs. The result is zero if the file is absent or damaged.
func readSpec(path string) specs.Spec {
	data, _ := hostfs.ReadFile(path, specMiB)
	return decode(data)
}

func decode(data []byte) specs.Spec {
	var spec specs.Spec
	if json.Unmarshal(data, &spec) != nil {
		return specs.Spec{}
	}
	return spec
}

// filesIn returns the names in a folder. An absent folder has none.
func filesIn(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// removeFile succeeds if the file is absent.
func removeFile(path string) error {
	err := os.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// In a read-only folder, Remove has another error even for a file that is not there.
	if _, statErr := os.Lstat(path); statErr != nil {
		return nil //nolint:nilerr // The file is absent.
	}
	return err
}
