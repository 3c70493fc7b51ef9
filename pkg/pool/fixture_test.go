package pool

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// Devices and hosts.

// A change makes a device differ from the one that [device] describes.
type change = func(*rdma.Device)

// device returns a Mellanox PF with one InfiniBand port. The number in its name gives the rest:
// mlx5_3 has the key k3, the files uverbs3, umad3 and issm3, and the NUMA node 3/2.
func device(name string, state rdma.State, changes ...change) rdma.Device {
	number := strings.TrimPrefix(name, "mlx5_")
	n, err := strconv.Atoi(number)
	if err != nil {
		panic("write a name such as mlx5_0, not " + name)
	}
	d := rdma.Device{
		Name: name, Key: "k" + number, Kind: rdma.PF, NUMANode: n / 2, BoardID: "board",
		PCI:   rdma.PCI{Vendor: "15b3", DeviceID: "1021"},
		Ports: []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand, State: state}},
		Files: []rdma.File{
			{Kind: rdma.Uverbs, Path: "uverbs" + number},
			{Kind: rdma.Umad, Path: "umad" + number},
			{Kind: rdma.Issm, Path: "issm" + number},
			{Kind: rdma.RDMACM, Path: "rdma_cm"},
		},
		Unanswered: state == rdma.NoAnswer,
	}
	if state == rdma.Active {
		d.Ports[0].RateGbps = 400
	}
	for _, apply := range changes {
		apply(&d)
	}
	return d
}

func active(name string, changes ...change) rdma.Device { return device(name, rdma.Active, changes...) }
func down(name string, changes ...change) rdma.Device   { return device(name, rdma.Down, changes...) }
func inInit(name string) rdma.Device                    { return device(name, rdma.Init) }
func unanswered(name string) rdma.Device                { return device(name, rdma.NoAnswer) }

func named(name string) change      { return func(d *rdma.Device) { d.Name = name } }
func withKey(key string) change     { return func(d *rdma.Device) { d.Key = key } }
func ofKind(kind rdma.Kind) change  { return func(d *rdma.Device) { d.Kind = kind } }
func ofVendor(vendor string) change { return func(d *rdma.Device) { d.PCI.Vendor = vendor } }
func onNUMANode(node int) change    { return func(d *rdma.Device) { d.NUMANode = node } }
func withRate(gbps float64) change  { return func(d *rdma.Device) { d.Ports[0].RateGbps = gbps } }
func atAddress(address string) change {
	return func(d *rdma.Device) { d.Key, d.PCI.Address = address, address }
}

func unidentified(d *rdma.Device) { d.Unidentified = true }
func rawEthernet(d *rdma.Device)  { d.Ports[0].RawEthernet = true }

// roce makes mlx5_N an Ethernet adapter with the interface ethN.
func roce(d *rdma.Device) {
	d.Ports[0].LinkLayer = rdma.Ethernet
	name := "eth" + strings.TrimPrefix(d.Name, "mlx5_")
	d.Netdevs = []rdma.Netdev{{Name: name, Role: rdma.Own, Port: 1, LinkLayer: rdma.Ethernet, Address: "02:00"}}
}

// netlinkPending is for a device that has its netdevs already.
func netlinkPending(d *rdma.Device) {
	for i, n := range d.Netdevs {
		d.Netdevs[i] = rdma.Netdev{Name: n.Name, Role: n.Role, Port: n.Port, LinkLayer: n.LinkLayer, Bond: n.Bond, Pending: true}
	}
}

// addressed makes a RoCE adapter whose interface has an address.
func addressed(address string) change {
	return func(d *rdma.Device) {
		roce(d)
		d.Netdevs[0].Addresses = []netip.Prefix{netip.MustParsePrefix(address)}
	}
}

// onPCIe gives a Gen5 card of 16 lanes a link with so many.
func onPCIe(lanes int) change {
	return func(d *rdma.Device) { d.PCIe = []rdma.PCIeLink{{Speed: 32, MaxSpeed: 32, Width: lanes, MaxWidth: 16}} }
}

// asLAG makes a device the LAG of its own link p0, and of the link p1 of the function with the key k1.
func asLAG(isSecondLinkDown bool) change {
	return func(d *rdma.Device) {
		d.Partners = []string{"k1"}
		d.Netdevs = []rdma.Netdev{
			{Name: "p0", Role: rdma.Own, Port: 1, Bond: rdma.Membership{Name: "bond0", Shares: true}},
			{Name: "p1", Role: rdma.Own, Port: 1, Bond: rdma.Membership{Name: "bond0", Shares: true, Down: isSecondLinkDown}},
		}
	}
}

