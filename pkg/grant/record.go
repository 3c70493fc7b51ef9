// Package grant has the record of what a container was given, and the only code that encodes and decodes that record.
//
// A record is stored outside the plugin: in kubelet's checkpoint for a slot, and in a CDI spec for a claim.
// Later releases read it, and so do earlier ones after a rollback. So a stored form only gains fields.
// The package does no I/O.
package grant

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// version is that of the stored forms. A form without a version has version 1.
const version = 1

// A Record tells what one container gets from one pool. It may be shared, so do not change it.
type Record struct {
	Resource string `json:"resource"`
	// Boot is the host's boot ID at the time of the grant. It may be empty.
	Boot string `json:"boot,omitempty"`
	// Adapters are in natural order of their names. The list is empty for a grant of Mellanox's plugin.
	Adapters []Adapter `json:"adapters"`
	// Missing counts the adapters that the container asked for and did not get, because the pool had lost them.
	Missing int `json:"missing,omitempty"`

	// Files are the device files. DeviceNames are the CDI names that stand for the same files.
	// kubelet stores one list or the other, so a decoded record has only one.
	Files       []string `json:"-"`
	DeviceNames []string `json:"deviceNames,omitempty"`
	// HookNames are the CDI names that call the hook, and the one that mounts the program. See [Hook].
	HookNames []string `json:"hookNames,omitempty"`
	// Env holds the container's environment variables.
	Env map[string]string `json:"-"`
}

// An Adapter is one RDMA device of a grant.
type Adapter struct {
	// Key identifies the device, whatever its name is. It is empty if the grant was stored without keys.
	Key  string `json:"key"`
	Name string `json:"name"`
	// Ports are the numbers of the ports that the pool selects. kubelet's checkpoint does not have them.
	Ports []int `json:"ports,omitempty"`
}

// Is reports whether a device of today's host is this adapter.
func (a Adapter) Is(d rdma.Device) bool {
	if a.Key == "" {
		return a.Name == d.Name
	}
	// The key of a software device changes when its interface is renamed, so its own name counts too.
	isSameSoftwareDevice := d.Kind == rdma.Software && a.Name == d.Name
	return a.Key == d.Key || isSameSoftwareDevice
}

// HasKeys reports whether the record tells its adapters by key. If not, it cannot show that an adapter was replaced.
func (r Record) HasKeys() bool { return len(r.Adapters) > 0 && r.Adapters[0].Key != "" }

// Has reports whether a device of today's host is one of the record's adapters.
func (r Record) Has(d rdma.Device) bool {
	return slices.ContainsFunc(r.Adapters, func(a Adapter) bool { return a.Is(d) })
}

// CDINames returns the names of the devices and of the hook.
func (r Record) CDINames() []string { return slices.Concat(r.DeviceNames, r.HookNames) }

func byName(a, b Adapter) int { return rdma.CompareNames(a.Name, b.Name) }

// hash returns the first bytes of a text's SHA-256, in hex. It keeps users' text out of names.
func hash(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:bytes])
}
