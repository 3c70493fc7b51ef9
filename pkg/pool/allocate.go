package pool

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Allocate returns what some slots give. An inactive port is no reason to refuse:
// kubelet chose the slot while it was Healthy, and an error fails the pod for good.
func (p *Pool) Allocate(ids []string) (grant.Record, error) {
	members, err := p.membersOf(ids)
	if err != nil {
		return grant.Record{}, fmt.Errorf("%s: %w", p.Config.Resource(), err)
	}
	if !p.Config.PerDevice {
		return p.wholeGrant(), nil
	}
	requested := len(ids)
	members = p.topUp(members, requested)
	record := p.slotGrant(members)
	if len(members) < requested && requested <= p.adaptersHad() {
		record.Missing = requested - len(members)
		record.Env[config.RequestedPrefix+p.Config.EnvSuffix()] = strconv.Itoa(requested)
	}
	return record, nil
}

// adaptersHad counts the members, and the adapters that the pool has lost, also before a reboot.
func (p *Pool) adaptersHad() int {
	count := len(p.memory.Devices) + p.memory.Awaited
	for _, v := range p.Verdicts {
		isWithheldSinceReboot := v.Problem.IsLoss() && slices.Contains(p.memory.Others, v.Problem.Subject)
		if isWithheldSinceReboot {
			count++
		}
	}
	return count
}

// GivesTooFew reports whether a container may now get fewer adapters than it asks for, because the pool has lost some.
func (p *Pool) GivesTooFew() bool { return p.Config.PerDevice && len(p.Members) < p.adaptersHad() }

// slotGrant is the grant of some members, with the lists that the pool shares with other pools.
func (p *Pool) slotGrant(members []Member) grant.Record {
	record := p.GrantOf(members)
	for name, adapters := range p.sharedLists {
		record.Env[name] = grant.Expand(p.templates[name], adapters)
	}
	return record
}

// membersOf checks a request. For a perDevice pool, it returns the members to which the slots belong.
func (p *Pool) membersOf(ids []string) ([]Member, error) {
	problem := p.Problem(config.DevicePlugin)
	switch {
	case problem.Cause.Meaning().NoGrant:
		return nil, errors.New(problem.Message())
	case len(p.Members) == 0:
		return nil, fmt.Errorf("the pool's devices are gone: %s", problem.Message())
	case len(ids) == 0:
		return nil, errors.New("the request names no slot")
	}

	chosen := map[string]Member{}
	for _, id := range ids {
		prefix, isListed := p.prefixOf(id)
		isSlotOfOneDevice := prefix != ""
		member := p.bySlotPrefix[prefix]
		switch {
		case !isListed:
			return nil, fmt.Errorf("unknown slot %s", wording.Quote(id))
		case isSlotOfOneDevice != p.Config.PerDevice:
			return nil, fmt.Errorf("slot %q was withdrawn when allocationMode changed", id)
		case isSlotOfOneDevice && member == nil:
			return nil, fmt.Errorf("the device of slot %q is gone from the pool", id)
		case isSlotOfOneDevice:
			chosen[prefix] = *member
		}
	}
	return slices.SortedFunc(maps.Values(chosen), byName), nil
}

// prefixOf returns the start of a slot's ID, and reports whether the pool lists that slot.
func (p *Pool) prefixOf(id string) (prefix string, isListed bool) {
	prefix, n, ok := slot.Split(id)
	hasSlot := func(r slot.Range) bool { return r.Prefix == prefix && r.First <= n && n < r.End }
	return prefix, ok && slices.ContainsFunc(p.Slots, hasSlot)
}

// topUp adds members until there are as many as were requested, or the pool has no more. kubelet sees only a count
// of slots, so it can give several slots of one adapter. Working adapters come first, and of those the closest.
func (p *Pool) topUp(members []Member, requested int) []Member {
	if len(members) >= requested {
		return members
	}
	var chosen, working, others []*candidate
	for i, m := range p.Members {
		c := &candidate{member: &p.Members[i]}
		_, isChosen := slices.BinarySearchFunc(members, m, byName)
		switch {
		case isChosen:
			chosen = append(chosen, c)
		case !m.Problem.Exists():
			working = append(working, c)
		default:
			others = append(others, c)
		}
	}
	chosen = append(chosen, closest(working, chosen, requested-len(chosen))...)
	chosen = append(chosen, closest(others, chosen, requested-len(chosen))...)

	all := make([]Member, len(chosen))
	for i, c := range chosen {
		all[i] = *c.member
	}
	slices.SortFunc(all, byName)
	return all
}
