package pool

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// A builder has the facts from which one pool is made. Its methods
// are the stages of newPool. Each returns its result, and changes nothing.
type builder struct {
	entry   config.Pool
	matcher selector.Matcher
	hashes  entryHashes
	in      Input
	now     time.Time
	// before is what the pool remembered before this scan. It is zero for a new pool.
	before poolMemory
	// node is what is known of the host after this scan.
	node Memory
	// adapters are the histories of node, in which a new adapter stands in for one from before the reboot.
	adapters histories
}

// newPool decides which devices are in a pool, and how healthy they are. The slots are laid out afterwards.
func newPool(entry config.Pool, in Input, node Memory, adapters histories, now time.Time) *Pool {
	hashes := hashesOf(entry)
	b := builder{
		entry:    entry,
		matcher:  selector.Compile(entry.Include, entry.Exclude),
		hashes:   hashes,
		in:       in,
		now:      now,
		before:   in.Memory.ofPool(entry.Resource(), hashes),
		node:     node,
		adapters: adapters,
	}

	// Which devices are members, and are they healthy?
	exclusions := b.exclusions()
	afterUplinkRule := b.applyUplinkRule(b.selectDevices(exclusions))
	selected := afterUplinkRule.selection
	health := b.applyHealthRule(selected.members)
	selected.members = health.members

	// Which devices has the pool had?
	devices := b.formerDevices(selected.members, exclusions, afterUplinkRule.memory.Withheld)
	maps.Copy(devices, health.records)
	others := b.otherAdapters(selected.verdicts, devices)
	awaited := b.countAwaited(selected.members, devices, others, afterUplinkRule.memory.Withheld)
	followed := b.followOrigins(selected)
	parentLinks := b.parentLinks(selected.members)

	// What is wrong?
	deadCards := b.deadCards(selected.members, devices, others, awaited)
	deviceProblems := slices.Concat(b.deviceProblems(selected, devices, others, followed.problems), deadCards)
	missing := b.countMissing(awaited, selected.verdicts, deadCards)
	templates := b.templates(selected.members)
	found := b.diagnose(evidence{
		selection: selected, devices: devices, deviceProblems: deviceProblems, missing: missing, templates: templates,
	})
	absent := slices.Concat(afterUplinkRule.problems, b.absentAdapters(selected.members, devices, missing))
	unmet := b.unmetNodeSelector(selected, deviceProblems, absent)
	undriven := b.missingDrivers(selected.members)
	hookFailures := b.hookProblems(selected.members, onlyReported)
	found.others = slices.Concat(absent, unmet, found.others, undriven, hookFailures)
	lost := lostInterfaces(selected.members, parentLinks)

	isHealthy := !found.problem.Exists()
	isEmptied := b.isEmptiedByEdit(isHealthy)
	if isEmptied {
		found.others = append(found.others, b.emptiedProblem(found, selected))
	}
	apiProblems := b.apiProblems(selected.members)
	allProblems := slices.AppendSeq(found.all(), maps.Values(apiProblems))
	warnings := slices.Concat(
		selected.warnings, messagesOf(found.others), messagesOf(lost), memberWarnings(selected.members), macvlanWarnings(selected.members),
		b.reachWarnings(selected.members),
	)
	if found.problem.Cause == TooLong {
		templates = nil // they would take much memory to expand, and no pod gets them
	}

	p := &Pool{
		Config:         entry,
		APIs:           in.apisOf(entry),
		Members:        selected.members,
		Verdicts:       selected.verdicts,
		DeviceProblems: found.devices,
		OtherProblems:  found.others,
		LostInterfaces: lost,
		Warnings:       unique(warnings),

		problem:           found.problem,
		apiProblems:       apiProblems,
		withheld:          selected.withheld,
		bySlotPrefix:      b.indexBySlotPrefix(selected.members),
		templates:         templates,
		sharedLists:       map[string][]grant.Adapter{},
		deadlines:         slices.Concat(selected.deadlines, health.deadlines, b.returnDeadlines(allProblems)),
		needsPodAddresses: followed.needsPods,
		followsRoutes:     afterUplinkRule.followsRoutes,
		memory: poolMemory{
			entryHashes: b.hashes,
			Healthy:     isHealthy,
			Emptied:     isEmptied,
			Awaited:     awaited,
			Failure:     b.poolFailure(allProblems),
			Installed:   b.lastInstallation(selected.members),
			Others:      others,
			Devices:     devices,
			Excluded:    exclusions,
			Parents:     followed.origins.addresses(),
			Origins:     followed.origins,
			ParentLinks: parentLinks,
			Uplink:      afterUplinkRule.memory.afterDiagnosis(isHealthy),
		},

		host:      in.Host,
		bootID:    in.BootID,
		keepsSpec: in.UseCDI || in.hasDRA(),
		hooks:     hookState{noneDefined: node.HookUndefined && in.NoHookDir, undefined: in.UndefinedHooks},
	}
	p.wholeGrant = sync.OnceValue(func() grant.Record { return p.slotGrant(p.Members) })
	p.definitions = sync.OnceValue(p.define)
	return p
}

// problem returns one whose subject is the pool.
func (b builder) problem(cause Cause, fact, fix string) Problem {
	return Problem{Cause: cause, Subject: b.entry.Resource(), Fact: fact, Fix: fix}
}

// isScanned is false while the host is empty only because no scan has worked. Nothing counts as lost then.
func (b builder) isScanned() bool { return b.in.ScanError == nil }

func messagesOf[P interface{ Message() string }](problems []P) []string {
	messages := make([]string, len(problems))
	for i, p := range problems {
		messages[i] = p.Message()
	}
	return messages
}
