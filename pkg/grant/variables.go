package grant

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// Expand replaces the placeholders in a variable's template with lists of these adapters.
func Expand(template string, adapters []Adapter) string {
	var devices, ports []string
	for _, a := range adapters {
		devices = append(devices, a.Name)
		for _, port := range a.Ports {
			ports = append(ports, a.Name+":"+strconv.Itoa(port))
		}
	}
	return strings.NewReplacer(
		config.DevicesPlaceholder, strings.Join(devices, ","),
		config.PortsPlaceholder, strings.Join(ports, ","),
	).Replace(template)
}

// ExpandAll returns the variables for some templates. Both maps are keyed by the variable's name.
func ExpandAll(templates map[string]string, adapters []Adapter) map[string]string {
	env := make(map[string]string, len(templates))
	for name, template := range templates {
		env[name] = Expand(template, adapters)
	}
	return env
}

// Union returns the adapters of both lists, in order of their names. An adapter that is in both gets the ports of both.
func Union(a, b []Adapter) []Adapter {
	all := slices.Clone(a)
	for _, adapter := range b {
		i, found := slices.BinarySearchFunc(all, adapter, byName)
		if !found {
			all = slices.Insert(all, i, adapter)
			continue
		}
		ports := slices.Concat(all[i].Ports, adapter.Ports)
		slices.Sort(ports)
		all[i].Ports = slices.Compact(ports)
	}
	return all
}

// A Description is what the plugin's own variables tell a container about one grant. A process in
// the container cannot see the record, so it has only this. The names may be out of date.
type Description struct {
	// Pool is the end of those variables' names, such as RDMA_IB.
	Pool string
	// Devices holds names such as mlx5_0.
	Devices []string
	// Ports holds entries such as mlx5_0:1. It is empty if the grant has all ports of its devices.
	Ports []string
	// Lists holds, by preset, the list that the pool has set for a library.
	Lists map[string]string
	// Requested counts the adapters that the container asked for. It is 0 unless the container got fewer.
	Requested int
}

// Describe returns each grant that a container's variables tell of, in order of the variables' names.
func Describe(env map[string]string) []Description {
	var descriptions []Description
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pool, isGrant := strings.CutPrefix(name, config.GrantPrefix)
		if isGrant && env[name] != "" {
			descriptions = append(descriptions, describe(env, pool))
		}
	}
	return descriptions
}

func describe(env map[string]string, pool string) Description {
	d := Description{
		Pool:    pool,
		Devices: splitList(env[config.GrantPrefix+pool]),
		Ports:   splitList(env[config.PortsPrefix+pool]),
		Lists:   map[string]string{},
	}
	d.Requested, _ = strconv.Atoi(env[config.RequestedPrefix+pool]) // it is usually not set
	for _, preset := range config.Presets() {
		if list := env[config.CopyPrefix(preset)+pool]; list != "" {
			d.Lists[preset] = list
		}
	}
	return d
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// requestTag matches what [ClaimID.requestTag] returns.
var requestTag = regexp.MustCompile(`^CLAIM_[0-9A-F]{16}_\d+_`)

// IsOf reports whether the grant is from the pool of a resource.
func (d Description) IsOf(resource string) bool {
	return requestTag.ReplaceAllString(d.Pool, "") == config.EnvSuffix(resource)
}

// AdaptersNamedIn returns the adapters that a pool's variable lists. They have no keys.
func AdaptersNamedIn(env map[string]string, resource string) []Adapter {
	var adapters []Adapter
	for _, name := range splitList(env[config.GrantPrefix+config.EnvSuffix(resource)]) {
		adapters = append(adapters, Adapter{Name: name})
	}
	return adapters
}
