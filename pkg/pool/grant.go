package pool

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// GrantOf returns what a container gets with these members of the pool.
func (p *Pool) GrantOf(members []Member) grant.Record {
	adapters := Adapters(members)
	return grant.Record{
		Resource:    p.Config.Resource(),
		Boot:        p.bootID,
		Adapters:    adapters,
		Files:       filesOf(members),
		DeviceNames: p.deviceNames(members),
		HookNames:   p.hookNames(members),
		Env:         grant.ExpandAll(p.templates, adapters),
	}
}

// ShareOf returns what a claim gets with these members of the pool.
func (p *Pool) ShareOf(members []Member) grant.Share {
	return grant.Share{Record: p.GrantOf(members), Templates: p.templates}
}

// deviceNames leaves out a name that would give no file. No spec defines such a name, so a runtime would refuse it.
func (p *Pool) deviceNames(members []Member) []string {
	resource := p.Config.Resource()
	var names []string
	for _, m := range members {
		if len(m.Files) == 0 {
			continue
		}
		if !p.Config.PerDevice {
			return []string{grant.Device{Resource: resource}.Name()}
		}
		names = append(names, grant.Device{Resource: resource, Key: m.Device.Key}.Name())
	}
	return names
}

// HookNames returns each CDI name of the hook that the pool may give out.
func (p *Pool) HookNames() []string { return p.hookNames(p.Members) }

func (p *Pool) hookNames(members []Member) []string {
	var names []string
	for _, hook := range hooksOf(p.Config, members) {
		names = append(names, hook.Name())
	}
	return names
}

// hooksOf returns what a container gets from the hook with these members of a pool.
func hooksOf(entry config.Pool, members []Member) []grant.Hook {
	if !entry.UsesHook() || len(members) == 0 {
		return nil
	}
	var hooks []grant.Hook
	if entry.Memlock > 0 {
		hooks = append(hooks, grant.Hook{Resource: entry.Resource(), Memlock: entry.Memlock})
	}
	for _, m := range members {
		for _, parent := range m.Parents {
			hooks = append(hooks, interfaceHook(entry, m.Device, parent))
		}
	}
	return append(hooks, grant.Hook{Resource: entry.Resource(), IsProgram: true})
}

func interfaceHook(entry config.Pool, d rdma.Device, parent rdma.Parent) grant.Hook {
	return grant.Hook{Resource: entry.Resource(), Network: parent.Network, Port: parent.Port, Key: d.Key}
}

// A Definition tells what one CDI name of a pool gives today.
type Definition struct {
	Name    string
	Members []Member
	// Files is never empty, since a name without a file would make a whole CDI spec invalid.
	Files []string
}

// Definitions returns the pool's CDI names for device files. It has the names of both
// allocation modes, so that containers can still restart after the mode has changed.
func (p *Pool) Definitions() []Definition {
	if p.definitions == nil {
		return nil // the pool is retired
	}
	return p.definitions()
}

func (p *Pool) define() []Definition {
	var definitions []Definition
	add := func(key string, members []Member) {
		if files := filesOf(members); len(files) > 0 {
			name := grant.Device{Resource: p.Config.Resource(), Key: key}.Name()
			definitions = append(definitions, Definition{Name: name, Members: members, Files: files})
		}
	}
	whole := slices.Concat(p.Members, p.withheld.parentless)
	if p.memory.Uplink.InCDIName {
		whole = append(whole, p.withheld.uplinks...)
	}
	slices.SortFunc(whole, byName)
	add("", whole)
	for _, m := range slices.Concat(p.Members, p.withheld.parentless, p.withheld.uplinks, p.withheld.awaitingRoute) {
		add(m.Device.Key, []Member{m})
	}
	return definitions
}

// MembersBehind returns the devices that one of the pool's CDI names gives today. It has none for any other name.
func (p *Pool) MembersBehind(cdiName string) []Member {
	for _, d := range p.Definitions() {
		if d.Name == cdiName {
			return d.Members
		}
	}
	return nil
}
