package report

import (
	"net/netip"
	"testing"
)

func TestTableShowsADashForWhatIsUnknown(t *testing.T) {
	explanation := Explanation{Devices: []Device{
		{
			Name:       "mlx5_0",
			Kind:       "pf",
			PCIAddress: "0000:3b:00.0",
			Vendor:     "15b3",
			DeviceID:   "1021",
			Driver:     "mlx5_core",
			BoardID:    "MT_1",
			Firmware:   "28.1",
			PCIe:       []PCIeLink{{Speed: 32, Width: 8}, {Speed: 16, Width: 16}},
			Ports: []Port{{
				Number: 1, LinkType: "infiniband", State: "ACTIVE", RateGbps: 400, MTU: 4092, PKey: "0x7fff", Membership: "limited",
				Subnets: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("fd00::/64")},
			}},
			Netdevs: []string{"ib0", "ib0.8001"},
		},
		{Name: "rxe0", Kind: "software", NUMANode: -1, Ports: []Port{{Number: 1, LinkType: "ether", State: "DOWN"}}},
	}}
	expectEqual(t, "\n"+explanation.deviceTable(), `
DEVICE  KIND      PCI ADDRESS   ID         DRIVER     BOARD  NUMA
mlx5_0  pf        0000:3b:00.0  15b3:1021  mlx5_core  MT_1   0
rxe0    software  -             -          -          -      -

DEVICE  PORTS             NETDEVS
mlx5_0  1 ib ACTIVE 400G  ib0 ib0.8001
rxe0    1 eth DOWN        -

DEVICE  FIRMWARE  PCIE           MTU   P_KEY           SUBNETS
mlx5_0  28.1      x8 at 32 GT/s  4092  0x7fff limited  10.0.0.0/24, fd00::/64
rxe0    -         -              -     -               -
`)
}

func TestPortsThatAreAlikeAreJoinedIntoRanges(t *testing.T) {
	ports := []Port{{Number: 1, LinkType: "infiniband", State: "ACTIVE", RateGbps: 2.5}}
	for _, number := range []int{2, 3, 4, 6, 8, 9} {
		ports = append(ports, Port{Number: number, LinkType: "infiniband", State: "DOWN"})
	}
	expectEqual(t, portsCell(ports), "1 ib ACTIVE 2.5G, 2-4,6,8-9 ib DOWN")
}