func withNetdevs(netdevs ...rdma.Netdev) change {
	return func(d *rdma.Device) { d.Netdevs = append(d.Netdevs, netdevs...) }
}

func withInterface(name string) change { return withNetdevs(rdma.Netdev{Name: name, Role: rdma.Own}) }

func withSecondPort(layer rdma.LinkLayer, state rdma.State) change {
	return func(d *rdma.Device) { d.Ports = append(d.Ports, rdma.Port{Number: 2, LinkLayer: layer, State: state}) }
}

func withoutFile(kind rdma.FileKind) change {
	return func(d *rdma.Device) {
		d.Files = slices.DeleteFunc(d.Files, func(f rdma.File) bool { return f.Kind == kind })
	}
}

func hostWith(devices ...rdma.Device) rdma.Host { return rdma.Host{Devices: devices} }

// activeHost has n active devices, from mlx5_0 on.
func activeHost(n int, changes ...change) rdma.Host {
	var host rdma.Host
	for i := range n {
		host.Devices = append(host.Devices, active(fmt.Sprint("mlx5_", i), changes...))
	}
	return host
}

// routed gives a host a default route by each of these interfaces. The first route is the best, and is listed last.
func routed(host rdma.Host, interfaces ...string) rdma.Host {
	for metric, name := range slices.Backward(interfaces) {
		host.DefaultRoutes = append(host.DefaultRoutes, rdma.DefaultRoute{Netdev: name, Metric: metric})
	}
	return host
}

const cardAddress = "0000:69:00.0"

// withCard adds an InfiniBand card without an RDMA device to a host. By default it is the same model as the devices.
func withCard(host rdma.Host, changes ...func(*rdma.Card)) rdma.Host {
	card := rdma.Card{PCI: rdma.PCI{Address: cardAddress, Vendor: "15b3", DeviceID: "1021"}, LinkLayer: rdma.InfiniBand}
	for _, apply := range changes {
		apply(&card)
	}
	host.BareCards = append(host.BareCards, card)
	return host
}

// Configs.

// Keys of a pool's entry. Each ends with a comma, so that they can be added up.
const (
	perDevice   = `"allocationMode": "perDevice", `
	needsAll    = `"health": {"minActiveDevices": "all"}, `
	needsTwo    = `"health": {"minActiveDevices": 2}, `
	needsActive = `"health": {}, `
	noGrace     = `"health": {"gracePeriodSeconds": 0}, `
	numaHints   = `"numaHints": true, `
	nccl        = `"envPresets": "nccl", `
	forDRA      = `"apis": ["dra"], `
	forBothAPIs = `"apis": ["devicePlugin", "dra"], `
	memlock     = `"memlock": "1Ki", `
	// withholds has no grace period, so that a port's state counts at once.
	withholds = `"withholdUplink": true, ` + noGrace
)

// entry describes the pool rdma/ib, with two slots for all Mellanox devices, unless the keys say otherwise.
// Of a key that comes twice, the parser takes the later value, or merges two objects.
func entry(keys string) string {
	if !strings.Contains(keys, `"selectors"`) {
		keys = `"selectors": {"vendors": "15b3"}, ` + keys
	}
	return `{"resourceName": "ib", "rdmaHcaMax": 2, ` + keys + `}`
}

func configOf(tb testing.TB, entries ...string) *config.Config {
	tb.Helper()
	c, problems := config.Parse("test", []byte(`{"configList": [`+strings.Join(entries, ",")+`]}`))
	if slices.ContainsFunc(problems, func(p config.Problem) bool { return p.Fault }) {
		tb.Fatal(problems)
	}
	return c
}

// Snapshots.

var (
	plainBinary = map[config.API]string{config.DevicePlugin: ""}
	draBinary   = map[config.API]string{config.DevicePlugin: "", config.DRA: ""}
)

// input is that of the plain binary, with the one pool that [entry] describes.
func input(tb testing.TB, keys string, host rdma.Host) Input {
	tb.Helper()
	return inputOf(tb, host, entry(keys))
}

