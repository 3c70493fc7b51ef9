package daemon_test

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestTheDefaultConfigWithholdsTheUplink(t *testing.T) {
	r := newWithState(t, 0)
	r.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: fakehost.RoCE("eth0")}, fakehost.Adapter{Name: "mlx5_1", PCI: "0000:02:00.0", Ports: fakehost.RoCE("eth1")})
	r.Bond("bond0", "eth0")
	r.Stack("bond0.7", "bond0")
	r.SetDefaultRoute("bond0.7")
	r.Write(r.ConfigFile, configs.Default)
	r.Options.ReportToNode = true
	expectOnlyTheRail := func() {
		t.Helper()
		r.AwaitSlots("roce", 63, 63)
		grant, err := r.Kubelet.Allocate("rdma/roce", "0")
		if got := grant.GetEnvs()["RDMA_DEVICES_RDMA_ROCE"]; got != "mlx5_1" {
			t.Errorf("a pod gets %q, %v", got, err)
		}
	}
	r.Start()
	expectOnlyTheRail()
	r.ExpectLogged(`level=INFO msg="mlx5_0 is withheld, since it is the node's uplink`, 1)
	awaitReport(r, "True")

	r.SetDefaultRoute("eth1")
	r.Stop()
	r.Await("the stream's end", func() bool { return !r.Kubelet.State("rdma/roce").Live })
	r.Start()
	expectOnlyTheRail()
}

func TestAnUpgradeStopsWhereTheUplinkIsThePoolsOnlyAdapter(t *testing.T) {
	t.Parallel()
	old := simnode.New(t, 0)
	old.WatchRegistry()
	old.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: fakehost.RoCE("eth0")})
	old.SetDefaultRoute("eth0")
	next := old.NewDaemon()
	old.Options.StateDir, next.Options.StateDir, next.Options.ReportToNode = "/run/state", "/run/state", true
	old.Write(old.ConfigFile, strings.Replace(configs.Default, `"withholdUplink": true,`, "", 1))
	next.Write(next.ConfigFile, configs.Default)
	old.Start()
	old.AwaitSlots("roce", 63, 63)
	_, err := old.Kubelet.Admit("job", "rdma/roce", 1)
	rig.Must(t, err)

	const complaint = "rdma/roce still has the node's uplink"
	next.Start()
	next.AwaitLog("standing by")
	next.AwaitReadiness(complaint)
	old.Stop()
	next.AwaitLog("registered with kubelet")
	next.AwaitSlots("roce", 63, 63)
	next.AwaitReadiness(complaint)

	next.HangUp()
	next.AwaitSlots("roce", 0, 0)
	next.AwaitReadiness("")
	rig.Eventually(t, func() error { return next.Kubelet.StartContainer("job") })
	next.Await("a healthy node", func() bool { return strings.HasPrefix(next.API.Condition(report.Healthy), "True") })
}

func TestAtBootKubeletIsHeldBackUntilTheUplinkIsKnown(t *testing.T) {
	r := newWithState(t, 0)
	r.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:01:00.0", Ports: fakehost.RoCE("eth0")}, fakehost.Adapter{Name: "mlx5_1", PCI: "0000:02:00.0", Ports: fakehost.RoCE("eth1")})
	// The clock stands before the boot, so that the wait cannot end by itself.
	r.Options.BootTime, r.Options.NotifySocket = time.Now().Add(time.Hour), fmt.Sprint("@rdma-test-boot-", os.Getpid())
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: r.Options.NotifySocket})
	rig.Must(t, err)
	defer systemd.Close()
	r.Configure(`{"resourceName": "ib", "rdmaHcaMax": 3, "selectors": {"linkTypes": "ether"}, "withholdUplink": true}`)
	r.LogAll()
	r.Start()
	r.AwaitSlots("ib", 0, 0)
	r.AwaitReadiness("withheld until the node has its default route")
	r.Await("two more scans", func() bool { return r.Log.Count("msg=scanned") >= 3 })
	message := make([]byte, 99)
	rig.Must(t, systemd.SetDeadline(time.Now().Add(50*time.Millisecond)))
	if n, err := systemd.Read(message); err == nil {
		t.Fatalf("systemd has heard %q", message[:n])
	}

	r.SetIPv6DefaultRoute("eth1")
	r.AwaitGrant("mlx5_0 rdma_cm uverbs0")
	r.SetDefaultRoute("eth0")
	r.AwaitGrant("mlx5_1 rdma_cm uverbs1")
	rig.Must(t, systemd.SetDeadline(time.Now().Add(rig.Patience)))
	_, err = systemd.Read(message)
	rig.Must(t, err)
}
