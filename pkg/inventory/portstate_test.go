package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestAPortIsReadOnlyAsFarAsNeeded(t *testing.T) {
	var (
		activeAt100 = rdma.Port{State: rdma.Active, PhysState: "LinkUp", RateGbps: 100}
		activeAt400 = rdma.Port{State: rdma.Active, PhysState: "LinkUp", RateGbps: 400}
		disabled    = rdma.Port{State: rdma.Down, PhysState: "Disabled"}
		polling     = rdma.Port{State: rdma.Down, PhysState: "Polling"}
	)
	counted := func(downs int) rdma.Port {
		p := polling
		p.Counted, p.Downs = true, downs
		return p
	}
	h := newHost(t)
	h.Write("/port/rate", "400 Gb/sec (4X NDR)")
	h.Write("/port/phys_state", "2: Polling")
	countDowns := Reads{Downs: true}
	for _, c := range []struct {
		name           string
		state, counter string
		reads          Reads
		last, want     rdma.Port
	}{
		{name: "still active", state: fakehost.Active, last: activeAt100, want: activeAt100},
		{name: "with the rate", state: fakehost.Active, reads: Reads{Rate: true}, last: activeAt100, want: activeAt400},
		{name: "come up", state: fakehost.Active, last: polling, want: activeAt400},
		{name: "gone down", state: fakehost.Down, last: activeAt100, want: polling},
		{name: "still down", state: fakehost.Down, reads: Reads{Rate: true}, last: disabled, want: disabled},
		{name: "counted", state: fakehost.Down, counter: "3", reads: countDowns, want: counted(3)},
		{name: "a large count", state: fakehost.Down, counter: "900", reads: countDowns, want: counted(rdma.NoCount)},
		{name: "no counter", state: fakehost.Down, reads: countDowns, want: counted(rdma.NoCount)},
		{name: "no longer counted", state: fakehost.Down, counter: "3", last: counted(3), want: polling},
	} {
		h.Write("/port/state", c.state)
		h.Write("/port/counters/link_downed", c.counter)
		expectEqual(t, c.name, newTree(h.Root).portState("/port", c.last, c.reads), c.want)
	}
}

func TestOnlyAPlausibleNumberIsARate(t *testing.T) {
	for text, want := range map[string]float64{
		"400 Gb/sec (4X NDR)": 400,
		"2.5 GT/s PCIe":       2.5,
		"Unknown":             0,
		"-1 Gb/sec":           0,
		"1e9 Gb/sec":          0,
		"NaN":                 0,
		"Inf":                 0,
	} {
		expectEqual(t, text, parseRate(text), want)
	}
}

func TestOnlyAFullScanAsksForAPKey(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	h.Add(fakehost.Adapter{Name: "roce", PCI: "0000:f0:00.0", Ports: fakehost.RoCE("eth0")})
	h.Write(h.Dir("roce")+"/ports/1/pkeys/0", "0xffff")
	s := newScanner(newTree(h.Root), nil)
	for _, step := range []struct {
		name, state, inSysfs string
		isFull               bool
		want                 rdma.PKey
	}{
		{name: "a usual scan", state: fakehost.Active, inSysfs: "0xffff"},
		{name: "a full scan", state: fakehost.Active, inSysfs: "0x7fff", isFull: true, want: "0x7fff"},
		{name: "the next usual scan", state: fakehost.Active, inSysfs: "0xffff", want: "0x7fff"},
		{name: "a port that is down", state: fakehost.Down, inSysfs: "0xffff", isFull: true},
	} {
		h.SetState("mlx5_0", 1, step.state)
		h.Write(h.Dir("mlx5_0")+"/ports/1/pkeys/0", step.inSysfs)
		s.isFull = step.isFull
		devices := rescan(t, s).Devices
		expectEqual(t, step.name, devices[0].Ports[0].PKey, step.want)
		expectEqual(t, step.name+", on Ethernet", devices[1].Ports[0].PKey, "")
	}
}
