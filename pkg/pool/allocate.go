package pool

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Allocate returns what some slots give. An inactive port is no reason to refuse:
// kubelet chose while the slot was Healthy, and an error fails the pod permanently.
func (p *Pool) Allocate(ids []string) (Grant, error) {
	members, err := p.membersOf(ids)
	if err != nil {
		return Grant{}, fmt.Errorf("%s: %w", p.Config.Resource(), err)
	}
	if !p.Config.PerDevice {
		return p.wholeGrant(), nil
	}
	requested := len(ids)
	members = p.topUp(members, requested)
	g := p.slotGrant(members)
	g.Receipt = p.receipt(members)
	if len(members) < requested && requested <= p.adaptersHad() {
		g.Env[config.RequestedPrefix+p.Config.EnvSuffix()] = strconv.Itoa(requested)
	}
	return g, nil
}

// adaptersHad counts the members, and the adapters that the pool has lost, also before a reboot.
func (p *Pool) adaptersHad() int { return len(p.memory.Devices) + p.memory.Awaited }

// GivesTooFew reports whether a container may now get fewer adapters than it asks for, because the pool has lost some.
func (p *Pool) GivesTooFew() bool { return p.Config.PerDevice && len(p.Members) < p.adaptersHad() }

// topUp adds members until there are as many as were requested, or the pool has no more. kubelet sees only a count
// of slots, so it can give several slots of one adapter. Working adapters come first, and of those the closest.
func (p *Pool) topUp(members []Member, requested int) []Member {
	if len(members) >= requested {
		return members
	}
	var chosen, working, others []*candidate
	for i, m := range p.Members {
		c := &candidate{member: &p.Members[i]}
		switch _, isChosen := slices.BinarySearchFunc(members, m, byName); {
		case isChosen:
			chosen = append(chosen, c)
		case m.Problem.Cause == "":
			working = append(working, c)
		default:
			others = append(others, c)
		}
	}
	for _, open := range [][]*candidate{working, others} {
		if wanted := requested - len(chosen); wanted < len(open) {
			open = closest(open, chosen, wanted)
		}
		chosen = append(chosen, open...)
	}
	all := make([]Member, len(chosen))
	for i, c := range chosen {
		all[i] = *c.member
	}
	slices.SortFunc(all, byName)
	return all
}

// slotGrant is the grant of some members, with the lists that the pool shares with others.
func (p *Pool) slotGrant(members []Member) Grant {
	g := p.GrantOf(members)
	for name, peers := range p.peers {
		g.variables[name] = variable{g.variables[name].template, peers}
		g.Env[name] = Expand(g.variables[name].template, peers)
	}
	return g
}

// shareLists gives one list to the pools of one link layer that have the same preset. Of two values of a
// variable kubelet keeps one at random, and a library skips the adapters that it cannot open.
func shareLists(pools []*Pool) {
	type group struct {
		preset               string
		infiniBand, ethernet bool
	}
	groups := map[group][]*Pool{}
	for _, p := range pools {
		layers := linkLayers(p.Members)
		for _, preset := range p.Config.EnvPresets {
			g := group{preset, layers[rdma.InfiniBand], layers[rdma.Ethernet]}
			if _, overridden := p.Config.Env[config.Libraries[preset].List]; !overridden && len(p.Members) > 0 && p.problem.Cause != TooLong {
				groups[g] = append(groups[g], p)
			}
		}
	}
	for g, sharing := range groups {
		if len(sharing) < 2 {
			continue
		}
		var all []Member
		for _, p := range sharing {
			all = union(all, p.Members)
		}
		if !canShare(g.preset, sharing, all) {
			continue
		}
		for _, p := range sharing {
			p.peers[config.Libraries[g.preset].List] = all
			p.peers[config.CopyPrefix(g.preset)+p.Config.EnvSuffix()] = all
		}
	}
}

func (p *Pool) membersOf(ids []string) ([]Member, error) {
	switch problem := p.Problem(config.DevicePlugin); {
	case problem.Cause.Meaning().NoGrant:
		return nil, errors.New(problem.Message)
	case len(p.Members) == 0:
		return nil, fmt.Errorf("the pool's devices are gone: %s", problem.Message)
	case len(ids) == 0:
		return nil, errors.New("the request names no slot")
	}
	var members []Member
	chosen := map[string]bool{}
	for _, id := range ids {
		prefix, n, ok := slot.Split(id)
		if !ok || !slices.ContainsFunc(p.Slots, func(r slot.Range) bool { return r.Prefix == prefix && r.First <= n && n < r.End }) {
			return nil, fmt.Errorf("unknown slot %s", wording.Quote(id))
		}
		switch m := p.bySlotPrefix[prefix]; {
		case chosen[prefix]:
		case m != nil:
			members = append(members, *m)
			chosen[prefix] = true
		case p.Config.PerDevice != (prefix != ""):
			return nil, fmt.Errorf("slot %q was withdrawn when allocationMode changed", id)
		case p.Config.PerDevice:
			return nil, fmt.Errorf("the device of slot %q is gone from the pool", id)
		}
	}
	slices.SortFunc(members, byName)
	return members, nil
}

// canShare is false if the list would give a pod another port of an adapter that it can open, or be longer than NCCL reads.
func canShare(preset string, pools []*Pool, all []Member) bool {
	ports, entries := map[string]int{}, 0
	for _, m := range all {
		ports[m.Device.Key] = len(m.Ports)
		entries += len(m.Ports)
	}
	hasFewerPorts := func(m Member) bool { return len(m.Ports) < ports[m.Device.Key] }
	return (preset != "nccl" || entries <= config.NCCLEntries) && !slices.ContainsFunc(pools, func(p *Pool) bool { return slices.ContainsFunc(p.Members, hasFewerPorts) })
}
