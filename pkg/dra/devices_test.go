package dra

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// adapter returns the InfiniBand adapter mlx5_N, whose name in DRA is 0000-0N-00-0.
func adapter(n int, state rdma.State) rdma.Device {
	return rdma.Device{
		Name:  fmt.Sprint("mlx5_", n),
		Key:   fmt.Sprintf("0000:0%d:00.0", n),
		Kind:  rdma.PF,
		Ports: []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand, State: state}},
		Files: []rdma.File{{Kind: rdma.Uverbs, Path: fmt.Sprint("/dev/infiniband/uverbs", n)}},
	}
}

// snapshotOf returns the snapshot after prev, which may be nil. It has the pool rdma/NAME, with more keys.
func snapshotOf(prev *pool.Snapshot, name, keys string, devices ...rdma.Device) *pool.Snapshot {
	const format = `{"configList": [{"resourceName": %q, "rdmaHcaMax": 3, "apis": "dra",
		"selectors": {"kinds": "pf"}, "deviceFiles": "uverbs", "health": {"gracePeriodSeconds": 0}, %s}]}`
	parsed, _ := config.Parse("config.json", fmt.Appendf(nil, format, name, keys))
	in := pool.Input{Config: parsed, Host: rdma.Host{Devices: devices}, APIs: map[config.API]string{config.DRA: ""}}
	if prev != nil {
		in.Memory = prev.Memory
	}
	return pool.Build(prev, in, time.Now())
}

func TestPoolHasADeviceForEachAdapterOrOneForAll(t *testing.T) {
	type summary struct {
		Name    string
		Members int
		Offered bool
		// Fact is the device's message, up to its first colon.
		Fact string
	}
	const perDevice = `"allocationMode": "perDevice"`
	first, second := adapter(0, rdma.Active), adapter(1, rdma.Active)
	firstDown, secondDown := adapter(0, rdma.Down), adapter(1, rdma.Down)
	for name, c := range map[string]struct {
		keys        string
		before, now []rdma.Device
		want        []summary
	}{
		"no adapter":     {},
		"a sound pool":   {now: []rdma.Device{first, second}, want: []summary{{Name: "all", Members: 2, Offered: true}}},
		"an unused port": {now: []rdma.Device{first, secondDown}, want: []summary{{Name: "all", Members: 2, Offered: true}}},
		"a port that has gone down": {
			before: []rdma.Device{first, second}, now: []rdma.Device{first, secondDown},
			want: []summary{{Name: "all", Members: 2, Offered: true, Fact: "mlx5_1 port 1 is DOWN"}},
		},
		"no working port": {
			now:  []rdma.Device{firstDown},
			want: []summary{{Name: "all", Members: 1, Fact: "working devices"}},
		},
		"the only adapter is lost": {
			before: []rdma.Device{first},
			want:   []summary{{Name: "all", Fact: "no device is in the pool"}},
		},
		"single adapters": {
			keys: perDevice, now: []rdma.Device{firstDown, second},
			want: []summary{
				{Name: "0000-00-00-0", Members: 1, Fact: "mlx5_0 port 1 is DOWN"},
				{Name: "0000-01-00-0", Members: 1, Offered: true},
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := snapshotOf(snapshotOf(nil, "ib", c.keys, c.before...), "ib", c.keys, c.now...)
			var got []summary
			for _, d := range devicesOf(snapshot.Pools[0]) {
				fact, _, _ := strings.Cut(d.message, ":")
				got = append(got, summary{Name: d.name, Members: len(d.members), Offered: d.offered, Fact: fact})
			}
			expectEqual(t, got, c.want)
		})
	}
}
