package grant

import "strings"

// The kinds of the plugin's CDI names. kubelet stores those names, so their forms must never change.
const (
	// DeviceKind gives device files. POOL names all adapters of a pool, and POOL:KEY names one.
	DeviceKind = "k8s-rdma-shared-dp/rdma"
	// HookKind calls the hook. See [Hook].
	HookKind = "k8s-rdma-shared-dp/hook"
	// ProgramKind mounts the plugin's program at [ProgramPath]. See [Hook].
	ProgramKind = "k8s-rdma-shared-dp/program"
	// ClaimKind gives the variables of a claim. See [ClaimSpec].
	ClaimKind = "k8s-rdma-shared-dp/claim"
)

// ProgramPath is where a container with the hook finds the plugin's program. It is not
// below /usr, since a pod's own read-only volume there would keep the container from starting.
const ProgramPath = "/run/rdma/k8s-rdma-shared-dp"

// A Device is what a CDI name of [DeviceKind] stands for.
type Device struct {
	Resource string
	// Key is that of one adapter, or empty for the whole pool.
	Key string
}

// Name returns the qualified CDI name.
func (d Device) Name() string {
	name := DeviceKind + "=" + encodeResource(d.Resource)
	if d.Key == "" {
		return name
	}
	return name + ":" + d.Key
}

// ParseDevice is the inverse of [Device.Name]. It reports false for a name of another kind.
func ParseDevice(name string) (Device, bool) {
	rest, ok := strings.CutPrefix(name, DeviceKind+"=")
	if !ok {
		return Device{}, false
	}
	pool, key, _ := strings.Cut(rest, ":")
	return Device{Resource: decodeResource(pool), Key: key}, true
}

// encodeResource turns rdma/ib into rdma_ib, since a CDI name cannot have a slash.
func encodeResource(resource string) string { return strings.Replace(resource, "/", "_", 1) }

// decodeResource replaces the first underscore. A resource's prefix is a DNS name, and so has none of its own.
func decodeResource(pool string) string { return strings.Replace(pool, "_", "/", 1) }
