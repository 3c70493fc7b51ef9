package check

// This file gives "kubectl rdma test" the ports and the GIDs that a job would get from exec.

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// PortsToTest returns the ports that the pod has from some pools. unusable is set if RDMA cannot work in the pod at all.
func PortsToTest(pod Pod, pools []string) (ports []fabrictest.Port, unusable string, err error) {
	granted := grantsIn(pod.Env)
	// Mellanox's plugin sets no variable. Its pools get each port that opens, and that no other pool has.
	silentPools := only(pools, func(pool string) bool { return granted.checkPools([]string{pool}) != nil })
	if len(silentPools) > 0 {
		pod.Env = maps.Clone(pod.Env)
		maps.DeleteFunc(pod.Env, func(name, _ string) bool { return strings.HasPrefix(name, config.GrantPrefix) })
	}
	e, findings, err := discover(pod, Demands{})
	if err != nil {
		return nil, "", err
	}
	for _, f := range slices.Concat(findings, e.checkHook(), pod.checkLockedMemory()) {
		if f.Level == Failure {
			return nil, f.Text, nil
		}
	}

	for _, p := range e.ports {
		pool := strings.Join(silentPools, ",")
		hasPort := func(pool string) bool {
			return only(granted, func(g poolGrant) bool { return g.isOfPool(pool) }).havePort(p.device.Name, p.Number)
		}
		if i := slices.IndexFunc(pools, hasPort); i >= 0 {
			pool = pools[i]
		}
		ports = append(ports, e.portToTest(p, pool))
	}
	return ports, "", nil
}

func (e *examination) portToTest(p *port, pool string) fabrictest.Port {
	result := fabrictest.Port{
		Pool: pool, Device: p.device.Name, Number: p.Number, PCIAddress: p.device.PCI.Address, NUMANode: p.device.NUMANode,
		LinkLayer: p.LinkLayer, State: p.State, RateGbps: p.RateGbps, Unusable: e.whyUnusable(p),
	}
	if p.hasGID() {
		result.GIDIndex, result.Subnet = p.bestGID().Index, e.subnetOf(p.bestGID())
	}
	return result
}

func (e *examination) whyUnusable(p *port) string {
	alike := only(e.ports, func(other *port) bool { return other.LinkLayer == p.LinkLayer })
	switch {
	case p.State != rdma.Active:
		return p.String()
	case p.LinkLayer == "" || inventory.IsIWARP(p.device, e.Root):
		return "the test works only on InfiniBand and RoCE"
	case !slices.Contains(usable(alike), p):
		return p.finding.Text
	}
	return ""
}

// subnetOf returns zero unless a GID is a global address of the pod.
func (pod Pod) subnetOf(g gid) netip.Prefix {
	if !g.own || g.Address.IsLinkLocalUnicast() {
		return netip.Prefix{}
	}
	for _, subnet := range pod.Interfaces[g.Netdev].Subnets {
		if subnet.Contains(g.Address) {
			return subnet
		}
	}
	return netip.Prefix{}
}
