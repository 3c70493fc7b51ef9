package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Pool is one resource on this node.
type Pool struct {
	Config config.Pool
	// APIs are those through which it is offered. There is at least one, and the device plugin comes first.
	APIs []config.API
	// Members are in natural order of their names.
	Members []Member
	// Verdicts has an entry for each device of the host.
	Verdicts []Verdict
	Slots    []slot.Range
	// Troubles are in natural order of their devices' names.
	Troubles []Trouble
	// Notices are the problems that belong to no one device. Each is among Warnings too.
	Notices  []Problem
	Warnings []string

	// problem holds for every API, unless apiProblems has one for that API.
	problem     Problem
	apiProblems map[config.API]Problem
	// parentless are withheld only for lack of a parent. Running pods may have them, so their CDI names stay.
	parentless []Member
	// uplinks are the adapters that withholdUplink keeps out, and awaiting those that wait until
	// the uplink is known. Running pods may have either kind, so each keeps its own CDI name.
	uplinks, awaiting []Member
	followsRoutes     bool
	// bySlotPrefix is set only for a perDevice pool.
	bySlotPrefix map[string]*Member
	memory       poolMemory
	// variables are the templates of a container's variables.
	variables map[string]string
	// missing counts the adapters from before the reboot of which there is no sign.
	missing int
	// peers holds, for a variable that other pools set too, the members of them all.
	peers     map[string][]Member
	lingering []lingering
	// deadlines are the times at which the same input gives another pool.
	deadlines []time.Time
	host      rdma.Host
	bootID    string
	// keepsSpec tells that this instance keeps the pool's CDI spec up to date.
	keepsSpec bool
	// hookIsUndefined tells that no instance has been able to define the hook's CDI names since the reboot.
	hookIsUndefined bool
	// wholeGrant is what any slot gives, unless the pool is perDevice.
	wholeGrant func() Grant
}

// A Trouble is a device that a pool has, or should have, and that is not healthy. Its message names the device.
type Trouble struct {
	Problem
	// Device is its name, or its key if another device has taken that name.
	Device string
	// Needed tells that the pool serves less than it did, or than its health rule
	// asks for. It is false for an uncabled port that no rule needs.
	Needed bool
	// optional tells that minActiveDevices "all" does not wait for it.
	optional bool
	// InProblem tells that the pool's own problem includes Message.
	InProblem bool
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
func (p *Pool) Serves(api config.API, m Member) bool { return p.Problem(api).Cause == "" && m.Usable }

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

func (p *Pool) notice(cause Cause, subject, message string) {
	p.Notices = append(p.Notices, Problem{cause, subject, message})
	p.warn(message)
}

func (p *Pool) fail(cause Cause, message string) {
	p.problem = Problem{cause, p.Config.Resource(), message}
}

func (p *Pool) failThrough(api config.API, cause Cause, message string) {
	p.apiProblems[api] = Problem{cause, p.Config.Resource(), message}
}
