package report

import (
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
			Ports:      []Port{{Number: 1, LinkType: "infiniband", State: "ACTIVE", RateGbps: 400}},
			Netdevs:    []string{"ib0", "ib0.8001"},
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
`)
}

func TestPortsThatAreAlikeAreJoinedIntoRanges(t *testing.T) {
	ports := []Port{{Number: 1, LinkType: "infiniband", State: "ACTIVE", RateGbps: 2.5}}
	for _, number := range []int{2, 3, 4, 6, 8, 9} {
		ports = append(ports, Port{Number: number, LinkType: "infiniband", State: "DOWN"})
	}
	expectEqual(t, portsCell(ports), "1 ib ACTIVE 2.5G, 2-4,6,8-9 ib DOWN")
}
