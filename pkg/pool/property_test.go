package pool

// These tests run the plugin on each sound kind of simulated host, through random lives.

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

// A life is a node on which random things happen. After each of them it calls check.
type life struct {
	*testNode
	random *rand.Rand
	// host is the node's hardware once it has booted.
	host  rdma.Host
	story []string
	check func()
}

// forEachLife runs a test with several seeds on each sound host.
func forEachLife(t *testing.T, test func(l *life)) {
	t.Helper()
	const seeds = 20
	shapes := maps.Clone(fakehost.Shapes)
	shapes["eight rails"] = fakehost.Shape{Build: func(h *fakehost.Host) { h.Add(fakehost.GPUNode(8)...) }}
	for name, shape := range shapes {
		if shape.IsFaulty {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			simulated := fakehost.New(t.TempDir())
			shape.Build(simulated)
			simulated.Add(fakehost.Adapter{PCI: "0000:f0:00.0", ID: "8086:1521", Driver: "igb", Ports: fakehost.RoCE("mgmt")})
			scanned, err := inventory.Scan(simulated.Root, nil)
			if err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(seeds) {
				l := &life{testNode: newNode(t, ""), random: rand.New(rand.NewPCG(seed, 0)), story: []string{fmt.Sprint("seed ", seed)}}
				l.host = l.withOddities(scanned)
				test(l)
			}
		})
	}
}

func oneOf[T any](l *life, choices ...T) T { return choices[l.random.IntN(len(choices))] }

func (l *life) oneIn(n int) bool { return l.random.IntN(n) == 0 }

// edited returns a copy of a host with a change to each device.
func edited(host rdma.Host, edit func(i int, d *rdma.Device)) rdma.Host {
	host.Devices = slices.Clone(host.Devices)
	for i := range host.Devices {
		d := &host.Devices[i]
		d.Ports, d.Netdevs, d.Files = slices.Clone(d.Ports), slices.Clone(d.Netdevs), slices.Clone(d.Files)
		edit(i, d)
	}
	return host
}

func withPortsDown(d *rdma.Device) {
	for i := range d.Ports {
		d.Ports[i].State, d.Ports[i].RateGbps = rdma.Down, 0
	}
}

// withOddities gives a host what sound hosts have: uncabled ports, slow slots, addresses of all kinds and an uplink.
func (l *life) withOddities(host rdma.Host) rdma.Host {
	var uplinks []string
	host = edited(host, func(i int, d *rdma.Device) {
		if l.oneIn(4) && len(d.BondLinks(d.Ports[0])) == 0 {
			withPortsDown(d)
		}
		if l.oneIn(4) {
			d.PCIe = []rdma.PCIeLink{{Speed: 16, MaxSpeed: 16, Width: 8, MaxWidth: 8, UpperEndIsLess: true}}
		}
		if len(d.Netdevs) == 0 || d.Netdevs[0].LinkLayer != rdma.Ethernet {
			return
		}
		n := &d.Netdevs[0]
		address := netip.MustParsePrefix(fmt.Sprintf("192.168.%d.7/%d", 20+i%2, oneOf(l, 24, 24, 24, 31)))
		if l.oneIn(5) {
			n.Leases = []netip.Prefix{address}
		} else if !l.oneIn(5) {
			n.Addresses, n.MayHaveMacvlans = []netip.Prefix{address}, l.oneIn(6)
		}
		uplinks = append(uplinks, n.Name)
	})
	return routed(host, oneOf(l, append(uplinks, "mgmt")...))
}

// selectorOn returns a selector with some of the host's own values, and perhaps a typo.
func (l *life) selectorOn(keys ...selector.Key) string {
	key := oneOf(l, keys...)
	typos := map[selector.Key]string{
		selector.Vendors: "8086", selector.DeviceIDs: "1521", selector.LinkTypes: "ib", selector.Kinds: "pf",
		selector.NUMANodes: "3", selector.PCIAddresses: "0000:f0:00.0", selector.IfNames: "mgmt",
	}
	values := []string{}
	for _, d := range l.host.Devices {
		if !l.oneIn(3) {
			values = append(values, key.Values(d)...)
		}
	}
	if len(values) == 0 || l.oneIn(4) {
		values = append(values, map[bool]string{true: typos[key], false: "typo"}[typos[key] != ""])
	}
	text, _ := json.Marshal(map[selector.Key][]string{key: values}) //nolint:errchkjson // It has only strings.
	return string(text)
}

// rules returns the keys of a pool that do not select.
func (l *life) rules() string {
	network := func(n int) string {
		return fmt.Sprintf(`{"hostSubnet": "192.168.%d.0/24", "podSubnet": "10.%d.0.0/16"}`, n, n)
	}
	return oneOf(l, "", "", needsAll, needsTwo, needsActive, noGrace, `"health": false, `, `"health": {"minActiveDevices": 9}, `,
		`"health": {"minRateGbps": 400}, `, `"health": {"minRateGbps": 800, "minActiveDevices": "all"}, `, `"health": {"maxFlaps": 3}, `) +
		oneOf(l, "", "", `"networks": [`+network(20)+`,`+network(21)+`], `, `"networks": [`+network(20)+`,`+network(12)+`], `) +
		oneOf(l, "", "", `"deviceFiles": ["uverbs", "rdma_cm", "umad"], `) +
		oneOf(l, "", perDevice) + oneOf(l, "", "", memlock) + oneOf(l, "", "", nccl)
}

