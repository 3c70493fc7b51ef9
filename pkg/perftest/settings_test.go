package perftest

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestTheArgumentsFollowThePortAndThePoolsVariables(t *testing.T) {
	const common = "--ib-dev=mlx5_0 --ib-port=2 --port=18516 --qp=4 --size=65536 --qp-timeout=16 --duration=5 --margin=1 "
	for _, c := range []struct {
		linkLayer rdma.LinkLayer
		receiver  string
		sends     bool
		env       map[string]string
		flag      *int
		want      string
	}{
		{linkLayer: rdma.Ethernet, receiver: "10.0.0.1", want: "--sl=0 --CPU-freq --gid-index=7 --tclass=0"},
		{
			linkLayer: rdma.Ethernet, receiver: "[fd00::1]", sends: true, env: map[string]string{"NCCL_IB_TC": "106", "UCX_IB_TRAFFIC_CLASS": "96"},
			want: "--sl=0 --CPU-freq --gid-index=7 --tclass=106 --ipv6-addr fd00::1",
		},
		{
			linkLayer: rdma.Ethernet, receiver: "10.0.0.1", env: map[string]string{"NCCL_IB_TC": "-1", "UCX_IB_TRAFFIC_CLASS": "0x60", "UCX_IB_SL": "auto"},
			want: "--sl=0 --CPU-freq --gid-index=7 --tclass=96",
		},
		{linkLayer: rdma.Ethernet, receiver: "10.0.0.1", env: map[string]string{"NCCL_IB_TC": "106"}, flag: new(0), want: "--sl=0 --CPU-freq --gid-index=7 --tclass=0"},
		{
			linkLayer: rdma.InfiniBand, receiver: "10.0.0.1", sends: true, env: map[string]string{"NCCL_IB_SL": "3", "NCCL_IB_PKEY": "1"},
			want: "--sl=3 --CPU-freq --pkey_index=1 10.0.0.1",
		},
	} {
		s := settingsOf(fabrictest.Request{Duration: 5 * time.Second, TrafficClass: c.flag}, func(name string) string { return c.env[name] })
		task := fabrictest.Task{
			Sends: c.sends, Receiver: netip.MustParseAddrPort(c.receiver + ":18516"),
			Port: fabrictest.Port{Device: "mlx5_0", Number: 2, LinkLayer: c.linkLayer, GIDIndex: 7},
		}
		if got := strings.Join(s.arguments(task), " "); got != common+c.want {
			t.Errorf("got  %s\nwant %s", got, common+c.want)
		}
	}
}
