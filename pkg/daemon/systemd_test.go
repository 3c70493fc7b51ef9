package daemon_test

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestSystemdIsToldOnceTheSocketsWaitForKubelet(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Kubelet.Stop()
	rig.Must(t, os.MkdirAll(r.Kubelet.Registry(), 0o755))
	r.Options.NotifySocket = fmt.Sprint("@rdma-test-", os.Getpid())
	systemd, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: r.Options.NotifySocket})
	rig.Must(t, err)
	defer systemd.Close()
	r.Configure(simnode.Entry("a", 1, ""), simnode.Entry("b", 1, ""))
	r.Start()
	rig.Must(t, systemd.SetDeadline(time.Now().Add(time.Minute)))
	message := make([]byte, 99)
	n, err := systemd.Read(message)
	if sockets, _ := os.ReadDir(r.Kubelet.Registry()); string(message[:n]) != "READY=1" || len(sockets) != 2 {
		t.Errorf("got %q with %d sockets: %v", message[:n], len(sockets), err)
	}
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