func (l *life) anyConfig() string {
	var entries []string
	for _, name := range oneOf(l, []string{"a"}, []string{"a"}, []string{"a", "b"}, []string{"b"}) {
		entries = append(entries, entry(`"resourceName": "`+name+`", `+l.rules()+
			`"selectors": `+oneOf(l, `{"vendors": "15b3"}`, l.selectorOn(selector.Keys()...))+", "+
			oneOf(l, "", "", `"exclude": `+l.selectorOn(selector.IfNames, selector.PCIAddresses, selector.RDMADevices)+", ")+
			oneOf(l, "", `"withholdUplink": true, `)+oneOf(l, "", "", "", `"nodeSelector": {"a": "b"}, `)+oneOf(l, "", "", "", forDRA)))
	}
	return `{"configList": [` + strings.Join(entries, ", ") + `]}`
}

func (l *life) tell(event string) { l.story = append(l.story, event) }

// see scans a host, and lets some time pass. It checks each snapshot on the way.
func (l *life) see(host rdma.Host, d time.Duration) {
	l.scan(host)
	l.check()
	for end := l.now.Add(d); l.now.Before(end); l.check() {
		step := end.Sub(l.now)
		if !l.last.Expires.IsZero() {
			step = min(step, l.last.Expires.Sub(l.now))
		}
		l.wait(step)
	}
}

// editConfig brings a new config into force.
func (l *life) editConfig() {
	text := l.anyConfig()
	l.tell(text)
	l.in.Config, _ = config.Parse("test", []byte(text))
}

// restartPlugin starts an instance to which netlink and the API server may answer late.
func (l *life) restartPlugin() {
	l.tell("restart")
	l.restart()
	if l.oneIn(2) {
		labels := l.in.Labels
		l.in.Labels = nil
		l.see(edited(l.host, func(_ int, d *rdma.Device) { netlinkPending(d) }), 20*time.Second)
		l.in.Labels = labels
	}
}

// rebootHost lets the drivers, the files, the links and the addresses come one after the other, within four minutes.
func (l *life) rebootHost(mayRenumber bool) {
	l.reboot()
	if mayRenumber && l.oneIn(3) {
		l.tell("new PCI addresses")
		l.host = renumbered(l.host, l.random)
	}
	l.tell("reboot")
	withoutDrivers := l.host
	withoutDrivers.Devices = nil
	for _, d := range l.host.Devices {
		if d.Kind == rdma.PF {
			withoutDrivers.BareCards = append(slices.Clip(withoutDrivers.BareCards), rdma.Card{PCI: d.PCI, LinkLayer: d.Ports[0].LinkLayer})
		}
	}
	withoutAddresses := edited(l.host, func(_ int, d *rdma.Device) {
		for i := range d.Netdevs {
			d.Netdevs[i].Addresses = nil
		}
	})
	withoutLinks := edited(withoutAddresses, func(_ int, d *rdma.Device) { withPortsDown(d) })
	withoutFiles := edited(withoutLinks, func(_ int, d *rdma.Device) { d.Files = nil })
	for _, stage := range []rdma.Host{withoutDrivers, withoutFiles, withoutLinks, withoutAddresses} {
		if l.oneIn(2) {
			l.see(stage, oneOf(l, time.Second, time.Minute))
		}
	}
}

// renumbered gives each PF of a host a PCI domain of its own, as a cloud does.
func renumbered(host rdma.Host, random *rand.Rand) rdma.Host {
	return edited(host, func(_ int, d *rdma.Device) {
		if d.Kind != rdma.PF {
			return
		}
		domain := fmt.Sprintf("%08x", random.Uint32()|1<<28)
		d.PCI.Address, d.Partners = domain+":00:00.0", slices.Clone(d.Partners)
		d.Key = d.PCI.Address
		for i := range d.Partners {
			d.Partners[i] = fmt.Sprint(domain, ":00:00.", i+1)
		}
	})
}

func (l *life) fail(what string) {
	l.tb.Helper()
	var problems []Problem
	for _, p := range l.last.Pools {
		problems = append(problems, diagnosis{problem: p.MainProblem(), devices: p.DeviceProblems, others: p.OtherProblems}.all()...)
	}
	l.tb.Fatalf("%s, %v after the boot\n%s\nThe problems: %+v\nThe histories: %+v",
		what, l.now.Sub(l.in.BootTime), strings.Join(l.story, "\n"), problems, l.in.Memory.Adapters)
}

