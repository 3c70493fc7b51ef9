package pool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Expand replaces the placeholders in a variable's template with lists of these members.
func Expand(template string, members []Member) string {
	return grant.Expand(template, Adapters(members))
}

// templates returns the variables that a container gets, with their placeholders.
func (b builder) templates(members []Member) map[string]string {
	templates := b.entry.Variables()
	hasOtherPorts := func(m Member) bool { return len(m.Ports) < len(m.Device.Ports) }
	if slices.ContainsFunc(members, hasOtherPorts) {
		templates[config.PortsPrefix+b.entry.EnvSuffix()] = config.PortsPlaceholder
	}
	return templates
}

// longVariable tells why Linux would start no program with the variables of all members, or returns "".
// It works out their sizes without expanding them, since they could be very large.
func longVariable(templates map[string]string, members []Member) string {
	const limitOfOne, limitOfAll = 128 << 10, 1 << 20
	adapters := Adapters(members)
	growth := map[string]int{}
	for _, placeholder := range []string{config.DevicesPlaceholder, config.PortsPlaceholder} {
		growth[placeholder] = len(grant.Expand(placeholder, adapters)) - len(placeholder)
	}
	total := 0
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		size := len(name + "=" + templates[name])
		for placeholder, more := range growth {
			size += more * strings.Count(templates[name], placeholder)
		}
		total += size
		if size >= limitOfOne {
			return name + " would pass the limit of 128 KiB for a variable"
		}
		if total > limitOfAll {
			return "the variables would pass the limit of 1 MiB together"
		}
	}
	return ""
}

// shareLists gives one list of adapters to the pools that have the same preset and the same link layer.
//
// If two pools of a container set one variable, kubelet keeps one of the values at random. So each
// value lists the adapters of both pools. That is safe, since a library skips those that it cannot open.
func shareLists(pools []*Pool) {
	type group struct {
		preset string
		layers linkLayers
	}
	groups := map[group][]*Pool{}
	for _, p := range pools {
		hasLists := len(p.Members) > 0 && p.problem.Cause != TooLong
		for _, preset := range p.Config.EnvPresets {
			_, isSetByEnv := p.Config.Env[config.Libraries[preset].List]
			if hasLists && !isSetByEnv {
				g := group{preset: preset, layers: linkLayersOf(p.Members)}
				groups[g] = append(groups[g], p)
			}
		}
	}
	for g, sharing := range groups {
		shared, ok := sharedList(g.preset, sharing)
		if !ok {
			continue
		}
		for _, p := range sharing {
			p.sharedLists[config.Libraries[g.preset].List] = shared
			p.sharedLists[config.CopyPrefix(g.preset)+p.Config.EnvSuffix()] = shared
		}
	}
}

// sharedList returns the adapters of several pools. It reports false if a library would misread that list:
// if the list would give a pod another port of an adapter that it can open, or is longer than NCCL reads.
func sharedList(preset string, pools []*Pool) (shared []grant.Adapter, ok bool) {
	if len(pools) < 2 {
		return nil, false
	}
	for _, p := range pools {
		shared = grant.Union(shared, Adapters(p.Members))
	}
	portCounts, entries := map[string]int{}, 0
	for _, a := range shared {
		portCounts[a.Key] = len(a.Ports)
		entries += len(a.Ports)
	}
	if preset == "nccl" && entries > config.NCCLEntries {
		return nil, false
	}
	hasFewerPorts := func(m Member) bool { return len(m.Ports) < portCounts[m.Device.Key] }
	for _, p := range pools {
		if slices.ContainsFunc(p.Members, hasFewerPorts) {
			return nil, false
		}
	}
	return shared, true
}

// listWarnings describes the ways in which the lists for a container with all members would break a job.
func (p *Pool) listWarnings() []string {
	var warnings []string
	for _, preset := range config.Presets() {
		if template, isSet := p.templates[config.Libraries[preset].List]; isSet {
			warnings = append(warnings, ListWarnings(preset, template, p.Members)...)
		}
	}
	return warnings
}

// ListWarnings describes the ways in which a library's list of these members would break a job.
func ListWarnings(preset, template string, members []Member) []string {
	var warnings []string
	variable := config.Libraries[preset].List
	// NCCL splits the value at its commas, and a template from the config can add entries of its own.
	entries := strings.Count(Expand(template, members), ",") + 1
	if preset == "nccl" && entries > config.NCCLEntries {
		warnings = append(warnings, fmt.Sprintf("%s has %d entries, and NCCL ignores all after the first %d: "+
			"select fewer devices or ports, or set the variable to =%s with env", variable, entries, config.NCCLEntries, config.DevicesPlaceholder))
	}
	if layers := linkLayersOf(members); layers.infiniBand && layers.ethernet {
		warnings = append(warnings, variable+" mixes InfiniBand and Ethernet ports, which breaks a job: add linkTypes to the pool's selectors")
	}
	return warnings
}

// linkLayers tells which kinds of port some members have.
type linkLayers struct{ infiniBand, ethernet bool }

func linkLayersOf(members []Member) linkLayers {
	var layers linkLayers
	for _, m := range members {
		for _, port := range m.Ports {
			switch port.LinkLayer {
			case rdma.InfiniBand:
				layers.infiniBand = true
			case rdma.Ethernet:
				layers.ethernet = true
			}
		}
	}
	return layers
}
