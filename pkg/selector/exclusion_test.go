package selector

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestOnlyANameMakesAnExclusion(t *testing.T) {
	for _, c := range []struct {
		device  rdma.Device
		exclude Selector
		// want is zero if there is no exclusion.
		want Exclusion
	}{
		{device: twoPorts, exclude: Selector{IfNames: {"eth*"}}, want: Exclusion{Key: IfNames, Name: "eth1", Index: 5}},
		{device: twoPorts, exclude: Selector{IfNames: {"ibp59s0"}}, want: Exclusion{Key: IfNames, Name: "ibp59s0"}},
		{
			device: twoPorts, exclude: Selector{Vendors: {"15b3"}, RDMADevices: {"mlx4_*"}},
			want: Exclusion{Key: RDMADevices, Name: "mlx4_0"},
		},
		{device: vfInPod, exclude: Selector{PFNames: {"p0"}}, want: Exclusion{Key: PFNames, Name: "p0"}},
		{device: twoPorts, exclude: Selector{Vendors: {"15b3"}}},
		{device: twoPorts, exclude: Selector{IfNames: {"other"}}},
	} {
		got, found := Compile(nil, c.exclude).Exclusion(c.device)
		if got != c.want || found != (c.want != Exclusion{}) {
			t.Errorf("%s by %v: got %+v, %t, want %+v", c.device.Name, c.exclude, got, found, c.want)
		}
	}
}

func TestADeviceWhoseNameIsOnlyMissingIsNotRenamed(t *testing.T) {
	oneNetdevInPod := twoPorts
	oneNetdevInPod.Netdevs = twoPorts.Netdevs[1:]
	for _, c := range []struct {
		name   string
		key    Key
		device rdma.Device
		want   bool
	}{
		{name: "a netdev for each port", key: IfNames, device: twoPorts, want: true},
		{name: "one netdev of two in a pod", key: IfNames, device: oneNetdevInPod, want: false},
		{name: "no netdev", key: IfNames, device: vfInPod, want: false},
		{name: "a PF with a name", key: PFNames, device: vfInPod, want: true},
		{name: "a PF without a name", key: PFNames, device: rdma.Device{Kind: rdma.VF}, want: false},
	} {
		if got := (Exclusion{Key: c.key, Name: "old"}).Renamed(c.device); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}

func TestAnExclusionHoldsWhileItsNameIsOnlyMissing(t *testing.T) {
	host := rdma.Host{Devices: []rdma.Device{twoPorts, vfInPod, rxe}}
	matcher := Compile(nil, Selector{IfNames: {"eth*", "bond*"}, PFNames: {"p0"}, RDMADevices: {"mlx*"}})
	for _, c := range []struct {
		name      string
		exclusion Exclusion
		want      bool
	}{
		{name: "a netdev in a pod", exclusion: Exclusion{Key: IfNames, Name: "eth9", Index: 9}, want: true},
		{name: "a missing name without an index", exclusion: Exclusion{Key: IfNames, Name: "eth9"}, want: true},
		{name: "a bond above other devices", exclusion: Exclusion{Key: IfNames, Name: "bond0", Index: 6}, want: true},
		{name: "the PF of other devices", exclusion: Exclusion{Key: PFNames, Name: "p0"}, want: true},
		{name: "a name that left the config", exclusion: Exclusion{Key: IfNames, Name: "ens9", Index: 9}},
		{name: "a renamed netdev", exclusion: Exclusion{Key: IfNames, Name: "eth9", Index: 5}},
		{name: "the name of another netdev", exclusion: Exclusion{Key: IfNames, Name: "eth1", Index: 9}},
		{name: "the name of another device", exclusion: Exclusion{Key: RDMADevices, Name: "mlx4_0"}},
	} {
		if got := matcher.StillExcludes(c.exclusion, host); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}

func TestADeviceIsUnnamedWhileAnExcludedNameMayStillCome(t *testing.T) {
	for _, c := range []struct {
		name     string
		excluded Key
		device   rdma.Device
		want     Key
	}{
		{name: "no netdev", excluded: IfNames, device: intel, want: IfNames},
		{name: "a netdev", excluded: IfNames, device: twoPorts},
		{name: "a VF whose PF has no netdev", excluded: PFNames, device: rdma.Device{Kind: rdma.VF}, want: PFNames},
		{name: "an SF whose PF has no netdev", excluded: PFNames, device: rdma.Device{Kind: rdma.SF}, want: PFNames},
		{name: "a VF whose PF has a netdev", excluded: PFNames, device: vfInPod},
		{name: "a PF", excluded: PFNames, device: intel},
		{name: "no name is excluded", excluded: Vendors, device: rdma.Device{Kind: rdma.VF}},
	} {
		if got := Compile(nil, Selector{c.excluded: {"x"}}).Unnamed(c.device); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