func inputOf(tb testing.TB, host rdma.Host, entries ...string) Input {
	tb.Helper()
	return Input{Config: configOf(tb, entries...), Host: host, APIs: plainBinary}
}

// atSecond returns a time on the tests' clock, which starts at 0.
func atSecond(second float64) time.Time { return time.UnixMilli(int64(second * 1000)) }

// build returns the snapshot that follows prev, with its memory, as in the daemon. prev may be nil.
func build(prev *Snapshot, in Input, now time.Time) *Snapshot {
	if prev != nil {
		in.Memory = prev.Memory
	}
	return Build(prev, in, now)
}

func settle(in Input) *Snapshot { return Settle(in, atSecond(0)) }

// settleWith is [settle] for an instance that starts with some memory.
func settleWith(memory Memory, in Input) *Snapshot {
	in.Memory = memory
	return settle(in)
}

// settledPool returns the pool that [entry] describes, once its waits are over.
func settledPool(tb testing.TB, keys string, host rdma.Host) *Pool {
	tb.Helper()
	return settle(input(tb, keys, host)).Pools[0]
}

// A testNode runs the plugin through scans, edits, restarts and reboots.
type testNode struct {
	tb  testing.TB
	in  Input
	now time.Time
	// last is nil just after a start.
	last *Snapshot
}

// newNode returns a node that has booted long ago, and has the pool that [entry] describes.
func newNode(tb testing.TB, keys string) *testNode {
	tb.Helper()
	n := &testNode{tb: tb, in: input(tb, keys, rdma.Host{}), now: atSecond(3600)}
	n.in.BootTime = atSecond(0)
	return n
}

func (n *testNode) build() *testNode {
	n.last = Build(n.last, n.in, n.now)
	n.in.Memory = n.last.Memory
	return n
}

// scan shows the plugin a host. No time passes.
func (n *testNode) scan(host rdma.Host) *testNode {
	n.in.Host = host
	return n.build()
}

// wait lets time pass. As in the daemon, there is a new snapshot only when the last one expires.
func (n *testNode) wait(d time.Duration) *testNode {
	end := n.now.Add(d)
	for !n.last.Expires.IsZero() && !n.last.Expires.After(end) {
		n.now = n.last.Expires
		n.build()
	}
	n.now = end
	return n
}

// settle scans a host, and waits for a minute, which ends the grace periods.
func (n *testNode) settle(host rdma.Host) *testNode { return n.scan(host).wait(time.Minute) }

func (n *testNode) edit(keys string) *testNode {
	n.in.Config = configOf(n.tb, entry(keys))
	return n.build()
}

func (n *testNode) sighup() *testNode {
	n.in.Memory = n.in.Memory.Accepting(n.in.Host, n.now)
	return n.build()
}

// restart hands the memory to a new instance, as the saved state does. That instance has not scanned yet.
func (n *testNode) restart() *testNode {
	n.tb.Helper()
	saved, err := json.Marshal(n.in.Memory)
	if err != nil {
		n.tb.Fatal(err)
	}
	n.last, n.in.Memory = nil, Memory{}
	if err := json.Unmarshal(saved, &n.in.Memory); err != nil {
		n.tb.Fatal(err)
	}
	return n
}

func (n *testNode) reboot() *testNode {
	n.now = n.now.Add(time.Minute)
	n.in.Memory, n.in.BootTime = n.in.Memory.AfterReboot(), n.now
	return n.restart()
}

func (n *testNode) pool() *Pool { return n.last.Pools[0] }

func (n *testNode) expect(when string, want blames) *testNode {
	n.tb.Helper()
	expect(n.tb, "the blames "+when, blamesOf(n.last), want)
	return n
}

// A step is one scan of the host.
type step struct {
	second float64
	host   rdma.Host
	// edit replaces the pool's keys from this step on, unless it is empty.
	edit string
	want slots
}

// A timeline is the life of one pool, which starts with these keys.
type timeline struct {
	name, keys string
	steps      []step
}

func runTimelines(t *testing.T, timelines []timeline) {
	t.Helper()
	for _, c := range timelines {
		t.Run(c.name, func(t *testing.T) {
			var s *Snapshot
			keys := c.keys
			for _, step := range c.steps {
				if step.edit != "" {
					keys = step.edit
				}
				now := atSecond(step.second)
				s = build(s, input(t, keys, step.host), now)
				expect(t, fmt.Sprintf("the slots at %v s", step.second), slotsOf(s.Pools[0]), step.want)
				if !s.Expires.IsZero() && !s.Expires.After(now) {
					t.Errorf("at %v s the snapshot has already expired", step.second)
				}
			}
		})
	}
}

