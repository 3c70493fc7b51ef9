package fleet

import (
	"fmt"
	"slices"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// withStorageAdapter makes mlx5_1 another card than mlx5_0, so that a wrong match of places would show.
func withStorageAdapter(f *Fleet) {
	f.each(func(n testNode) { n.Devices[1].BoardID, n.port(1).RateGbps = "MT_2", 200 })
}

func TestAdaptersAreComparedByTheirPlace(t *testing.T) {
	withMixedCards := func(change func(*Fleet)) func(*Fleet) {
		return func(f *Fleet) {
			withStorageAdapter(f)
			change(f)
		}
	}
	runCases(t, map[string]fleetCase{
		"swapped names": {change: withMixedCards(func(f *Fleet) {
			d := f.n(2).Devices
			d[0].Name, d[1].Name = d[1].Name, d[0].Name
			slices.Reverse(d)
		})},
		"other addresses on each node": {
			change: withMixedCards(func(f *Fleet) {
				f.each(func(n testNode) {
					n.Devices[0].PCIAddress, n.Devices[1].PCIAddress = n.Name+":10", n.Name+":20"
				})
				f.each(oldFirmware, 4)
			}),
			want: []string{"n4 differs mlx5_0 has firmware 28.39; 9 adapters have firmware 28.43"},
		},
		"an absent card moves no other out of its place": {
			change: withMixedCards(func(f *Fleet) {
				f.n(2).removeFirst()
				oldFirmware(f.n(2))
			}),
			want: []string{
				"n2 differs 1 adapter in rdma/ib (missing: 0000:10:00.0); 4 nodes have 2",
				"n2 differs mlx5_1 has firmware 28.39; 8 adapters have firmware 28.43",
			},
		},
		"an absent card that has moved the addresses too": {
			change: withMixedCards(func(f *Fleet) {
				f.n(2).removeFirst()
				f.n(2).Devices[0].PCIAddress = "0000:15:00.0"
			}),
			want: []string{"n2 differs 1 adapter in rdma/ib; 4 nodes have 2"},
		},
		"no card at all": {
			change: func(f *Fleet) { f.n(2).removeFirst(); f.n(2).removeFirst() },
			want:   []string{"n2 differs 0 adapters in rdma/ib; 4 nodes have 2"},
		},
		"a further card before the others": {
			change: withMixedCards(func(f *Fleet) {
				f.n(2).Devices = append(f.n(2).Devices, report.Device{Name: "extra", Kind: "pf", PCIAddress: "0000:01:00.0", BoardID: "MT_3"})
				oldFirmware(f.n(2))
			}),
			want: []string{"n2 differs 3 adapters; 4 nodes have 2", "n2 differs mlx5_0 has firmware 28.39; 9 adapters have firmware 28.43"},
		},
		"VFs and SFs come and go": {change: func(f *Fleet) {
			for _, kind := range []string{"vf", "sf"} {
				f.n(2).Devices = append(f.n(2).Devices, report.Device{Name: kind, Kind: kind, PCIAddress: "0000:10:00.2"})
				f.n(2).Pools[0].Members = append(f.n(2).Pools[0].Members, report.Verdict{Device: kind})
			}
		}},
		"an adapter that no pool has": {change: func(f *Fleet) {
			f.each(func(n testNode) { n.Pools[0] = poolOf("rdma/ib", 4, "mlx5_1") })
			f.each(oldFirmware, 1)
		}},
		"software devices go by their interfaces": {change: withMixedCards(func(f *Fleet) {
			f.each(func(n testNode) {
				for i := range n.Devices {
					n.Devices[i].PCIAddress, n.Devices[i].Netdevs = "", []string{fmt.Sprint("eth", i)}
				}
			})
			slices.Reverse(f.n(2).Devices)
		})},
		"a stuck adapter with no address moves no other": {change: withMixedCards(func(f *Fleet) {
			f.n(2).Devices[1] = report.Device{Name: "mlx5_1", Kind: "pf", Ports: []report.Port{{Number: 1, State: "NOT_ANSWERING"}}}
		})},
		"with no usual number of adapters, each number is compared by itself": {
			nodes: 6,
			change: withMixedCards(func(f *Fleet) {
				f.each(func(n testNode) { n.removeFirst() }, 1, 2, 3)
				f.each(oldFirmware, 1)
				f.n(6).Devices[1].Firmware = "28.39"
			}),
			want: []string{
				"n1 differs mlx5_1 has firmware 28.39; 2 adapters have firmware 28.43",
				"n6 differs mlx5_1 has firmware 28.39; 5 adapters have firmware 28.43",
			},
		},
	})
}
