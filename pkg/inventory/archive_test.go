package inventory

import (
	"bytes"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// replay archives a host, and returns that scan, the archive, and a scan of the unpacked archive.
func replay(t *testing.T, h *fakehost.Host) (original rdma.Host, archive []byte, replayed rdma.Host) {
	t.Helper()
	var buffer bytes.Buffer
	original, err := Archive(&buffer, h.Root)
	rig.Must(t, err)
	dir := t.TempDir()
	rig.Must(t, Unpack(gzipped(t, buffer.Bytes()), dir))
	return original, buffer.Bytes(), scan(t, dir)
}

func TestSnapshotOfEachKindOfHostScansTheSame(t *testing.T) {
	t.Parallel()
	const moreFacts = `, "exclusive": true, "altNames": {"ib0": ["ibp19s0"]}, "defaultRoutes": [{"netdev": "eno1"}]}`
	for name, shape := range fakehost.Shapes {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			shape.Build(h)
			facts, err := os.ReadFile(h.Path(factsFile))
			rig.Must(t, err)
			h.Write(factsFile, strings.TrimSuffix(string(facts), "}\n")+moreFacts)
			h.Write(path.Join(h.Dir("mlx5_0"), "unread"), "")

			original, archive, replayed := replay(t, h)
			expectEqual(t, "the replayed host", replayed, original)
			for _, private := range []string{"unread", h.Root, fakehost.Serial} {
				if bytes.Contains(archive, []byte(private)) {
					t.Errorf("the archive has %q", private)
				}
			}
		})
	}
}

func TestASnapshotUnpackedByTarKeepsWhatShowsADegradedNode(t *testing.T) {
	h := newHost(t,
		fakehost.Adapter{Name: "mlx5_bond_0", PCI: pf, Ports: fakehost.RoCE("p0")},
		fakehost.Adapter{PCI: pf2, Ports: fakehost.RoCE("p1")},
		fakehost.Adapter{PCI: "0000:69:00.0"},
		fakehost.Adapter{Name: "hlib_0", PCI: "0000:b0:00.0"},
	)
	h.Write(functionDir(h, "hlib_0")+"/class", "0x120000")
	h.Bond("bond0", "p0", "p1")
	h.SetBondLink("p1", "down")
	h.SetPCIe("mlx5_bond_0", "8.0 GT/s PCIe", 8)

	original, archive, _ := replay(t, h)
	untar := exec.CommandContext(t.Context(), "tar", "-x")
	untar.Stdin = bytes.NewReader(archive)
	untar.Dir = t.TempDir()
	rig.Must(t, untar.Run())
	host := scan(t, untar.Dir)

	expectEqual(t, "the replayed host", host, original)
	expectEqual(t, "the bare cards", cardAddresses(host), []string{"0000:69:00.0"})
	expectEqual(t, "the kind of hlib_0", host.Devices[0].Kind, rdma.Accelerator)
	lag := host.Devices[1]
	expectEqual(t, "the PCIe link", lag.PCIe, []rdma.PCIeLink{{Speed: 8, MaxSpeed: 32, Width: 8, MaxWidth: 16}})
	wantBond := rdma.Membership{Name: "bond0", Down: true, Shares: true}
	expectEqual(t, "the second link of the bond", lag.BondLinks(lag.Ports[0])[1].Bond, wantBond)
}

func TestASnapshotRecordsNetlinksFactsAndNoIPAddress(t *testing.T) {
	routes := []rdma.DefaultRoute{{Netdev: "eth0"}}
	host := rdma.Host{Model: "Acme R1", Exclusive: true, DefaultRoutes: routes, Devices: []rdma.Device{
		{
			Name: "mlx5_0", SubDevices: []string{"smi0"},
			Ports: []rdma.Port{{Number: 1, Netdev: "eth0"}, {Number: 2}},
			Netdevs: []rdma.Netdev{{
				Name: "eth0", AltNames: []string{"enp59s0"}, MayHaveMacvlans: true,
				Addresses: prefixes("192.0.2.7/24", "192.0.2.8/24", "198.51.100.1/32"),
			}},
		},
		{Name: "mlx5_1", Unanswered: true, Ports: []rdma.Port{{Number: 1}}, Netdevs: []rdma.Netdev{{Name: "ib1", IPoIBAddresses: prefixes("203.0.113.9/24")}}},
	}}
	expectEqual(t, "the facts", factsOf(host), netlinkFacts{
		Version:        1,
		Exclusive:      true,
		AltNames:       map[string][]string{"eth0": {"enp59s0"}},
		Subnets:        map[string][]netip.Prefix{"eth0": prefixes("192.0.2.0/24", "198.51.100.0/32")},
		Routes:         map[string]map[netip.Prefix][]rdma.Route{},
		Model:          "Acme R1",
		IPoIBSubnets:   map[string][]netip.Prefix{"ib1": prefixes("203.0.113.0/24")},
		LeasedSubnets:  map[string][]netip.Prefix{},
		MacvlanParents: []string{"eth0"},
		DefaultRoutes:  routes,
		PortNetdevs:    map[string]map[int]string{"mlx5_0": {1: "eth0"}},
		Parents:        map[string]string{"smi0": "mlx5_0"},
		Unanswered:     []string{"mlx5_1"},
	})
}

func TestFactsThatCannotBeUsedFailTheScanAndTheSnapshot(t *testing.T) {
	for _, c := range []struct {
		name  string
		spoil func(h *fakehost.Host)
		want  string
	}{
		{
			name:  "another version",
			spoil: func(h *fakehost.Host) { h.Write(factsFile, `{"version": 2}`) },
			want:  "version 1, not 2",
		},
		{name: "not JSON", spoil: func(h *fakehost.Host) { h.Write(factsFile, "{") }, want: "unexpected end of JSON"},
		{name: "unreadable", spoil: func(h *fakehost.Host) { h.Break(factsFile) }, want: factsFile},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHost(t, fakehost.GPUNode(1)...)
			c.spoil(h)
			_, err := Scan(h.Root, nil)
			expectError(t, err, c.want)
			_, err = Archive(io.Discard, h.Root)
			expectError(t, err, c.want)
		})
	}
}
