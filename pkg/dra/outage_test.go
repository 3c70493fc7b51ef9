package dra

import (
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

const (
	notRegistered = "the DRA driver is not registered"
	registered    = "registered the DRA driver"
)

func newLog() (*slog.Logger, *rig.Log) {
	log := &rig.Log{}
	return slog.New(slog.NewTextHandler(log, nil)), log
}

func TestOutageIsLoggedAtOnceOnlyIfItHasAKnownCause(t *testing.T) {
	for name, c := range map[string]struct {
		unwanted, registered bool
		failure              error
		wantOutage           bool
		// wantAtOnce and wantLater count the warnings.
		wantAtOnce, wantLater int
	}{
		"nothing to serve":          {unwanted: true},
		"registered":                {registered: true},
		"kubelet has not connected": {wantOutage: true, wantLater: 1},
		"no socket can be made":     {failure: errors.New("read-only"), wantOutage: true, wantAtOnce: 1, wantLater: 1},
		"registered, and no new socket can be made": {
			registered: true, failure: errors.New("read-only"),
			wantOutage: true, wantAtOnce: 1, wantLater: 1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				logger, log := newLog()
				o := outage{journal: journal.New(logger)}
				for _, wantWarnings := range []int{c.wantAtOnce, c.wantLater} {
					expectEqual(t, o.note(!c.unwanted, c.registered, c.failure), c.wantOutage)
					expectEqual(t, log.Count(notRegistered), wantWarnings)
					time.Sleep(patience)
				}
			})
		})
	}
}

func TestEachOutageGetsTheWholePatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, log := newLog()
		o := outage{journal: journal.New(logger)}
		for range 2 {
			o.note(true, false, nil)
			time.Sleep(patience - time.Millisecond)
			o.note(true, false, nil)
			o.note(true, true, nil)
		}
		expectEqual(t, log.Count(notRegistered), 0)
		expectEqual(t, log.Count(registered), 1)
	})
}
