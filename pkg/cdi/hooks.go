package cdi

// Each CDI name of the hook stands for one task: a limit on locked memory, or an interface on one port.

import (
	"encoding/json"
	"maps"
	"slices"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// hookSeconds is the runtime's timeout for the hook. The hook gives up by itself before that.
const hookSeconds = 30

// hookNamesInFolder returns, by resource, the names in the hook's spec of each pool.
func (f *Folder) hookNamesInFolder(snapshot *pool.Snapshot) map[string][]string {
	if !f.duties.Hooks {
		return nil
	}
	names := map[string][]string{}
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		names[resource] = namesIn(readSpec(f.path(hookFile(resource))))
	}
	return names
}

// knownHookNames is hookNamesInFolder, but a spec that is damaged or deleted counts with the names that it had.
// The list of holders may lack some of those names.
func (f *Folder) knownHookNames(snapshot *pool.Snapshot) map[string][]string {
	names := f.hookNamesInFolder(snapshot)
	for resource := range names {
		if len(names[resource]) == 0 {
			names[resource] = f.lastHookNames[resource]
		}
	}
	return names
}

// planHooks returns one spec for each pool, which calls the hook. known is the result of knownHookNames.
//
// The spec has the names that the pool gives to new pods, and those that older pods hold.
// A name that is already in the file stays until no pod has held it for unusedTime.
func (f *Folder) planHooks(c Contents, known map[string][]string) []plan {
	if !f.duties.Hooks {
		return nil
	}
	var plans []plan
	for _, p := range c.Snapshot.Pools {
		resource := p.Config.Resource()
		isExpired := func(name string) bool { return f.unused.isExpired(name, c.Now) }
		notYetExpired := slices.DeleteFunc(slices.Clone(known[resource]), isExpired)
		given := p.HookNames()

		next := planHookSpec(hookFile(resource), slices.Concat(given, c.heldHooks(resource), notYetExpired), c)
		if len(given) > 0 {
			next.neededBy = resource // if this file cannot be written, the pool offers nothing
		}
		plans = append(plans, next)
	}
	return plans
}

// heldHooks returns the hook's names that pods hold from one resource.
func (c Contents) heldHooks(resource string) []string {
	return grant.HookNamesOf(resource, slices.Collect(maps.Keys(c.Held)))
}

// planHookSpec returns a spec that defines these names of the hook.
func planHookSpec(file string, names []string, c Contents) plan {
	p := plan{file: file}
	p.spec.Kind = grant.HookKind
	p.spec.ContainerEdits.Env = []string{config.HookApplied + "=1"}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if hook, ok := grant.ParseHook(name); ok {
			p.spec.Devices = append(p.spec.Devices, newDevice(name, callingHook(c.Program.Path, hook, c.Snapshot.Host)))
		}
	}
	// A spec with names needs a copy of the hook that works. A spec without names is deleted, so it needs none.
	if len(p.spec.Devices) > 0 {
		p.err = c.Program.Err
	}
	return p
}

// callingHook returns the edits that make the runtime call the program before it starts a container.
func callingHook(program string, hook grant.Hook, host rdma.Host) specs.ContainerEdits {
	task, _ := json.Marshal(hook.Task(host)) //nolint:errchkjson // It has only strings, numbers and subnets.
	return specs.ContainerEdits{Hooks: []*specs.Hook{{
		HookName: "createRuntime",
		Path:     program,
		Args:     []string{program, "hook", string(task)},
		Timeout:  new(hookSeconds),
	}}}
}

// undefinedHooks returns the hook's names that pods hold, and that the folder does not have.
// inFolder is the result of hookNamesInFolder.
func (c Contents) undefinedHooks(inFolder map[string][]string) []string {
	var undefined []string
	for resource, defined := range inFolder {
		for _, name := range c.heldHooks(resource) {
			if !slices.Contains(defined, name) {
				undefined = append(undefined, name)
			}
		}
	}
	slices.Sort(undefined)
	return undefined
}
