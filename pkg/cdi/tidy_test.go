package cdi

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestACopyGoesOnceNoSpecAndNoInstanceHasUsedItForAWhile(t *testing.T) {
	f := newFixture(t)
	p := newProgramFolder(t, goodProgram)
	p.root = f.Root
	running, err := p.findOrCopyBoth()
	rig.Must(t, err)
	called, unused, draft := forRuntime.prefix+"called", forRuntime.prefix+"unused", forRuntime.prefix+"123.tmp"
	mounted, unmounted := forPods.prefix+"mounted", forPods.prefix+"unused"
	for _, file := range []string{called, unused, draft, mounted, unmounted, "results.json"} {
		f.Write("/hook/"+file, "")
	}
	f.next.Program = Program{Path: "/hook/" + called, PathForPods: "/hook/" + mounted}
	f.sync(withHook)

	var since unusedSince
	now := time.Unix(0, 0)
	expectAfter := func(d time.Duration, want ...string) {
		t.Helper()
		since = p.tidy(since, now)
		now = now.Add(d)
		since = p.tidy(since, now)
		if got := filesIn(f.Path("/hook")); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("the folder has %v, want %v", got, want)
		}
	}
	own, ownForPods := filepath.Base(running.forRuntime.path), filepath.Base(running.forPods.path)
	expectAfter(unusedTime-1, own, ownForPods, called, unused, draft, mounted, unmounted, "results.json")
	expectAfter(1, own, ownForPods, called, mounted, "results.json")
	running.release()
	f.Delete("/var/run/cdi")
	expectAfter(unusedTime, "results.json")
}
