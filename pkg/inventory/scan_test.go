package inventory

import (
	"path"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestEachKindOfHostGivesItsDevices(t *testing.T) {
	t.Parallel()
	for name, shape := range fakehost.Shapes {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			shape.Build(h)
			var got []deviceView
			for _, d := range scan(t, h.Root).Devices {
				got = append(got, viewOf(d))
			}
			expectEqual(t, "the devices", got, devicesOfShapes[name])
		})
	}
}

// A false alarm takes capacity from sound nodes, and can drain them.
func TestNoSoundHostRaisesAnAlarm(t *testing.T) {
	t.Parallel()
	c, _ := config.Parse("test", []byte(`{"configList": [
		{"resourceName": "p0", "rdmaHcaMax": 1, "selectors": {"vendors": ["15b3", "8086", "14e4"]}},
		{"resourceName": "p1", "rdmaHcaMax": 1, "selectors": {"linkTypes": "ib"}},
		{"resourceName": "p2", "rdmaHcaMax": 1, "selectors": {"linkTypes": "roce"}},
		{"resourceName": "p3", "rdmaHcaMax": 1, "selectors": {"deviceIDs": "1021"}}
	]}`))
	isExpected := func(t pool.DeviceProblem) bool { return t.Cause == pool.Down || t.Cause == pool.Withheld }
	for name, shape := range fakehost.Shapes {
		if shape.IsFaulty {
			continue
		}
		h := newHost(t)
		shape.Build(h)
		h.Add(fakehost.Adapter{PCI: "0000:f0:00.0", ID: "8086:1521", Driver: "igb", Ports: fakehost.RoCE("mgmt")})
		h.Add(fakehost.Adapter{PCI: "0000:f1:00.0", Driver: "vfio-pci"})
		input := pool.Input{Config: c, Host: scan(t, h.Root), APIs: map[config.API]string{config.DevicePlugin: ""}}
		pools := pool.Settle(input, time.Now()).Pools
		expectEqual(t, "the number of pools", len(pools), 4)
		for _, p := range pools {
			problems := slices.DeleteFunc(p.DeviceProblems, isExpected)
			if len(problems)+len(p.OtherProblems) > 0 {
				t.Errorf("%s: %s has %v %v", name, p.Config.Name, problems, p.OtherProblems)
			}
		}
	}
}

func TestScanOutlastsAnyStuckFileOfADevice(t *testing.T) {
	t.Parallel()
	// Each adapter but the last has one stuck file.
	files := []string{"/ports/1/state", "/ports/1/rate", "/ports/1/link_layer", "/../../vpd", "/../../net/ib4/address"}
	adapters := fakehost.GPUNode(len(files) + 1)
	h := newHost(t, adapters...)
	for i, file := range files {
		t.Cleanup(h.Hang(path.Clean(h.Dir(adapters[i].Name) + file)))
	}
	devices := scan(t, h.Root).Devices
	for i, file := range files {
		expectEqual(t, file+": unanswered", devices[i].Unanswered, true)
		expectEqual(t, file+": the key", devices[i].Key, path.Base(adapters[i].PCI))
	}
	expectEqual(t, "the state of the sound adapter", devices[len(files)].Ports[0].State, rdma.Active)
}

func TestScanAsksTheFirmwareForLittle(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(2)...)
	h.AddBridges()
	h.SetState("mlx5_1", 1, fakehost.Down)
	s, spy := spiedScanner(h)
	const scans, activePorts, downPorts = 3, 5, 1
	for range scans {
		_, err := s.once()
		rig.Must(t, err)
	}
	for file, want := range map[string]int{
		"state":      scans * (activePorts + downPorts),
		"rate":       scans * activePorts,
		"phys_state": scans * downPorts,
		"vpd":        1, // only the read of a marked VPD shows
	} {
		expectEqual(t, "the reads of "+file, spy.count(file), want)
	}
}

func TestScanSomeReadsOnlyTheWantedDevices(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(2)...)
	h.Add(fakehost.Adapter{PCI: pf, Ports: fakehost.RoCE("plain")})
	host, err := ScanSome(h.Root, func(d rdma.Device) bool { return d.Files[0].Path == "/dev/infiniband/uverbs1" })
	rig.Must(t, err)
	expectEqual(t, "the other device is unidentified", host.Devices[0].Unidentified, true)
	expectEqual(t, "the wanted device", viewOf(host.Devices[1]), viewOf(scan(t, h.Root).Devices[1]))
	expectEqual(t, "the plain NICs", host.PlainNICs, nil)
	expectEqual(t, "the bare cards", host.BareCards, nil)
}