// What a pool shows.

// slots are the IDs that a pool lists for kubelet.
type slots struct{ healthy, unhealthy []string }

var (
	noSlots       = slots{}
	bothHealthy   = slots{healthy: []string{"0", "1"}}
	bothUnhealthy = slots{unhealthy: []string{"0", "1"}}
)

func slotsOf(p *Pool) slots {
	var s slots
	for _, r := range p.Slots {
		if r.Healthy {
			s.healthy = append(s.healthy, idsOf(r)...)
		} else {
			s.unhealthy = append(s.unhealthy, idsOf(r)...)
		}
	}
	return s
}

func idsOf(ranges ...slot.Range) []string {
	var ids []string
	for _, r := range ranges {
		for n := r.First; n < r.End; n++ {
			ids = append(ids, r.ID(n))
		}
	}
	return ids
}

// hintsOf returns the NUMA node of each slot that has one, by ID.
func hintsOf(p *Pool) map[string]int {
	hints := map[string]int{}
	for _, r := range p.Slots {
		for _, id := range idsOf(r) {
			if r.NUMANode != slot.NoNUMANode {
				hints[id] = r.NUMANode
			}
		}
	}
	return hints
}

func namesOf(members []Member) []string {
	var names []string
	for _, m := range members {
		names = append(names, m.Device.Name)
	}
	return names
}

// causesOf returns the causes that show on the Node, or that block a take-over: those of the devices, and then the pool's other problems.
func causesOf(p *Pool) []Cause {
	var causes []Cause
	for _, problem := range (diagnosis{devices: p.DeviceProblems, others: p.OtherProblems}).all() {
		if problem.Blame() != BlameNobody || problem.Cause.Meaning().Blocks {
			causes = append(causes, problem.Cause)
		}
	}
	return causes
}

// blames lists the causes of a snapshot's problems by who is to blame.
type blames struct{ Node, Config []Cause }

var nobody blames

func ofNode(causes ...Cause) blames   { return blames{Node: causes} }
func ofConfig(causes ...Cause) blames { return blames{Config: causes} }

func blamesOf(s *Snapshot) blames {
	problems := slices.Clone(s.Absent)
	for _, p := range s.Pools {
		problems = append(problems, diagnosis{problem: p.MainProblem(), devices: p.DeviceProblems, others: p.OtherProblems}.all()...)
	}
	var b blames
	for _, problem := range problems {
		if problem.Blame() == BlameNode {
			b.Node = append(b.Node, problem.Cause)
		} else if problem.Blame() == BlameConfig {
			b.Config = append(b.Config, problem.Cause)
		}
	}
	return b
}

func absentCauses(s *Snapshot) []Cause {
	var causes []Cause
	for _, problem := range s.Absent {
		causes = append(causes, problem.Cause)
	}
	return causes
}

func warningsOf(p *Pool) string { return strings.Join(p.Warnings, "\n") }

// Grants.

func allocate(tb testing.TB, p *Pool, ids ...string) grant.Record {
	tb.Helper()
	record, err := p.Allocate(ids)
	if err != nil {
		tb.Fatal(err)
	}
	return record
}

// storedWithPaths and storedWithCDI return a grant as it comes back from kubelet's checkpoint.
func storedWithPaths(r grant.Record) grant.Record { return r.Answer(false).Record(r.Resource) }
func storedWithCDI(r grant.Record) grant.Record   { return r.Answer(true).Record(r.Resource) }

// Checks.

// expect takes an empty list or map to be the same as nil.
func expect[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !cmp.Equal(got, want, cmpopts.EquateEmpty(), cmp.AllowUnexported(slots{})) {
		tb.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// expectText checks that a text contains want. If want is empty, the text must be empty too.
func expectText(tb testing.TB, what, got, want string) {
	tb.Helper()
	if !strings.Contains(got, want) || (want == "" && got != "") {
		tb.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// expectNoFaultOfTheNode fails for anything that would make the condition RDMAHealthy False.
func expectNoFaultOfTheNode(tb testing.TB, p *Pool) {
	tb.Helper()
	expect(tb, "the faults of the node", blamesOf(&Snapshot{Pools: []*Pool{p}}).Node, nil)
}
