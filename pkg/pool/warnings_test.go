package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestWhatCanSpoilAJobGivesOneWarning(t *testing.T) {
	oneIsSlower := hostWith(active("mlx5_0"), active("mlx5_1", withRate(100)))
	otherBoard := func(d *rdma.Device) { d.BoardID = "storage" }
	for _, c := range []struct {
		name, keys string
		host       rdma.Host
		want       string
	}{
		{name: "sound adapters", host: activeHost(2)},
		{
			name: "a slower port", host: oneIsSlower,
			want: "mlx5_1 port 1 runs at 100 Gb/s, and other adapters of its board at 400",
		},
		{name: "a slower port that is a problem already", keys: `"health": {"minRateGbps": 400}`, host: oneIsSlower},
		{name: "a slower board", host: hostWith(active("mlx5_0"), active("mlx5_1", withRate(100), otherBoard))},
		{
			name: "raw Ethernet", keys: `"selectors": {"rdmaDevices": "mlx5_0"}`, host: activeHost(1, rawEthernet),
			want: "mlx5_0 port 1 is raw Ethernet only",
		},
		{
			name: "two unread vpd files", host: activeHost(2, func(d *rdma.Device) { d.VPDUnread = true }),
			want: "cannot read the vpd file of every adapter",
		},
		{
			name: "unknown physical ports", host: activeHost(1, func(d *rdma.Device) { d.PhysicalPortsUnknown = true }),
			want: "does not tell which ports of mlx5_0 are physical ones",
		},
		{
			name: "a representor's name", keys: `"selectors": {"ifNames": "pf0vf0"}`,
			host: activeHost(1, withNetdevs(rdma.Netdev{Name: "pf0vf0", Role: rdma.Representor})),
			want: "pf0vf0 is a representor",
		},
	} {
		p := settledPool(t, c.keys, c.host)
		expectText(t, c.name, warningsOf(p), c.want)
		if len(p.Warnings) > 1 {
			t.Errorf("%s: got the warnings %q", c.name, p.Warnings)
		}
	}
}
