// Package pool turns a config and a host's devices into slots, health, grants
// and preferences. It does no I/O, and is given the time.
package pool

import (
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Input is everything that pools depend on.
type Input struct {
	Config *config.Config
	Host   rdma.Host
	// Labels are the node's. They are nil while unknown.
	Labels map[string]string
	// Held lists, by resource, the slots that pods hold. Only pools with
	// numaHints need it.
	Held map[string][]slot.Range
}

// A Snapshot is the state of all pools at one time. Nothing in it changes afterwards.
type Snapshot struct {
	Host  rdma.Host
	Pools []*Pool
	// Waiting names the resources that depend on labels that are not known yet.
	Waiting []string
	// Elsewhere names the resources whose nodeSelector does not match.
	Elsewhere []string
	// Skipped names the resources that have a faulty entry, and no other that applies.
	Skipped []string
	// Expires is when the same input would give another result, or zero.
	Expires time.Time
}

// A Pool is one resource on this node.
type Pool struct {
	Config config.Pool
	// Members are in natural order of their names.
	Members []Member
	// Verdicts has an entry for each device of the host.
	Verdicts []Verdict
	Slots    []slot.Range
	// Problem tells why no slot is Healthy, and is empty if one is.
	Problem string
	// NearMisses gives, for a pool with no member, the reasons of the devices that came closest.
	NearMisses string
	Warnings   []string
	// Refused is set when the slots of the present members would not fit kubelet's limit.
	Refused bool
	// Retiring is set on a pool that has left the config, while its IDs linger.
	Retiring bool

	// bySlotPrefix is set only for a perDevice pool.
	bySlotPrefix map[string]*Member
	// known holds each device that has been a member under these selectors.
	known     map[string]record
	lingering []lingering
	// wholeGrant is what any slot gives, unless the pool is perDevice.
	wholeGrant func() Grant
}

// Build returns the snapshot that follows prev, which is nil at start.
func Build(prev *Snapshot, in Input, now time.Time) *Snapshot {
	s := &Snapshot{Host: in.Host}
	var configs []config.Pool
	configs, s.Waiting, s.Elsewhere = forNode(in.Config.Pools, in.Labels)
	for _, resource := range s.Waiting {
		// A pool that a reload gave a nodeSelector serves on until the labels are in.
		if p := prev.Pool(resource); p != nil && !p.Retiring {
			configs = append(configs, p.Config)
		}
	}
	for _, c := range configs {
		s.Pools = append(s.Pools, build(prev.Pool(c.Resource()), c, in, now))
	}
	for _, resource := range in.Config.Skipped {
		if s.Pool(resource) == nil && !slices.Contains(s.Waiting, resource) {
			s.Skipped = append(s.Skipped, resource)
			s.Elsewhere = slices.DeleteFunc(s.Elsewhere, func(r string) bool { return r == resource })
		}
	}
	if prev != nil {
		for _, old := range prev.Pools {
			if s.Pool(old.Config.Resource()) != nil {
				continue
			}
			if p := retire(old, now); len(p.Slots) > 0 {
				s.Pools = append(s.Pools, p)
			}
		}
	}
	for _, p := range s.Pools {
		for _, t := range p.deadlines() {
			if s.Expires.IsZero() || t.Before(s.Expires) {
				s.Expires = t
			}
		}
	}
	return s
}

// Settle returns the snapshot on which Build comes to rest if nothing changes.
func Settle(in Input) *Snapshot {
	s := Build(nil, in, time.Unix(0, 0))
	for !s.Expires.IsZero() {
		s = Build(s, in, s.Expires)
	}
	return s
}

// Pool returns the pool of a resource, or nil. A nil snapshot has none.
func (s *Snapshot) Pool(resource string) *Pool {
	if s == nil {
		return nil
	}
	for _, p := range s.Pools {
		if p.Config.Resource() == resource {
			return p
		}
	}
	return nil
}

// Pooled returns the devices that are in at least one pool.
func (s *Snapshot) Pooled() []rdma.Device {
	var devices []rdma.Device
	for i, d := range s.Host.Devices {
		if slices.ContainsFunc(s.Pools, func(p *Pool) bool { return !p.Retiring && p.Verdicts[i].In }) {
			devices = append(devices, d)
		}
	}
	return devices
}

func build(prev *Pool, c config.Pool, in Input, now time.Time) *Pool {
	if prev == nil {
		prev = &Pool{}
	}
	p := &Pool{Config: c}
	p.selectMembers(in.Host)
	p.wholeGrant = sync.OnceValue(func() Grant { return p.grant(p.Members) })
	p.track(prev, now)
	p.Problem = p.diagnose(in.Host)
	if len(p.Members) == 0 && !in.Host.Exclusive {
		p.NearMisses = nearMisses(p.Verdicts)
	}
	p.layOutSlots(prev, in.Held[c.Resource()], now)
	return p
}

func retire(prev *Pool, now time.Time) *Pool {
	p := &Pool{Config: prev.Config, Retiring: true, Problem: "it is no longer configured for this node"}
	p.keepWithdrawn(prev, nil, now)
	return p
}

// deadlines returns the times at which a grace period or a lingering ID runs out.
func (p *Pool) deadlines() []time.Time {
	var times []time.Time
	for _, l := range p.lingering {
		if !l.until.IsZero() {
			times = append(times, l.until)
		}
	}
	for _, m := range p.Members {
		if p.Config.Health != nil && m.Usable && !m.active() {
			times = append(times, p.known[m.Device.Key].inactiveSince.Add(p.Config.Health.Grace))
		}
	}
	return times
}

// forNode picks, for each resource, the first entry that fits the node.
func forNode(entries []config.Pool, labels map[string]string) (chosen []config.Pool, waiting, elsewhere []string) {
	decided := map[string]bool{}
	for _, c := range entries {
		resource := c.Resource()
		switch {
		case decided[resource]:
		case len(c.NodeSelector) > 0 && labels == nil:
			decided[resource], waiting = true, append(waiting, resource)
		case hasLabels(labels, c.NodeSelector):
			decided[resource], chosen = true, append(chosen, c)
		}
	}
	for _, c := range entries {
		if resource := c.Resource(); !decided[resource] {
			decided[resource], elsewhere = true, append(elsewhere, resource)
		}
	}
	return chosen, waiting, elsewhere
}

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}
