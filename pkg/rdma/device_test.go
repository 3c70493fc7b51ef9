package rdma

import (
	"slices"
	"testing"
)

func TestAPortTellsItsStateAndWhatToCheck(t *testing.T) {
	const cable = "check the cable and the switch port"
	for _, c := range []struct {
		name                   string
		port                   Port
		wantStatus, wantAdvice string
	}{
		{name: "active", port: Port{State: Active}, wantStatus: "port 2 is ACTIVE"},
		{
			name: "init", port: Port{State: Init}, wantStatus: "port 2 is INIT",
			wantAdvice: "check that a subnet manager is running",
		},
		{
			name: "armed", port: Port{State: Armed}, wantStatus: "port 2 is ARMED",
			wantAdvice: "check that a subnet manager is running",
		},
		{
			name: "unknown", port: Port{State: Unknown},
			wantStatus: "port 2 is UNKNOWN: its state cannot be read from sysfs",
		},
		{
			name: "no answer", port: Port{State: NoAnswer},
			wantStatus: "port 2 does not answer: the adapter's firmware may be stuck", wantAdvice: "see dmesg",
		},
		{
			name: "no link", port: Port{State: Down, PhysState: "Polling", LinkLayer: InfiniBand},
			wantStatus: "port 2 is DOWN", wantAdvice: cable,
		},
		{
			name: "disabled", port: Port{State: Down, PhysState: "Disabled"},
			wantStatus: "port 2 is DOWN", wantAdvice: "check that its interface is up, and that its cable is plugged in",
		},
		{
			name: "InfiniBand with a link", port: Port{State: Down, PhysState: "LinkUp", LinkLayer: InfiniBand},
			wantStatus: "port 2 is DOWN",
			wantAdvice: "its physical link is up. If the adapter is a VF, give it a GUID, " +
				"and turn on virtualization in the subnet manager",
		},
		{
			name: "Ethernet with a link", port: Port{State: Down, PhysState: "LinkUp", LinkLayer: Ethernet},
			wantStatus: "port 2 is DOWN", wantAdvice: cable,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.port.Number = 2
			if got := c.port.Status(); got != c.wantStatus {
				t.Errorf("the status is %q, want %q", got, c.wantStatus)
			}
			if got := c.port.Advice(); got != c.wantAdvice {
				t.Errorf("the advice is %q, want %q", got, c.wantAdvice)
			}
			want := c.wantStatus
			if c.wantAdvice != "" {
				want += ": " + c.wantAdvice
			}
			if got := c.port.String(); got != want {
				t.Errorf("the whole text is %q, want %q", got, want)
			}
		})
	}
}

func TestADeviceMissesOnlyFilesThatItIsSureToGet(t *testing.T) {
	everyKind := []FileKind{Uverbs, RDMACM, Umad, Issm, Ucm}
	for _, c := range []struct {
		name                     string
		ports                    []LinkLayer
		subPorts                 int
		has, wanted, wantMissing []FileKind
	}{
		{name: "it has all", ports: []LinkLayer{InfiniBand}, has: everyKind, wanted: everyKind},
		{
			name: "it has none", ports: []LinkLayer{InfiniBand}, wanted: everyKind,
			wantMissing: []FileKind{Uverbs, RDMACM, Umad},
		},
		{
			name: "uverbs is needed even if it is not wanted", ports: []LinkLayer{InfiniBand},
			wantMissing: []FileKind{Uverbs},
		},
		{
			name: "Ethernet may get no umad", ports: []LinkLayer{Ethernet}, has: []FileKind{Uverbs},
			wanted: []FileKind{Umad},
		},
		{
			name: "each InfiniBand port gets a umad", ports: []LinkLayer{InfiniBand, InfiniBand},
			has: []FileKind{Uverbs, Umad}, wanted: []FileKind{Umad}, wantMissing: []FileKind{Umad},
		},
		{
			name: "so does each port of a sub-device", ports: []LinkLayer{InfiniBand}, subPorts: 1,
			has: []FileKind{Uverbs, Umad}, wanted: []FileKind{Umad}, wantMissing: []FileKind{Umad},
		},
	} {
		d := Device{SubPorts: c.subPorts}
		for _, layer := range c.ports {
			d.Ports = append(d.Ports, Port{LinkLayer: layer})
		}
		for _, kind := range c.has {
			d.Files = append(d.Files, File{Kind: kind})
		}
		if got := d.Missing(c.wanted); !slices.Equal(got, c.wantMissing) {
			t.Errorf("%s: it misses %v, want %v", c.name, got, c.wantMissing)
		}
	}
}

func TestAFilesKindTellsItsModuleAndWhetherItManagesTheFabric(t *testing.T) {
	for _, c := range []struct {
		path        string
		wantKind    FileKind
		wantModule  string
		wantManages bool
	}{
		{path: "/dev/infiniband/uverbs12", wantKind: Uverbs, wantModule: "ib_uverbs"},
		{path: "/dev/infiniband/rdma_cm", wantKind: RDMACM, wantModule: "rdma_ucm"},
		{path: "/dev/infiniband/ucm0", wantKind: Ucm, wantModule: "ib_ucm"},
		{path: "/dev/infiniband/umad0", wantKind: Umad, wantModule: "ib_umad", wantManages: true},
		{path: "/dev/infiniband/issm9", wantKind: Issm, wantModule: "ib_umad", wantManages: true},
	} {
		kind := KindOf(c.path)
		if kind != c.wantKind {
			t.Errorf("%s is of the kind %q, want %q", c.path, kind, c.wantKind)
		}
		if got := kind.Module(); got != c.wantModule {
			t.Errorf("%s comes from the module %q, want %q", c.path, got, c.wantModule)
		}
		if got := kind.Manages(); got != c.wantManages {
			t.Errorf("%s manages the fabric: %t, want %t", c.path, got, c.wantManages)
		}
	}
}

func TestAPKeyWithoutItsTopBitIsLimited(t *testing.T) {
	for key, want := range map[PKey]bool{"0xffff": false, "0x8001": false, "0x7fff": true, "0x0001": true, "": false, "junk": false} {
		if got := key.IsLimited(); got != want {
			t.Errorf("%q: got %t, want %t", key, got, want)
		}
	}
}
