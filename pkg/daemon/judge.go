package daemon

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

// A Judge decides whether a config comes into force. The daemon, validate and explain all ask it.
// The zero Judge knows no node, and so goes by the config alone.
type Judge struct {
	Lacks Lacks
	// HostRoot, if set, is the host whose pods an edit must not renumber.
	HostRoot string
}

// Lacks tells what an instance cannot do, because of its flags or its binary.
type Lacks struct {
	HookDir bool `json:"hookDir,omitempty"`
	DRA     bool `json:"dra,omitempty"`
}

// After returns the status once the config file has this content.
func (j Judge) After(status config.Status, edit config.Version) config.Status {
	next, before := status.After(edit), status.Fallback().Config
	if len(next.Refusals) > 0 || before == nil || edit.Config == nil {
		return next
	}
	if reason := j.Lacks.refusal(before, edit.Config); reason != "" {
		return status.Refusing(reason)
	}
	if reason := subnetInUse(j.HostRoot, before, edit.Config); reason != "" {
		return status.Refusing(reason)
	}
	return next
}

// AfterRead returns the status after a read of the config file, which may have failed.
func (j Judge) AfterRead(status config.Status, file File) config.Status {
	switch {
	case file.Err != nil:
		return status.Refusing(file.Err.Error())
	case file.Name == config.Embedded && status.Fallback().Config != nil:
		// A folder that goes missing must not bring the default back.
		return status.Refusing(missingFile(file.Path, nil).Error())
	case status.Describes(file.Name, file.Data):
		return status
	}
	return j.After(status, config.ParseVersion(file.Name, file.Data))
}

// refusal tells why an edit must wait for an instance with other flags, or returns "". The edit of
// a ConfigMap reaches every pod within a minute, and new flags reach one node at a time.
func (l Lacks) refusal(before, after *config.Config) string {
	const fix = "A new pod with that setting brings the edit into force"
	for _, p := range after.Pools {
		resource := p.Resource()
		had := func(property func(config.Pool) bool) bool {
			return slices.ContainsFunc(before.Pools, func(old config.Pool) bool { return old.Resource() == resource && property(old) })
		}
		gainsHook := p.UsesHook() && !had(config.Pool.UsesHook)
		if l.HookDir && gainsHook {
			return fmt.Sprintf("%s has memlock or networks, which need --hook-dir: add the component hook, or set the chart's hook.enabled. %s", resource, fix)
		}
		movesToDRA := isOnlyForDRA(p) && had(allowsDevicePlugin) && !had(isOnlyForDRA)
		if l.DRA && movesToDRA {
			return fmt.Sprintf("%s is only for DRA, which this binary lacks: add the component dra, or set the chart's dra.enabled. %s", resource, fix)
		}
	}
	return ""
}

func allowsDevicePlugin(p config.Pool) bool { return p.Allows(config.DevicePlugin) }
func isOnlyForDRA(p config.Pool) bool       { return !allowsDevicePlugin(p) }

// subnetInUse tells why an edit must wait for pods to end, or returns "". Their GIDs show them, for either API.
func subnetInUse(root string, before, after *config.Config) string {
	renumbered := before.Renumbered(after)
	if root == "" || len(renumbered) == 0 {
		return ""
	}
	host, _ := inventory.Scan(root, nil) // a host that cannot be read shows no pod
	for _, n := range renumbered {
		for _, d := range host.Devices {
			for _, port := range d.Ports {
				for _, gid := range inventory.GIDs(d, root, port.Number) {
					if n.Pod.Contains(gid.Address) {
						return fmt.Sprintf("the edit changes the network %s, and pods still have addresses in its podSubnet %s: drain the node, or undo the edit", n.Host, n.Pod)
					}
				}
			}
		}
	}
	return ""
}
