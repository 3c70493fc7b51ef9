package check

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A grant is what the plugin has told the container about one pool.
type grant struct {
	// pool is as it stands in the variables, such as RDMA_IB.
	pool string
	// ports is empty for all those of the devices.
	devices, ports []string
	// lists holds, by preset, the list that the pool has set for each library that it is for.
	lists map[string]string
	// requested is 0, unless the container asked for more adapters than it got.
	requested int
}

func grantsIn(env map[string]string) []grant {
	var grants []grant
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pool, ok := strings.CutPrefix(name, config.GrantPrefix)
		if !ok || env[name] == "" {
			continue
		}
		g := grant{pool: pool, devices: entriesOf(env[name]), ports: entriesOf(env[config.PortsPrefix+pool]), lists: map[string]string{}}
		g.requested, _ = strconv.Atoi(env[config.RequestedPrefix+pool]) // it is usually not set
		for _, preset := range config.Presets() {
			if list := env[config.CopyPrefix(preset)+pool]; list != "" {
				g.lists[preset] = list
			}
		}
		grants = append(grants, g)
	}
	return grants
}

func entriesOf(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (g grant) has(device string, port int) bool {
	return slices.Contains(g.devices, device) && (len(g.ports) == 0 || slices.Contains(g.ports, device+":"+strconv.Itoa(port)))
}

// claimPrefix stands before the pool in the variables of one request of a claim.
var claimPrefix = regexp.MustCompile(`^CLAIM_[0-9A-F]{16}_\d+_`)

// is takes a pool's resource, or for the prefix rdma also its name alone.
func (g grant) is(name string) bool {
	if !strings.Contains(name, "/") {
		name = "rdma/" + name
	}
	return claimPrefix.ReplaceAllString(g.pool, "") == config.EnvSuffix(name)
}

// mayUse is true for every device of a process that knows of no grant, such as one that sshd has started.
func (e *examination) mayUse(device string) bool {
	return len(e.grants) == 0 || slices.ContainsFunc(e.grants, func(g grant) bool { return slices.Contains(g.devices, device) })
}

func (e *examination) checkPools() error {
	for _, name := range e.Pools {
		if !slices.ContainsFunc(e.grants, func(g grant) bool { return g.is(name) }) {
			return fmt.Errorf("--pool has %s, but no %s variable names that pool: request it, write its prefix, or leave --pool out", wording.Quote(name), config.GrantPrefix+"*")
		}
	}
	return nil
}

// portsOf returns the ports that any of the grants has.
func (e *examination) portsOf(grants ...grant) []*port {
	return only(e.ports, func(p *port) bool {
		return slices.ContainsFunc(grants, func(g grant) bool { return g.has(p.device.Name, p.Number) })
	})
}

// portsFor returns the ports that are meant for a library, whether they work or not. With no preset it is any library.
func (e *examination) portsFor(preset string) []*port {
	meant := only(e.grants, func(g grant) bool {
		if len(e.Pools) > 0 {
			return slices.ContainsFunc(e.Pools, g.is)
		}
		return g.lists[preset] != "" || preset == "" && len(g.lists) > 0
	})
	if len(meant) > 0 {
		return e.portsOf(meant...)
	}
	if infiniBand := only(e.ports, func(p *port) bool { return p.LinkLayer == rdma.InfiniBand }); len(usable(infiniBand)) > 0 {
		return infiniBand // no library can mix it with Ethernet
	}
	return e.ports
}

func only[T any](all []T, wanted func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !wanted(one) })
}
