package cdi

import (
	"strings"
	"testing"
)

func TestALeftoverGoesOnceNoPodHoldsAnyOfItsNames(t *testing.T) {
	for name, c := range map[string]struct {
		held                 string
		poolStays, hookStays bool
	}{
		"no pod holds a name":  {},
		"a pod holds the pool": {held: wholeName + ":" + second, poolStays: true},
		"a pod holds the hook": {held: hookName, hookStays: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(withHook)
			f.restart(allDuties)
			f.next.Held = map[string]bool{c.held: true}
			f.syncAfter(unusedTime-1, each)
			f.expectDefined(wholeName, true)
			f.expectDefined(hookName, true)
			f.syncAfter(1, each)
			f.expectDefined(wholeName, c.poolStays)
			f.expectDefined(hookName, c.hookStays)
			f.expectDefined(eachName+first, true)
		})
	}
}

func TestTheSpecsOfAPoolThatLeavesTheConfigGo(t *testing.T) {
	f := newFixture(t)
	f.sync(withHook)
	if f.sync(each).Recheck.IsZero() {
		t.Error("it never looks again")
	}
	f.expectDefined(wholeName, false)
	f.expectDefined(hookName, true)
	f.syncAfter(unusedTime, each)
	f.expectDefined(hookName, false)
}

func TestSpecsOfAKindThatTheInstanceNoLongerKeepsAreLeftovers(t *testing.T) {
	for name, duties := range map[string]Duties{"only pools": {Pools: true}, "only hooks": {Hooks: true}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(withHook)
			f.restart(duties)
			f.syncAfter(unusedTime, withHook)
			f.expectDefined(wholeName, duties.Pools)
			f.expectDefined(originalKind+"="+first, duties.Pools)
			f.expectDefined(hookName, duties.Hooks)
		})
	}
}

func TestHeldSpecsOfPoolsThatAreNotKnownYetStay(t *testing.T) {
	for name, keys := range map[string]string{"it waits for labels": `"nodeSelector": {"a": "b"}`, "it is faulty": `"numaHints": "typo"`} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.sync(whole)
			f.restart(allDuties)
			f.next.Held = map[string]bool{wholeName: true}
			f.syncAfter(unusedTime, strings.Replace(whole, "}", ", "+keys+"}", 1)+each)
			f.expectFiles(wholeName, "uverbs0 uverbs1")
		})
	}
}

func TestASpecThatCannotBeReadIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	f.Write("/var/run/cdi/"+poolFile("rdma/other"), "{")
	f.syncAfter(unusedTime, whole)
	if !f.has(poolFile("rdma/other")) {
		t.Error("it is gone")
	}
}

func TestANameNeverGivesAnotherAdaptersFile(t *testing.T) {
	for name, c := range map[string]struct {
		hinder  func(*fixture)
		entries string
	}{
		"its pool has left the config": {hinder: func(f *fixture) { f.restart(Duties{Hooks: true}) }, entries: whole},
		"nothing can be written":       {hinder: (*fixture).leaveNoRoom, entries: each},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.next.Held = map[string]bool{eachName + first: true, originalKind + "=" + first: true}
			f.sync(each)
			c.hinder(f)
			f.sync(c.entries)
			f.expectFiles(eachName+first, "rdma_cm uverbs0")
			f.expectDefined(originalKind+"="+first, true)

			f.swapAdapters()
			f.folder.Sync(f.contents(c.entries))
			f.expectDefined(eachName+first, false)
			f.expectDefined(originalKind+"="+first, false)
		})
	}
}

func TestALeftoverWhoseAdapterIsGoneStays(t *testing.T) {
	f := newFixture(t)
	f.next.Held = map[string]bool{eachName + first: true}
	f.sync(each)
	f.restart(allDuties)
	f.Remove("mlx5_1")
	f.syncAfter(unusedTime, whole)
	f.expectFiles(eachName+first, "rdma_cm uverbs0")
}