func TestANewDeviceGetsMoreTimeAndShowsWhatIsKnownSoFar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.GPUNode(1)...)
		s, spy := spiedScanner(h)
		spy.block(t, h.NetdevDir("ib0")+"/address")
		began := time.Now()
		d := rescan(t, s).Devices[0]
		expectEqual(t, "the wait", time.Since(began).Round(50*time.Millisecond), newDevicePatience*3/2) // its netdevs are stuck twice
		expectEqual(t, "the vendor", d.PCI.Vendor, "15b3")
		expectEqual(t, "unidentified", d.Unidentified, true)
	})
}

func TestASlowKnownDeviceKeepsItsLastAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.GPUNode(1)...)
		s, spy := spiedScanner(h)
		before := rescan(t, s)
		spy.block(t, h.NetdevDir("ib0")+"/address")
		began := time.Now()
		expectEqual(t, "the host", rescan(t, s), before)
		expectEqual(t, "the wait", time.Since(began), usualPatience+usualPatience/2) // the second read of its netdevs is stuck too
	})
}

func TestAScanCountsLinkDownsIfTheLastPollDid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.Adapter{Name: "mlx5_0", PCI: pf})
		s := newScanner(newTree(h.Root), nil)
		rescan(t, s)
		host := rescan(t, s)
		expectEqual(t, "counted before a poll", host.Devices[0].Ports[0].Counted, false)
		s.poll(t.Context(), host, Plan{Poll: map[string]Reads{pf: {Downs: true}}})
		expectEqual(t, "counted after a poll", rescan(t, s).Devices[0].Ports[0].Counted, true)
	})
}

func TestDefaultRoutesAreReadUntilThereAreSomeUnlessTheyAreFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t)
		s := newScanner(newTree(h.Root), nil)
		expectEqual(t, "unknown without a device", rescan(t, s).RoutesUnknown, true)
		h.Add(fakehost.GPUNode(1)...)
		expectEqual(t, "unknown with a device", rescan(t, s).RoutesUnknown, false)

		h.SetDefaultRoute("first")
		expectEqual(t, "the first route", rescan(t, s).DefaultRoutes, []rdma.DefaultRoute{{Netdev: "first"}})
		h.SetDefaultRoute("second")
		expectEqual(t, "a later route", rescan(t, s).DefaultRoutes, []rdma.DefaultRoute{{Netdev: "first"}})
		s.followRoutes = true
		expectEqual(t, "a followed route", rescan(t, s).DefaultRoutes, []rdma.DefaultRoute{{Netdev: "second"}})
	})
}

func TestCatchUpReadsASkippedDeviceOnceItIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.GPUNode(2)...)
		s, spy := spiedScanner(h)
		rescan(t, s)
		release := spy.block(t, h.Dir("mlx5_0")+"/ports/1/state")
		rescan(t, s)
		h.Write(h.Dir("mlx5_0")+"/board_id", "new")
		rescan(t, s) // it finds mlx5_0 busy
		readsBefore := spy.count("board_id")

		s.catchUp(t.Context())
		release()
		expectEqual(t, "the reads while the device was busy", spy.count("board_id"), readsBefore)
		s.catchUp(t.Context())
		expectEqual(t, "the board", hostOf(t, s).Devices[0].BoardID, "new")
		s.catchUp(t.Context())
		expectEqual(t, "the reads since it is free", spy.count("board_id"), readsBefore+1)
	})
}

// occupy makes a source busy until free is called.
func occupy[T any](s *source[T]) (free func()) { return s.read(func(T, func(T)) {}) }

func TestCatchUpReadsSkippedNetdevsOnceAllTheirSourcesAreFree(t *testing.T) {
	for name, occupyOne := range map[string]func(*scanner) func(){
		"loose netdevs": func(s *scanner) func() { return occupy(&s.loose) },
		"link facts":    func(s *scanner) func() { return occupy(&s.linkFacts) },
		"stuck netdevs": func(s *scanner) func() {
			s.stuckNetdevs.set(map[string][]rdma.Netdev{"an earlier device": nil})
			return occupy(&s.stuckNetdevs)
		},
		"routes": func(s *scanner) func() { return occupy(&s.routes) },
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newHost(t, fakehost.GPUNode(1)...)
			s := newScanner(newTree(h.Root), nil)
			catchUpReads := func() bool {
				s.loose.set(looseNetdevs{})
				index := s.netdevs()[0].Index
				s.linkFacts.set(map[int]linkFacts{index: {mayHaveMacvlans: true}})
				s.catchUp(t.Context())
				return s.loose.get().value.children != nil || !s.linkFacts.get().value[index].mayHaveMacvlans
			}
			free := occupyOne(s)
			rescan(t, s)
			expectEqual(t, name+": a read while busy", catchUpReads(), false)
			free()
			expectEqual(t, name+": a read once free", catchUpReads(), true)
			expectEqual(t, name+": a further read", catchUpReads(), false)
		})
	}
}
