package pool

import (
	"errors"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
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
	return p.GrantOf(members), nil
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
