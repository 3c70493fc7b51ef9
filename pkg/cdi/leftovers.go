package cdi

// A leftover is a spec of this plugin that no running instance looks after. Its pool may have left the
// config, or may wait for the node's labels, or may belong to another installation that is not running.

import (
	"errors"
	"regexp"
	"slices"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// poolOrHookFile matches the results of poolFile, hookFile and programFile.
var poolOrHookFile = regexp.MustCompile(`^` + filePrefix + `(hook-|program-)?[0-9a-f]{16}\.json$`)

// unattendedFiles returns the plugin's specs that no instance has locked, apart from those of claims.
func (f *Folder) unattendedFiles() []string {
	return slices.DeleteFunc(filesIn(f.dir), func(file string) bool {
		isOurs := file == originalFile || poolOrHookFile.MatchString(file)
		return !isOurs || f.files[file] != nil || hostfs.Locked(f.path(file))
	})
}

// readLeftovers returns, by file name, the unattended specs that are not this instance's own.
func (f *Folder) readLeftovers(own map[string]bool) map[string]specs.Spec {
	leftovers := map[string]specs.Spec{}
	for _, file := range f.unattendedFiles() {
		if !own[file] {
			leftovers[file] = readSpec(f.path(file))
		}
	}
	return leftovers
}

// namesNotGiven returns the names that new pods do not get: those of the leftovers, and older names in the hook's specs.
func namesNotGiven(snapshot *pool.Snapshot, leftovers map[string]specs.Spec, hookNames map[string][]string) []string {
	var names []string
	for _, spec := range leftovers {
		names = append(names, namesIn(spec)...)
	}
	for resource, known := range hookNames {
		given := snapshot.Pool(resource).HookNames()
		isGiven := func(name string) bool { return slices.Contains(given, name) }
		names = append(names, slices.DeleteFunc(slices.Clone(known), isGiven)...)
	}
	return names
}

// unheld returns those of the names of which it is certain that no pod holds them.
func (c Contents) unheld(names []string) []string {
	if !c.HeldIsComplete || !c.Alone {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return c.Held[name] })
}

// removeLeftovers removes each leftover whose names have all been unused for a while.
//
// It also removes each unattended spec that has become wrong, although pods hold it. Their containers then fail to start,
// which is better than a start with another adapter. That includes a spec that this instance has just failed to write.
func (f *Folder) removeLeftovers(c Contents, leftovers map[string]specs.Spec) error {
	isInUse := func(name string) bool { return !f.unused.isExpired(name, c.Now) }
	var failures []error
	for _, file := range f.unattendedFiles() {
		spec, isLeftover := leftovers[file]
		if !isLeftover {
			spec = readSpec(f.path(file))
		}
		isUnused := isLeftover && len(spec.Devices) > 0 && !slices.ContainsFunc(namesIn(spec), isInUse)
		if isUnused || hasWrongDeviceFile(spec, c.Snapshot.Host) {
			failures = append(failures, removeFile(f.path(file)))
		}
	}
	return errors.Join(failures...)
}

// hasWrongDeviceFile reports whether a CDI name for one adapter lists a device file that now belongs to another adapter.
// That happens when a driver is reloaded. Each spec with device files has such names, so the others need no check.
func hasWrongDeviceFile(spec specs.Spec, host rdma.Host) bool {
	owners := map[string]rdma.Device{}
	for _, d := range host.Devices {
		for _, file := range d.Files {
			if file.Kind != rdma.RDMACM { // all adapters share that one
				owners[file.Path] = d
			}
		}
	}
	for _, entry := range spec.Devices {
		for _, node := range entry.ContainerEdits.DeviceNodes {
			if node == nil {
				continue
			}
			owner, isOwned := owners[node.Path]
			if isOwned && namesAnotherAdapter(spec.Kind, entry.Name, owner) {
				return true
			}
		}
	}
	return false
}

// namesAnotherAdapter reports whether a CDI name stands for one adapter, which is not this device.
func namesAnotherAdapter(kind, name string, d rdma.Device) bool {
	if kind == originalKind {
		return name != d.PCI.Address
	}
	named, _ := grant.ParseDevice(kind + "=" + name) // a name of another kind has no key
	return named.Key != "" && named.Key != d.Key
}
