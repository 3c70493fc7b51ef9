// Package pool turns a config and a host's devices into slots, health, grants
// and preferences. It does no I/O, and is given the time.
package pool

import (
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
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
	// Memory, if set, replaces that of the previous snapshot.
	Memory *Memory
	// ScanError is set while no scan has worked, so that Host is empty.
	ScanError error
	// Unwritten holds, by resource, why a pool's CDI spec could not be written.
	Unwritten map[string]error
	// SlotsNeedNoCDI tells that the specs are only for DRA.
	SlotsNeedNoCDI bool
	// Refusals tells why the cluster cannot use an API.
	Refusals map[config.API]string
	// APIs are those that this binary has. If empty, that is the device plugin API.
	APIs []config.API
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
	// APIs are those that this binary has.
	APIs []config.API
	// OtherAPI names the resources that are only for an API that this binary lacks.
	OtherAPI []string
	Memory   Memory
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
	// Cause tells why no slot is Healthy, and Problem is its message. Both are empty if one is.
	Cause   Cause
	Problem string
	// ClaimCause tells why DRA offers nothing of it, whatever its health, and ClaimProblem is its message.
	ClaimCause   Cause
	ClaimProblem string
	// Troubles are in natural order of their devices' names.
	Troubles []Trouble
	// NearMisses gives, for a pool with no member, the reasons of the devices that came closest.
	NearMisses string
	Warnings   []string
	// Undriven are those of the warnings that name an interface without an RDMA device.
	Undriven []string
	// Refused is set when the slots of the present members would pass a limit.
	Refused bool
	// Retiring is set on a pool that has left the config, while its IDs linger.
	Retiring bool

	// bySlotPrefix is set only for a perDevice pool.
	bySlotPrefix map[string]*Member
	memory       poolMemory
	// serving tells that nothing but a limit on slots stands between the pool and a pod.
	serving bool
	// variables are the templates of a container's variables.
	variables map[string]string
	lingering []lingering
	// wholeGrant is what any slot gives, unless the pool is perDevice.
	wholeGrant func() Grant
}

// Build returns the snapshot that follows prev, which is nil at start.
func Build(prev *Snapshot, in Input, now time.Time) *Snapshot {
	var before Memory
	if in.Memory != nil {
		before = *in.Memory
	} else if prev != nil {
		before = prev.Memory
	}
	s := &Snapshot{Host: in.Host, Memory: Memory{Pools: map[string]poolMemory{}, Ports: trackPorts(before.Ports, in.Host, now)}}
	room := config.MaxSlots
	for _, c := range s.choose(prev, in) {
		resource := c.Resource()
		p := newPool(c, in, before, s.Memory.Ports, now)
		room -= p.layOutSlots(prev.Pool(resource), in.Held[resource], room, now)
		s.Pools = append(s.Pools, p)
		s.Memory.Pools[resource] = p.memory
	}
	for _, resource := range slices.Concat(s.Waiting, s.Skipped, s.Elsewhere) {
		if memory, ok := before.Pools[resource]; ok && s.Pool(resource) == nil {
			s.Memory.Pools[resource] = memory
		}
	}
	if in.ScanError != nil {
		s.Memory = before // an empty host that was never seen teaches nothing
	}
	s.retirePools(prev, now)
	s.Expires = s.nextDeadline(now)
	return s
}

// Settle returns the snapshot on which Build comes to rest if nothing changes.
func Settle(in Input) *Snapshot {
	s := Build(nil, in, time.Unix(0, 0))
	in.Memory = nil // each snapshot passes it on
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

// newPool decides membership and health. Its slots are laid out afterwards.
func newPool(c config.Pool, in Input, before Memory, ports map[string]portRecord, now time.Time) *Pool {
	p := &Pool{Config: c, variables: c.Variables(), memory: poolMemory{Selectors: hashSelectors(c.Include)}}
	matcher := selector.Compile(c.Include, c.Exclude)
	p.selectMembers(matcher, in.Host, before)
	p.wholeGrant = sync.OnceValue(func() Grant { return p.GrantOf(p.Members) })
	p.recall(before.Pools[c.Resource()], matcher, in.Host)
	p.judge(before.Pools[c.Resource()], ports, now)
	if in.ScanError == nil {
		p.findTroubles(in.Host)
	}
	p.diagnose(in)
	p.memory.Healthy = p.Cause == ""
	p.checkMeans(in)
	p.serving = p.Cause == ""
	if p.Cause == NoMembers && len(p.Troubles) == 0 {
		p.NearMisses = nearMisses(p.Verdicts)
	}
	p.findWarnings(matcher, in.Host)
	return p
}

// retirePools keeps each pool that has left the config for as long as its IDs linger.
func (s *Snapshot) retirePools(prev *Snapshot, now time.Time) {
	if prev == nil {
		return
	}
	for _, old := range prev.Pools {
		if s.Pool(old.Config.Resource()) != nil {
			continue
		}
		p := &Pool{Config: old.Config, Retiring: true}
		p.fail(Retired, "it is no longer configured for this node")
		if p.keepWithdrawn(old, nil, now); len(p.Slots) > 0 {
			s.Pools = append(s.Pools, p)
		}
	}
}

// nextDeadline returns when a grace period, a flap or a lingering ID runs out, or zero.
func (s *Snapshot) nextDeadline(now time.Time) (next time.Time) {
	consider := func(t time.Time) {
		if t.After(now) && (next.IsZero() || t.Before(next)) {
			next = t
		}
	}
	for _, r := range s.Memory.Ports {
		consider(r.ChangedAt.Add(flapWindow))
	}
	for _, p := range s.Pools {
		for _, l := range p.lingering {
			consider(l.until)
		}
		for _, m := range p.Members {
			if p.Config.Health != nil {
				consider(p.memory.Devices[m.Device.Key].GraceSince.Add(p.Config.Health.Grace))
			}
		}
	}
	return next
}
