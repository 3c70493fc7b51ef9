package pool

// This file compares a grant that a pod holds with the host as it is today.

import (
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// AdaptersOf returns the adapters of a grant with the keys and the names that they have today.
// An adapter that is gone keeps its name. If another device has taken that name, its key stands in for the name.
func (s *Snapshot) AdaptersOf(r grant.Record) []grant.Adapter {
	var adapters []grant.Adapter
	for _, a := range r.Adapters {
		adapters = append(adapters, s.today(a, r))
	}
	return adapters
}

func (s *Snapshot) today(a grant.Adapter, r grant.Record) grant.Adapter {
	if i := slices.IndexFunc(s.Host.Devices, a.Is); i >= 0 {
		d := s.Host.Devices[i]
		return grant.Adapter{Key: d.Key, Name: d.Name, Ports: a.Ports}
	}
	if a.Key == "" {
		a.Key = s.keyOfLost(r.Resource, a.Name)
		return a
	}

	i := slices.IndexFunc(s.Host.Devices, grant.Adapter{Name: a.Name}.Is)
	isNameTaken := i >= 0
	if isNameTaken && s.hasNewAddress(s.Host.Devices[i], r) {
		a.Key = s.Host.Devices[i].Key
	} else if isNameTaken || a.Name == "" {
		a.Name = a.Key
	}
	return a
}

// hasNewAddress reports whether a device that has the name of a grant's adapter is
// taken to be that adapter. A reboot can give the adapters of a cloud VM new PCI addresses, and so new keys.
func (s *Snapshot) hasNewAddress(d rdma.Device, r grant.Record) bool {
	p := s.Pool(r.Resource)
	hasRebooted := r.Boot != "" && r.Boot != s.bootID
	if !hasRebooted || p == nil {
		return false
	}
	// If an adapter is still missing, the kernel may have given its name to the next adapter.
	return p.memory.Awaited == 0 && p.hasMember(d) && !r.Has(d)
}

// keyOfLost returns the key of the former member that had this name, or "" if none or several had it.
func (s *Snapshot) keyOfLost(resource, name string) string {
	var keys []string
	for key, device := range s.Memory.Pools[resource].Devices {
		if device.Name == name {
			keys = append(keys, key)
		}
	}
	if len(keys) != 1 {
		return ""
	}
	return keys[0]
}

// AdaptersOfSlots tells the adapters of a holder without a record, such as a pod that Mellanox's plugin has admitted.
// The ID of a perDevice slot names its adapter. Any other holder has the whole pool.
func (s *Snapshot) AdaptersOfSlots(resource string, ids []string) []grant.Adapter {
	prefixes := map[string]bool{}
	for _, id := range ids {
		if prefix, _, _ := slot.Split(id); prefix != "" {
			prefixes[prefix] = true
		}
	}
	if p := s.Pool(resource); p != nil && len(prefixes) == 0 {
		return Adapters(p.Members)
	}
	var adapters []grant.Adapter
	devices := s.Memory.Pools[resource].Devices
	for _, key := range slices.Sorted(maps.Keys(devices)) {
		if prefixes[slotPrefix(key)] {
			adapters = append(adapters, grant.Adapter{Key: key, Name: devices[key].Name})
		}
	}
	return adapters
}

// ClaimSpec returns the variables of a claim for today's host. They list the claim's adapters by today's names.
func (s *Snapshot) ClaimSpec(claim grant.Claim) grant.ClaimSpec {
	return claim.Spec(func(r grant.Record) []grant.Adapter {
		if members := s.membersToList(r); len(members) > 0 {
			return Adapters(members)
		}
		return s.AdaptersOf(r)
	})
}

// membersToList returns those of a share's own adapters that its CDI name gives today. The name of a whole pool
// can give further adapters, on which the pod may have no address. They count only if none of its own is left.
func (s *Snapshot) membersToList(r grant.Record) []Member {
	p := s.Pool(r.Resource)
	if p == nil || len(r.DeviceNames) == 0 {
		return nil
	}
	own, others := split(p.MembersBehind(r.DeviceNames[0]), r.Has)
	if len(own) > 0 {
		return own
	}
	replacements, _ := split(others, p.hasMember)
	return replacements
}

// RebuildClaim works out the record of a claim that was stored without one. It looks up the names
// in the claim's variables, and reports false unless today's pools would give exactly those variables.
func (s *Snapshot) RebuildClaim(id grant.ClaimID, stored grant.ClaimSpec) (grant.Claim, bool) {
	claim := grant.Claim{ID: id, IsRebuilt: true}
	for _, env := range stored.Requests() {
		var shares []grant.Share
		for _, p := range s.Through(config.DRA) {
			shares = append(shares, p.sharesNamedIn(env)...)
		}
		claim.Requests = append(claim.Requests, shares)
	}
	asRecorded := func(r grant.Record) []grant.Adapter { return r.Adapters }
	return claim, len(claim.Shares()) > 0 && claim.Spec(asRecorded).HasSameVariables(stored)
}

// sharesNamedIn returns the shares of this pool that the variables of one request list.
func (p *Pool) sharesNamedIn(env map[string]string) []grant.Share {
	named := grant.Record{Adapters: grant.AdaptersNamedIn(env, p.Config.Resource())}
	members, _ := split(p.Members, named.Has)
	if len(members) == 0 {
		return nil
	}
	if !p.Config.PerDevice {
		return []grant.Share{p.ShareOf(members)}
	}
	shares := make([]grant.Share, len(members))
	for i, m := range members {
		shares[i] = p.ShareOf([]Member{m})
	}
	return shares
}
