package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// adapter returns the InfiniBand adapter mlx5_N, with the key keyN and a port for each state.
func adapter(n int, states ...rdma.State) rdma.Device {
	d := rdma.Device{
		Name: fmt.Sprint("mlx5_", n),
		Key:  fmt.Sprint("key", n),
		Kind: rdma.PF,
		Files: []rdma.File{
			{Kind: rdma.Uverbs, Path: fmt.Sprint("/dev/infiniband/uverbs", n)},
		},
	}
	for i, state := range states {
		d.Ports = append(d.Ports, rdma.Port{Number: i + 1, LinkLayer: rdma.InfiniBand, State: state})
	}
	return d
}

func active(n int) rdma.Device { return adapter(n, rdma.Active) }

// edited returns a device after a change.
func edited(d rdma.Device, change func(*rdma.Device)) rdma.Device {
	change(&d)
	return d
}

func withoutFiles(d *rdma.Device) { d.Files = nil }

func asVF(d *rdma.Device) { d.Kind = rdma.VF }

func unanswered(d *rdma.Device) {
	d.Unanswered = true
	d.Ports[0].State = rdma.NoAnswer
}

// entry returns a pool of every PF, with three slots and more keys.
func entry(name, keys string) string {
	const format = `{"resourceName": %q, "rdmaHcaMax": 3, "selectors": {"kinds": "pf"}, "deviceFiles": "uverbs", %s}`
	return fmt.Sprintf(format, name, keys)
}

const (
	faultyEntry = `{"resourceName": "faulty"}`
	needsOne    = `"health": {"gracePeriodSeconds": 0}`
	needsTwo    = `"health": {"gracePeriodSeconds": 0, "minActiveDevices": 2}`
)

func statusOf(entries ...string) config.Status {
	text := `{"configList": [` + strings.Join(entries, ", ") + `]}`
	return config.Status{}.After(config.ParseVersion("config.json", []byte(text)))
}

// A testNode has the input of one pass of the daemon's loop.
type testNode struct {
	// keys are more keys of the pool rdma/ib. That is the only pool, unless entries is set.
	keys    string
	entries []string
	devices []rdma.Device
	// hadDevices, if set, are those of a pass before this one.
	hadDevices []rdma.Device
	hasDRA     bool
	// adjust, if set, changes the rest of the input.
	adjust func(*pool.Input)
}

func (n testNode) state() State {
	if n.hadDevices == nil {
		return n.after(nil)
	}
	earlier := n
	earlier.devices = n.hadDevices
	return n.after(earlier.after(nil).Snapshot)
}

// after returns the state that follows a snapshot, which may be nil.
func (n testNode) after(prev *pool.Snapshot) State {
	if n.entries == nil {
		n.entries = []string{entry("ib", n.keys)}
	}
	status := statusOf(n.entries...)
	in := pool.Input{
		Config: status.Served(),
		Host:   rdma.Host{Devices: n.devices},
		APIs:   map[config.API]string{config.DevicePlugin: ""},
	}
	if n.hasDRA {
		in.APIs[config.DRA] = ""
	}
	if prev != nil {
		in.Memory = prev.Memory
	}
	if n.adjust != nil {
		n.adjust(&in)
	}
	return State{Config: status, Snapshot: pool.Build(prev, in, time.Unix(1e9, 0))}
}

func devices(all ...rdma.Device) []rdma.Device { return all }

func withoutCDISpec(in *pool.Input) { in.Unwritten = map[string]string{"rdma/ib": "disk full"} }

func inExclusiveMode(in *pool.Input) { in.Host.Exclusive = true }

// withUplink makes the first adapter carry the default route.
func withUplink(in *pool.Input) {
	d := &in.Host.Devices[0]
	d.Ports[0].LinkLayer = rdma.Ethernet
	d.Netdevs = []rdma.Netdev{{Name: "eth0", Role: rdma.Own, LinkLayer: rdma.Ethernet}}
	in.Host.DefaultRoutes = []rdma.DefaultRoute{{Netdev: "eth0"}}
}

// expectEqual takes an empty list or map as equal to nil.
func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// expectStarts checks that there is one text for each of the starts, in the same order.
func expectStarts(t *testing.T, texts, starts []string) {
	t.Helper()
	if !slices.EqualFunc(texts, starts, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant these starts:\n%s", strings.Join(texts, "\n"), strings.Join(starts, "\n"))
	}
}
