package cdi

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestWhichChangesNeedASync(t *testing.T) {
	const newClaim = claimPrefix + "fedcba9876543210.json"
	ownSpec, ownClaim := poolFile("rdma/ib"), claimFileName(someID)
	for name, c := range map[string]struct {
		file        string
		isWritten   bool
		isRemoved   bool
		isInactive  bool
		duties      Duties
		want        bool
		showsInPoll bool
	}{
		"its own write of a spec":        {file: ownSpec},
		"its own write of a claim":       {file: ownClaim},
		"a spec was changed":             {file: ownSpec, isWritten: true, want: true, showsInPoll: true},
		"a claim was changed":            {file: ownClaim, isWritten: true, want: true, showsInPoll: true},
		"a claim was deleted":            {file: ownClaim, isRemoved: true, want: true, showsInPoll: true},
		"a new claim":                    {file: newClaim, isWritten: true, want: true},
		"a new claim, while inactive":    {file: newClaim, isWritten: true, isInactive: true},
		"a new claim, without DRA":       {file: newClaim, isWritten: true, duties: Duties{Pools: true}},
		"an unknown claim has gone":      {file: newClaim},
		"a spec of the original":         {file: "nvidia.com_ib.yaml", isWritten: true, want: true},
		"the same, while inactive":       {file: "nvidia.com_ib.yaml", isWritten: true, isInactive: true},
		"the same, without pools' specs": {file: "nvidia.com_ib.yaml", isWritten: true, duties: Duties{Hooks: true}},
		"another installation's spec":    {file: poolFile("rdma/other"), isWritten: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.prepare()
			if c.duties != (Duties{}) {
				f.restart(c.duties)
				f.sync(forDRA)
			}
			if c.isInactive {
				f.folder.Try(f.contents(forDRA))
			}
			if c.isWritten {
				rig.Must(t, os.WriteFile(f.folder.path(c.file), nil, 0o644))
			}
			if c.isRemoved {
				rig.Must(t, os.Remove(f.folder.path(c.file)))
			}
			if got := f.folder.needsSync(c.file); got != c.want || f.folder.isIntact() == c.showsInPoll {
				t.Errorf("needsSync is %t, and isIntact %t", got, f.folder.isIntact())
			}
		})
	}
}

func TestTheWatchAsksForASync(t *testing.T) {
	f := newFixture(t)
	f.sync(whole)
	ctx, stop := context.WithCancel(t.Context())
	var watch sync.WaitGroup
	defer watch.Wait()
	defer stop()
	var asked atomic.Bool
	watch.Go(func() { f.folder.Watch(ctx, slog.New(slog.DiscardHandler), func() { asked.Store(true) }) })
	rig.Must(t, os.Truncate(f.folder.path(poolFile("rdma/ib")), 0))
	rig.Await(t, "the call", asked.Load)
}
