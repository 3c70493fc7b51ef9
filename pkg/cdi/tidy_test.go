package cdi

import (
	"slices"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestACopyGoesOnceNoSpecAndNoInstanceHasUsedItForAWhile(t *testing.T) {
	f := newFixture(t)
	p := newProgramFolder(t, goodProgram)
	p.root = f.Root
	running, err := p.findOrCopy()
	rig.Must(t, err)
	const called, unused, draft = programPrefix + "called", programPrefix + "unused", programPrefix + "123.tmp"
	for _, file := range []string{called, unused, draft, "other-program"} {
		f.Write("/hook/"+file, "")
	}
	f.next.Program.Path = "/hook/" + called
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
	own := running.hostPath[len("/hook/"):]
	expectAfter(unusedTime-1, own, called, unused, draft, "other-program")
	expectAfter(1, own, called, "other-program")
	running.release()
	f.Delete("/var/run/cdi")
	expectAfter(unusedTime, "other-program")
}