func TestNoConfigRestartOrRebootBlamesASoundNode(t *testing.T) {
	forEachLife(t, func(l *life) {
		l.check = func() {
			if len(blamesOf(l.last).Node) > 0 {
				l.fail("a sound node has the blame")
			}
		}
		l.editConfig()
		for range 30 {
			l.see(l.host, oneOf(l, 0, time.Minute, time.Hour))
			switch l.random.IntN(7) {
			case 0, 1, 2:
				l.editConfig()
			case 3:
				l.in.UseCDI, l.in.NoHookDir, l.in.APIs = l.oneIn(2), l.oneIn(4), oneOf(l, plainBinary, draBinary)
				l.in.Labels = oneOf(l, map[string]string{"a": "b"}, map[string]string{}, nil)
				l.restartPlugin()
			case 4, 5:
				l.rebootHost(true)
			default:
				l.tell("SIGHUP")
				l.sighup()
			}
		}
	})
}

// breakOne takes an adapter or a link from a pool. It reports false if the pool has none that works.
func (l *life) breakOne() bool {
	works := func(m Member) bool { return !m.Device.IsVirtual() && !m.Problem.Exists() }
	members := slices.DeleteFunc(slices.Clone(l.pool().Members), func(m Member) bool { return !works(m) })
	if len(members) == 0 {
		return false
	}
	victim := oneOf(l, members...)
	isVictim := func(d rdma.Device) bool { return d.Key == victim.Device.Key }
	if l.oneIn(2) {
		l.tell(victim.Device.Name + " is gone")
		l.host.Devices = slices.DeleteFunc(slices.Clone(l.host.Devices), isVictim)
		if victim.Device.Kind == rdma.PF && l.oneIn(2) {
			l.host.BareCards = append(slices.Clip(l.host.BareCards), rdma.Card{PCI: victim.Device.PCI})
		}
		return true
	}

	l.tell(victim.Device.Name + " has lost a link")
	port := victim.Ports[slices.IndexFunc(victim.Ports, func(p rdma.Port) bool { return p.State == rdma.Active })]
	l.host = edited(l.host, func(_ int, d *rdma.Device) {
		if !isVictim(*d) {
			return
		}
		if d.PhysicalPortsUnknown { // one port alone may be a representor's
			withPortsDown(d)
		}
		d.Ports[slices.Index(victim.Device.Ports, port)] = rdma.Port{Number: port.Number, LinkLayer: port.LinkLayer, State: rdma.Down}
		if len(d.Netdevs) > 0 && l.oneIn(2) {
			d.Netdevs[0].Addresses = nil
		}
	})
	return true
}

func TestANodeThatHasLostAnAdapterOrALinkKeepsTheBlameUntilItIsMendedOrAccepted(t *testing.T) {
	forEachLife(t, func(l *life) {
		keys := l.rules() + oneOf(l, "", `"withholdUplink": true, `) + `"selectors": {"kinds": ["pf", "vf", "software"]}`
		l.tell(keys)
		l.in.Config, l.check = configOf(l.tb, entry(keys)), func() {}
		l.see(l.host, time.Minute)
		sound := l.host
		if !l.breakOne() {
			return
		}
		// If the fault has come with a reboot, the node has five minutes. A fault must have lasted to count at once after a reboot.
		if l.oneIn(3) {
			l.rebootHost(false)
			l.see(l.host, returnTime)
		}
		l.see(l.host, briefTime+lastingTime)

		// A host that is still booting is not checked. One for which netlink has not answered must not count as sound.
		expectBlameOrDoubt := func() {
			if len(blamesOf(l.last).Node) == 0 && !l.last.Undecided {
				l.fail("a broken node counts as sound")
			}
		}
		expectBlame := func() {
			if len(blamesOf(l.last).Node) == 0 {
				l.fail("a broken node has no blame")
			}
		}
		hasNewAddresses := false
		for range 8 {
			l.check = expectBlame
			l.see(l.host, oneOf(l, 0, time.Minute, time.Hour))
			l.check = func() {}
			if l.oneIn(4) {
				l.tell("a typo and its undo")
				l.edit(`"selectors": {"vendors": "15b4"}`).wait(time.Minute).edit(keys)
				continue
			}
			if l.oneIn(2) {
				l.check = expectBlameOrDoubt
				l.restartPlugin()
				continue
			}
			before := l.host.Devices
			l.rebootHost(true)
			if len(before) > 0 && &before[0] != &l.host.Devices[0] {
				hasNewAddresses = true
				l.see(l.host, returnTime)
			}
		}

		l.see(l.host, 0)
		if !hasNewAddresses && l.oneIn(2) {
			l.tell("mended")
			l.host = sound
		} else {
			l.tell("SIGHUP")
			l.sighup()
		}
		l.check = func() {
			if len(blamesOf(l.last).Node) > 0 {
				l.fail("the blame stays")
			}
		}
		l.see(l.host, time.Minute)
		l.reboot()
		l.see(l.host, time.Hour)
	})
}
