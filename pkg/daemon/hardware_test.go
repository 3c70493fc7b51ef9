package daemon

import (
	"fmt"
	"os"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestCapacityFollowsTheHardware(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0)
	r.Add(fakehost.Adapter{PCI: "0000:01:00.0", Ports: fakehost.RoCE("eno1")})
	r.configure(entry("ib", 3, `"deviceFiles": ["uverbs", "rdma_cm"]`))
	r.start()
	r.awaitSlots("ib", 0, 0)
	r.expectLogged("level=WARN", 0)

	adapters := fakehost.GPUNode(2)
	r.Add(adapters...) // the driver loads late
	r.awaitGrant("mlx5_0,mlx5_1 rdma_cm uverbs0 uverbs1")
	r.Remove("mlx5_0") // and reloads
	r.Add(adapters[0])
	r.awaitGrant("mlx5_0,mlx5_1 rdma_cm uverbs1 uverbs2")
	r.Rename("mlx5_0", "rail")
	r.awaitGrant("mlx5_1,rail rdma_cm uverbs1 uverbs2")

	r.Delete("/dev/infiniband")
	r.awaitSlots("ib", 0, 3)
	r.MakeFile("uverbs1")
	r.awaitLog(`has its rdma_cm: if that lasts, run \"modprobe -a rdma_ucm\"`)
	if _, err := r.kubelet.Allocate("rdma/ib", "0"); err == nil {
		t.Error("a half-created device was handed out")
	}
	r.MakeFile("rdma_cm")
	r.awaitGrant("mlx5_1 rdma_cm uverbs1")

	r.SetExclusive(true)
	r.awaitSlots("ib", 0, 3)
	r.expectLogged("rdma system set netns shared", 1)
	r.expectLogged("a device is it", 0)
	r.SetExclusive(false)
	r.awaitSlots("ib", 3, 3)
	r.expectLogged("eno1", 0)
	r.expectLogged("registered with kubelet", 1)
}

func TestHealthFollowsPortsAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.configure(entry("ib", 3, `"health": {"gracePeriodSeconds": 1}`), entry("patient", 3, `"health": {"gracePeriodSeconds": 9999}`), entry("plain", 3, ""))
	r.start()
	r.awaitSlots("ib", 3, 3)
	r.SetState("mlx5_0", 1, fakehost.Init)
	r.awaitSlots("ib", 0, 3)
	r.SetState("mlx5_0", 1, fakehost.Active)
	r.awaitSlots("ib", 3, 3)
	for _, name := range []string{"rdma/patient", "rdma/plain"} {
		if lists := r.kubelet.State(name).Lists; lists != 1 {
			t.Errorf("the flap made %s send %d lists", name, lists)
		}
	}
	r.expectLogged(`msg="mlx5_0 port 1 is INIT: is a subnet manager running?"`, 1)
	r.expectLogged(`msg="mlx5_0 port 1 is ACTIVE"`, 1)
}

func TestRescansThatFindNothingNewLogNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3)
	r.SetState("mlx5_0", 1, fakehost.Down)
	r.Delete("/dev/infiniband/umad1")
	r.Delete("/dev/infiniband/umad2")
	r.logAll()
	r.Write("/config/config.json", strings.Replace(pools(entry("ib", 3, ""), entry("b", 3, ""),
		`{"resourceName": "typo", "rdmaHcaMax": 1, "devices": "mlx5_1"}`), ": 0", ": 1", 1))
	r.start()
	r.await("three registrations", func() bool { return r.log.Count("registered with kubelet") == 3 })
	before, scans := r.log.Count("\n")-r.log.Count("DEBUG"), r.log.Count("scanned")
	r.await("two periodic rescans", func() bool { return r.log.Count("scanned") >= scans+2 })
	if r.stop(); r.log.Count("\n")-r.log.Count("DEBUG") != before {
		t.Error("an idle daemon logged")
	}
	r.expectLogged("modprobe -a ib_umad", 1)
	r.expectLogged("mlx5_1 is the RDMA device's name", 1)
}

func TestFailedScanKeepsTheLastDevices(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.configure(entry("ib", 3, `"deviceFiles": "uverbs"`))
	r.start()
	r.awaitSlots("ib", 3, 3)
	r.Write("/rdma-snapshot.json", "garbage")
	r.MakeFile("event")
	r.awaitLog("cannot scan")
	r.awaitGrant("mlx5_0 uverbs0")
	r.SetExclusive(false)
	r.MakeFile("another")
	r.awaitLog("recovered")
	if lists := r.kubelet.State("rdma/ib").Lists; lists != 1 {
		t.Errorf("sent %d lists", lists)
	}
}

func TestPreferenceThroughGRPC(t *testing.T) {
	t.Parallel()
	r := newRig(t, 4)
	r.configure(entry("ib", 2, `"allocationMode": "perDevice"`))
	r.start()
	r.awaitSlots("ib", 8, 8)
	short := strings.NewReplacer("0000:13:00.0", "a", "0000:14:00.0", "b", "0000:1b:00.0", "c", "0000:1c:00.0", "d")
	all := r.kubelet.State("rdma/ib").Healthy()
	for _, c := range []struct {
		available, must []string
		size            int
		want            string
	}{
		{all, nil, 2, "[a-0 b-0]"},
		{all, []string{}, 2, "[a-0 b-0]"},
		{all, all[7:], 2, "[d-1 c-0]"},
		{all, nil, 6, "[a-0 b-0 c-0 d-0 a-1 b-1]"},
		{append([]string{"", "x", "x-1", "0000:13:00.0-9"}, all[2:4]...), nil, 3, "[b-0 b-1]"},
		{all, []string{"unknown"}, 2, "[unknown a-0]"},
		{nil, nil, 1, "[]"},
		{all, nil, -1, "[]"},
	} {
		got, err := r.kubelet.Prefer("rdma/ib", c.available, c.must, c.size)
		if err != nil || short.Replace(fmt.Sprint(got)) != c.want {
			t.Errorf("%d with %v: got %v, %v, want %s", c.size, c.must, got, err, c.want)
		}
	}
}

func TestSlotsWaitForTheirCDISpec(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.options.UseCDI = true
	r.Write("/var/run/cdi", "not a folder")
	r.configure(entry("ib", 3, ""))
	r.start()
	r.awaitSlots("ib", 0, 3)
	if _, err := r.kubelet.Allocate("rdma/ib", "0"); err == nil {
		t.Error("a name that no spec defines was handed out")
	}

	r.Delete("/var/run/cdi")
	r.awaitSlots("ib", 3, 3)
	r.expectLogged(`msg="pool is refused" resource=rdma/ib cause="it offers nothing until its CDI spec is written`, 1)
	r.expectLogged("pool offers slots", 1)
	response, err := r.kubelet.Allocate("rdma/ib", "0")
	must(t, err)
	if len(response.GetDevices()) > 0 || len(response.GetAnnotations()) != 1 || response.GetCdiDevices()[0].GetName() != "k8s-rdma-shared-dp/rdma=rdma_ib" {
		t.Errorf("got %v", response)
	}

	specs := func() bool {
		entries, _ := os.ReadDir(r.Path("/var/run/cdi"))
		return len(entries) == 2
	}
	_ = os.RemoveAll(r.Path("/var/run/cdi")) // the daemon may refill it first
	r.await("the specs to be written again", specs)
	if r.stop(); !specs() {
		t.Error("the specs went on exit")
	}
}
