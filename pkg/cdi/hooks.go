package cdi

// A pool with memlock or networks has two more specs. In the first, each name calls the hook for one task: a limit
// on locked memory, or an interface on one port. The second has one name, which mounts the plugin's program.

import (
	"encoding/json"
	"maps"
	"slices"

	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// hookSeconds is the runtime's timeout for the hook. The hook gives up by itself before that.
const hookSeconds = 30

// hookNamesInFolder returns, by resource, the names in the hook's specs of each pool.
func (f *Folder) hookNamesInFolder(snapshot *pool.Snapshot) map[string][]string {
	if !f.duties.Hooks {
		return nil
	}
	names := map[string][]string{}
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		tasks := readSpec(f.path(hookFile(resource)))
		mount := readSpec(f.path(programFile(resource)))
		names[resource] = slices.Concat(namesIn(tasks), namesIn(mount))
	}
	return names
}

// knownHookNames is hookNamesInFolder, but a spec that is damaged or deleted counts with the names that it had.
// The list of holders may lack some of those names.
func (f *Folder) knownHookNames(snapshot *pool.Snapshot) map[string][]string {
	names := f.hookNamesInFolder(snapshot)
	for resource, present := range names {
		all := slices.Concat(present, f.lastHookNames[resource])
		slices.Sort(all)
		names[resource] = slices.Compact(all)
	}
	return names
}

// planHooks returns the two specs of each pool. known is the result of knownHookNames.
//
// They have the names that the pool gives to new pods, and those that older pods hold.
// A name that is already in a file stays until no pod has held it for unusedTime.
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

		for _, next := range planHookSpecs(p.Config, slices.Concat(given, c.heldHooks(resource), notYetExpired), c) {
			if len(given) > 0 {
				next.neededBy = resource // if this file cannot be written, the pool offers nothing
			}
			plans = append(plans, next)
		}
	}
	return plans
}

// heldHooks returns the hook's names that pods hold from one resource.
func (c Contents) heldHooks(resource string) []string {
	return grant.HookNamesOf(resource, slices.Collect(maps.Keys(c.Held)))
}

// planHookSpecs returns the specs that define these names of one pool.
func planHookSpecs(entry config.Pool, names []string, c Contents) []plan {
	// With this variable, exec can tell that the runtime has not ignored CDI.
	isApplied := specs.ContainerEdits{Env: []string{config.HookApplied + "=1"}}
	tasks := plan{file: hookFile(entry.Resource()), spec: specs.Spec{Kind: grant.HookKind, ContainerEdits: isApplied}}
	mount := plan{file: programFile(entry.Resource()), spec: specs.Spec{Kind: grant.ProgramKind, ContainerEdits: isApplied}}

	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		hook, ok := grant.ParseHook(name)
		if !ok {
			continue
		}
		if hook.IsProgram {
			mount.addDevice(name, mountingProgram(c.Program.PathForPods), c.Program.Err)
			continue
		}
		task := hook.Task(c.Snapshot.Host, c.Snapshot.Fabric)
		if hook.IsInterface() {
			task.Interface.OpenTCP = entry.TCPOnRails
		}
		tasks.addDevice(name, callingHook(c.Program.Path, task), c.Program.Err)
	}
	return []plan{tasks, mount}
}

// addDevice defines a name that needs a copy of the program. programErr tells why no copy works.
// A spec without names is deleted, so it needs none.
func (p *plan) addDevice(name string, edits specs.ContainerEdits, programErr error) {
	p.spec.Devices = append(p.spec.Devices, newDevice(name, edits))
	p.err = programErr
}

// callingHook returns the edits that make the runtime call the program before it starts a container.
func callingHook(program string, task grant.Task) specs.ContainerEdits {
	argument, _ := json.Marshal(task) //nolint:errchkjson // It has only strings, numbers and subnets.
	return specs.ContainerEdits{Hooks: []*specs.Hook{{
		HookName: "createRuntime",
		Path:     program,
		Args:     []string{program, "hook", string(argument)},
		Timeout:  new(hookSeconds),
	}}}
}

// mountingProgram returns the edits that give a container the program, read-only.
func mountingProgram(program string) specs.ContainerEdits {
	return specs.ContainerEdits{Mounts: []*specs.Mount{{
		HostPath: program, ContainerPath: grant.ProgramPath, Options: []string{"bind", "ro", "nosuid", "nodev"},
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
