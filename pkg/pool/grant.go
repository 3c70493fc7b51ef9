package pool

import (
	"errors"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/brief"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/jobenv"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/natural"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Grant is what one container gets from one pool. It may be shared, so do not change it.
type Grant struct {
	Members []Member
	// Files has each device file once.
	Files []string
	Env   map[string]string
}

// Grant returns what the slots give. An inactive port is no reason to refuse:
// kubelet chose while the slot was Healthy, and an error fails the pod permanently.
func (p *Pool) Grant(ids []string) (Grant, error) {
	members, err := p.membersOf(ids)
	if err != nil {
		return Grant{}, fmt.Errorf("%s: %w", p.Config.Resource(), err)
	}
	if !p.Config.PerDevice {
		return p.wholeGrant(), nil
	}
	return p.GrantOf(members), nil
}

// GrantOf returns what a container gets with these members.
func (p *Pool) GrantOf(members []Member) Grant {
	return Grant{Members: members, Files: Files(members), Env: jobenv.Expand(p.variables, adapters(members))}
}

func adapters(members []Member) []jobenv.Adapter {
	list := make([]jobenv.Adapter, len(members))
	for i, m := range members {
		list[i] = jobenv.Adapter{Name: m.Device.Name, Ports: m.Ports}
	}
	return list
}

// Files returns each device file of the members once, in natural order.
func Files(members []Member) []string {
	var files []string
	for _, m := range members {
		files = append(files, m.Files...)
	}
	slices.SortFunc(files, natural.Compare)
	return slices.Compact(files)
}

func (p *Pool) membersOf(ids []string) ([]Member, error) {
	if p.Cause == Retired || p.Cause == NoCDISpec {
		return nil, errors.New(p.Problem)
	}
	if len(p.Members) == 0 {
		return nil, fmt.Errorf("the pool's devices are gone: %s", p.Problem)
	}
	if len(ids) == 0 {
		return nil, errors.New("the request names no slot")
	}
	var members []Member
	chosen := map[string]bool{}
	for _, id := range ids {
		prefix, n, ok := slot.Split(id)
		if !ok || !slices.ContainsFunc(p.Slots, func(r slot.Range) bool { return r.Prefix == prefix && r.First <= n && n < r.End }) {
			return nil, fmt.Errorf("unknown slot %s", brief.Quote(id))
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
	slices.SortFunc(members, func(a, b Member) int { return natural.Compare(a.Device.Name, b.Device.Name) })
	return members, nil
}
