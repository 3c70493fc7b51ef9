package config

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// Unlimited is memlock: "unlimited".
const Unlimited = math.MaxUint64

const (
	// HookPrefix starts the variable which tells that a grant has the hook. Its value is the pool's Memlock.
	HookPrefix = "RDMA_HOOK_"
	// HookApplied is set by the hook's CDI spec, and so only if the runtime has read that.
	HookApplied = "RDMA_CDI_HOOK"
)

// UsesHook reports whether the runtime must call the hook for the pool's containers.
func (p Pool) UsesHook() bool { return p.Memlock > 0 || len(p.Networks) > 0 }

// size needs a unit, since a bare number is bytes to Kubernetes, and KiB to ulimit.
var size = regexp.MustCompile(`^(\d{1,12}(?:\.\d+)?) *([kmgt])(i?)b?$`)

func (r *report) memlock(f field) uint64 {
	text := strings.ToLower(f.scalar())
	if f.absent() {
		return 0
	} else if text == "unlimited" || text == "infinity" {
		return Unlimited
	}
	if match := size.FindStringSubmatch(text); match != nil {
		n, _ := strconv.ParseFloat(match[1], 64)
		base := map[string]float64{"": 1000, "i": 1024}[match[3]]
		if n *= math.Pow(base, float64(strings.Index("kmgt", match[2])+1)); n >= 1 && n < math.MaxInt64 {
			return uint64(n)
		}
	}
	r.wrong(f, `write a size with its unit, such as "64Gi", or "unlimited"`)
	return 0
}

func (r *report) networks(f field) (networks []rdma.Network) {
	const most = 64
	if len(f.items()) > most {
		r.fault(f.StartOffset, fmt.Sprintf("more than the limit of %d networks: remove some", most))
		return nil
	}
	for _, item := range f.items() {
		before := r.faults
		fields := r.object(item, networkSection)
		if r.faults > before {
			continue
		}
		n := rdma.Network{Host: r.subnet(item, fields, "hostSubnet"), Pod: r.subnet(item, fields, "podSubnet")}
		switch {
		case r.faults > before:
		case n.Host.Bits() > 30:
			r.wrong(fields["hostSubnet"], "that is one link of a routed fabric, and networks needs the nodes of a rail in one subnet: use Multus")
		case n.Host.Overlaps(n.Pod):
			r.wrong(fields["podSubnet"], "it overlaps hostSubnet: give pods a subnet of their own")
		case !slices.Contains(networks, n):
			networks = append(networks, n)
		}
	}
	return networks
}

func (r *report) subnet(item field, fields map[string]field, key string) netip.Prefix {
	f := fields[key]
	subnet, err := netip.ParsePrefix(f.scalar())
	switch {
	case f.absent():
		r.fault(item.StartOffset, "an entry of networks has no "+key+`: write {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"}`)
	case err != nil || !subnet.Addr().Is4() || subnet.Bits() < 8 || !subnet.Addr().IsGlobalUnicast():
		r.wrong(f, "write an IPv4 subnet of /8 or smaller, such as 192.168.20.0/24")
	case subnet != subnet.Masked():
		r.wrong(f, "that is an address: write its subnet, such as "+subnet.Masked().String())
	}
	return subnet
}

// compareNetworks makes sure that no two pods can get one address, and that each slot has one.
func (r *report) compareNetworks(p Pool, c *Config, at int) {
	for _, n := range p.Networks {
		holders := map[string]int{} // of a resource's entries, only one applies on a node
		for _, other := range append(slices.Clip(c.Pools), p) {
			if i := slices.IndexFunc(other.Networks, n.Clashes); i >= 0 {
				r.fault(at, fmt.Sprintf("the network %s with the podSubnet %s overlaps %s with %s, of %s: give each hostSubnet one podSubnet of its own",
					n.Host, n.Pod, other.Networks[i].Host, other.Networks[i].Pod, other.Resource()))
				return
			} else if slices.Contains(other.Networks, n) {
				holders[other.Resource()] = max(holders[other.Resource()], other.Slots*len(other.APIs))
			}
		}
		needed := 0
		for _, slots := range holders {
			needed += slots
		}
		if n.BlockSize() < max(needed, 1) {
			r.fault(at, fmt.Sprintf("the podSubnet %s has %d addresses for each adapter of %s, and its pools have %d slots: take a larger podSubnet, or lower rdmaHcaMax",
				n.Pod, n.BlockSize(), n.Host, needed))
		}
	}
}

// Renumbered returns the networks for which the next config has other subnets.
func (c *Config) Renumbered(next *Config) (networks []rdma.Network) {
	for _, p := range c.Pools {
		for _, n := range p.Networks {
			if slices.ContainsFunc(next.Pools, func(other Pool) bool { return slices.ContainsFunc(other.Networks, n.Clashes) }) {
				networks = append(networks, n)
			}
		}
	}
	return networks
}
