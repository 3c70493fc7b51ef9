package report

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// logged returns the lines that a journal logs for the last list of entries, after it has had the earlier lists.
func logged(lists ...[]journal.Entry) []string {
	var out strings.Builder
	withoutTime := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}
	j := journal.New(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: withoutTime})))
	for _, entries := range lists {
		out.Reset()
		j.Set(entries...)
	}
	return strings.FieldsFunc(out.String(), func(r rune) bool { return r == '\n' })
}

const (
	offersSlots = `level=INFO msg="pool offers slots"`
	hasNoSlot   = `level=WARN msg="pool has no healthy slot"`
)

func TestFirstPassLogsAllThatIsUnusualOnce(t *testing.T) {
	withRepresentors := func(d *rdma.Device) { d.PhysicalPortsUnknown = true }
	for name, c := range map[string]struct {
		node       testNode
		wantStarts []string
	}{
		"a sound pool": {node: testNode{devices: devices(active(0))}, wantStarts: []string{offersSlots}},
		"a port that is down": {
			node:       testNode{keys: needsTwo, devices: devices(active(0), adapter(1, rdma.Down))},
			wantStarts: []string{`level=WARN msg="mlx5_1 port 1 is DOWN`, hasNoSlot},
		},
		"a port that may be a representor's": {
			node:       testNode{devices: devices(edited(adapter(0, rdma.Active, rdma.Down), withRepresentors))},
			wantStarts: []string{`level=WARN msg="the kernel does not tell which ports`, offersSlots},
		},
		"an adapter that does not answer": {
			node:       testNode{devices: devices(active(0), edited(active(1), unanswered))},
			wantStarts: []string{`level=WARN msg="mlx5_1 does not answer, and counts as down`, offersSlots},
		},
		"a lost adapter": {
			node:       testNode{hadDevices: devices(active(0), active(1)), devices: devices(active(0))},
			wantStarts: []string{`level=WARN msg="mlx5_1`, offersSlots},
		},
		"two adapters without their files": {
			node: testNode{
				devices: devices(active(0), edited(active(1), withoutFiles), edited(active(2), withoutFiles)),
			},
			wantStarts: []string{`level=WARN msg="a device is withheld until /dev/infiniband has its uverbs`, offersSlots},
		},
		"the uplink": {
			node:       testNode{keys: `"withholdUplink": true`, devices: devices(active(0), active(1)), adjust: withUplink},
			wantStarts: []string{`level=INFO msg="mlx5_0 is withheld, since it is the node's uplink`, offersSlots},
		},
		"a warning of the pool": {
			node:       testNode{keys: needsTwo, devices: devices(active(0))},
			wantStarts: []string{`level=WARN msg="rdma/ib needs 2 adapters`, hasNoSlot},
		},
		"exclusive mode": {
			node:       testNode{devices: devices(active(0)), adjust: inExclusiveMode},
			wantStarts: []string{`level=ERROR msg="offering nothing" cause="the RDMA subsystem is in exclusive`, hasNoSlot},
		},
		"a binary for DRA, and no pool for it": {
			node:       testNode{keys: `"apis": "devicePlugin"`, devices: devices(active(0)), hasDRA: true},
			wantStarts: []string{`level=ERROR msg="no pool of the config is for DRA`, offersSlots},
		},
		"a pool that waits for labels": {
			node:       testNode{keys: `"nodeSelector": {"a": "b"}`},
			wantStarts: []string{`level=INFO msg="pool is not offered" resource=rdma/ib cause="it has a nodeSelector`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			entries := c.node.state().Entries(nil)
			expectStarts(t, logged(entries), c.wantStarts)
			expectStarts(t, logged(entries, entries), nil)
		})
	}
}

func TestPortThatComesBackIsLogged(t *testing.T) {
	down := testNode{devices: devices(active(0), adapter(1, rdma.Down))}.state()
	up := testNode{devices: devices(active(0), active(1))}.after(down.Snapshot)
	expectStarts(t, logged(down.Entries(nil), up.Entries(down.Snapshot)),
		[]string{`level=INFO msg="mlx5_1 port 1 is ACTIVE"`})
}

func TestRemovedPoolIsLoggedWhileItsSlotsLinger(t *testing.T) {
	before := testNode{entries: []string{entry("a", ""), entry("b", "")}, devices: devices(active(0))}.state()
	after := testNode{entries: []string{entry("a", "")}, devices: devices(active(0))}.after(before.Snapshot)
	expectStarts(t, logged(before.Entries(nil), after.Entries(before.Snapshot)),
		[]string{`level=INFO msg="reloaded the config"`, `level=INFO msg="pool is no longer in the config"`})
}

func TestEachFailureOfAPassHasItsLine(t *testing.T) {
	err := errors.New("failed")
	s := State{Snapshot: &pool.Snapshot{}, ScanError: err, CheckpointError: err, CDIError: err, SaveError: err}
	expectStarts(t, logged(s.Entries(nil)), []string{
		`level=ERROR msg="cannot scan the host`,
		`level=ERROR msg="cannot tell which slots pods hold`,
		`level=ERROR msg="cannot bring the CDI folder up to date`,
		`level=WARN msg="cannot save the state`,
	})
}
