package daemon

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Judge decides whether a config comes into force. The daemon, validate and explain all ask it.
// The zero Judge knows no node, and so goes by the config alone.
type Judge struct {
	Unsupported Unsupported
	// Holders and Host, if set, show the pods whose addresses an edit must not break.
	// They are asked only about an edit that brings a new network.
	Holders *holders.Finder
	Host    func() rdma.Host
}

// Unsupported tells what an instance cannot do, because of its flags or its binary.
type Unsupported struct {
	// Hook tells that it has no --hook-dir.
	Hook bool `json:"hookDir,omitempty"`
	DRA  bool `json:"dra,omitempty"`
}

// After returns the status once the config file has this content.
func (j Judge) After(status config.Status, edit config.Version) config.Status {
	next := status.After(edit)
	before := status.Fallback().Config
	if len(next.Refusals) > 0 || before == nil || edit.Config == nil {
		return next
	}
	if reason := j.Unsupported.check(before, edit.Config); reason != "" {
		return status.Refusing(reason)
	}
	if reason := j.checkNetworks(before, edit.Config); reason != "" {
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

// check tells why an edit must wait for an instance with other flags, or returns "". The edit of
// a ConfigMap reaches every pod within a minute, and new flags reach one node at a time.
func (u Unsupported) check(before, after *config.Config) string {
	const fix = "The edit applies when a pod of the plugin with that setting starts on this node"
	for _, p := range after.Pools {
		resource := p.Resource()
		had := func(property func(config.Pool) bool) bool {
			return slices.ContainsFunc(before.Pools, func(old config.Pool) bool { return old.Resource() == resource && property(old) })
		}
		gainsHook := p.UsesHook() && !had(config.Pool.UsesHook)
		if u.Hook && gainsHook {
			return fmt.Sprintf("%s has memlock or networks, which need --hook-dir: "+
				"add the component hook, or set the chart's hook.enabled. %s", resource, fix)
		}
		movesToDRA := isOnlyForDRA(p) && had(allowsDevicePlugin) && !had(isOnlyForDRA)
		if u.DRA && movesToDRA {
			return fmt.Sprintf("%s is only for DRA, which this binary lacks: "+
				"add the component dra, or set the chart's dra.enabled. %s", resource, fix)
		}
	}
	return ""
}

func allowsDevicePlugin(p config.Pool) bool { return p.Allows(config.DevicePlugin) }
func isOnlyForDRA(p config.Pool) bool       { return !allowsDevicePlugin(p) }
