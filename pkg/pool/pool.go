package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Pool is one resource on this node.
type Pool struct {
	Config config.Pool
	// APIs are those through which the pool is offered. There is at least one, and the device plugin comes first.
	APIs []config.API
	// Members are in natural order of their names.
	Members []Member
	// Verdicts has an entry for each device of the host, in the same order.
	Verdicts []Verdict
	Slots    []slot.Range
	// DeviceProblems are in natural order of their devices' names. Those of dead cards come last.
	DeviceProblems []DeviceProblem
	// OtherProblems belong to no single device, and take no slot away. Warnings has their messages too.
	OtherProblems []Problem
	// LostInterfaces concern only some running pods. Warnings has their messages too.
	LostInterfaces []LostInterface
	Warnings       []string

	// problem tells why the pool offers nothing. An entry of apiProblems replaces it for one API.
	problem     Problem
	apiProblems map[config.API]Problem

	// withheld are the devices that new pods do not get, and that running pods may have.
	withheld withheldDevices
	// bySlotPrefix finds the member of a slot. It is set only for a perDevice pool.
	bySlotPrefix map[string]*Member
	// templates are a container's variables, with their placeholders.
	templates map[string]string
	// sharedLists holds, for a variable that other pools set too, the adapters of all those pools.
	sharedLists map[string][]grant.Adapter
	// These are computed at their first use. wholeGrant is what any slot gives, unless the pool is perDevice.
	wholeGrant  func() grant.Record
	definitions func() []Definition

	// lingering are the last entries of Slots: those that are listed only for kubelet's sake.
	lingering []lingering
	// deadlines are the times at which the same input gives another pool.
	deadlines         []time.Time
	followsRoutes     bool
	needsPodAddresses bool
	memory            poolMemory

	// The rest is what the check before a container's start needs to know about the node.
	host   rdma.Host
	bootID string
	// keepsSpec tells that this instance keeps the pool's CDI spec up to date.
	keepsSpec bool
	hooks     hookState
}

// Problem tells why the pool offers nothing to new pods through an API.
func (p *Pool) Problem(api config.API) Problem { return cmp.Or(p.apiProblems[api], p.problem) }

// MainProblem is the problem of the pool's first API.
func (p *Pool) MainProblem() Problem { return p.Problem(p.APIs[0]) }

// Retired reports whether the pool has left the config, and is here only while its IDs linger.
func (p *Pool) Retired() bool { return p.problem.Cause == Retired }

// Through reports whether the pool is offered through an API.
func (p *Pool) Through(api config.API) bool { return !p.Retired() && slices.Contains(p.APIs, api) }

// Serves reports whether new pods may get a member through an API.
func (p *Pool) Serves(api config.API, m Member) bool { return !p.Problem(api).Exists() && m.Usable }

// Claimable counts the devices that DRA offers: each member that is served, or one for the whole pool.
func (p *Pool) Claimable() int {
	n := 0
	for _, m := range p.Members {
		if p.Serves(config.DRA, m) {
			n++
		}
	}
	if !p.Config.PerDevice {
		return min(n, 1)
	}
	return n
}

// FollowsRoutes reports whether a new default route could change the pool. That is so only while the host boots.
func (p *Pool) FollowsRoutes() bool { return p.followsRoutes }

// Selection returns a text that changes when the pool's selectors do.
func (p *Pool) Selection() string { return p.memory.selection() }
