package daemon_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestCapacityFollowsTheHardware(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 0)
	r.Add(fakehost.Adapter{PCI: "0000:01:00.0", Ports: fakehost.RoCE("eno1")})
	r.Configure(simnode.Entry("ib", 3, `"deviceFiles": ["uverbs", "rdma_cm"]`))
	r.Start()
	r.AwaitSlots("ib", 0, 0)
	r.ExpectLogged("level=WARN", 0)

	adapters := fakehost.GPUNode(2)
	r.Add(adapters...) // the driver loads late
	r.AwaitGrant("mlx5_0,mlx5_1 rdma_cm uverbs0 uverbs1")
	r.Remove("mlx5_0") // and reloads
	r.Add(adapters[0])
	r.AwaitGrant("mlx5_0,mlx5_1 rdma_cm uverbs1 uverbs2")
	r.Rename("mlx5_0", "rail")
	r.AwaitGrant("mlx5_1,rail rdma_cm uverbs1 uverbs2")

	r.Delete("/dev/infiniband")
	r.AwaitSlots("ib", 0, 3)
	r.MakeFile("uverbs1")
	r.AwaitLog(`has its rdma_cm: if that lasts, run \"modprobe -a rdma_ucm\"`)
	if _, err := r.Kubelet.Allocate("rdma/ib", "0"); err == nil {
		t.Error("a half-created device was handed out")
	}
	r.MakeFile("rdma_cm")
	r.AwaitGrant("mlx5_1 rdma_cm uverbs1")

	r.SetExclusive(true)
	r.AwaitSlots("ib", 0, 3)
	r.ExpectLogged("rdma system set netns shared", 1)
	r.ExpectLogged("a device is it", 0)
	r.SetExclusive(false)
	r.AwaitSlots("ib", 3, 3)
	r.ExpectLogged("eno1", 0)
	r.ExpectLogged("registered with kubelet", 1)
}

func TestHealthFollowsPortsAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 3, `"health": {"gracePeriodSeconds": 1}`), simnode.Entry("patient", 3, `"health": {"gracePeriodSeconds": 9999}`), simnode.Entry("plain", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.SetState("mlx5_0", 1, fakehost.Init)
	r.AwaitSlots("ib", 0, 3)
	r.SetState("mlx5_0", 1, fakehost.Active)
	r.AwaitSlots("ib", 3, 3)
	for _, name := range []string{"rdma/patient", "rdma/plain"} {
		if lists := r.Kubelet.State(name).Lists; lists != 1 {
			t.Errorf("the flap made %s send %d lists", name, lists)
		}
	}
	r.ExpectLogged(`msg="mlx5_0 port 1 is INIT: is a subnet manager running?"`, 1)
	r.ExpectLogged(`msg="mlx5_0 port 1 is ACTIVE"`, 1)
}

func TestRescansThatFindNothingNewLogNothing(t *testing.T) {
	const withUmad = `"deviceFiles": ["uverbs", "umad"]`
	t.Parallel()
	r := simnode.New(t, 3)
	r.SetState("mlx5_0", 1, fakehost.Down)
	r.Delete("/dev/infiniband/umad1")
	r.Delete("/dev/infiniband/umad2")
	r.LogAll()
	r.Write(r.ConfigFile, strings.Replace(simnode.Pools(simnode.Entry("ib", 3, withUmad), simnode.Entry("b", 3, withUmad),
		`{"resourceName": "typo", "rdmaHcaMax": 1, "devices": "mlx5_1"}`), ": 0", ": 1", 1))
	r.Start()
	r.Await("three registrations", func() bool { return r.Log.Count("registered with kubelet") == 3 })
	before, scans := r.Log.Count("\n")-r.Log.Count("DEBUG"), r.Log.Count("scanned")
	r.Await("two periodic rescans", func() bool { return r.Log.Count("scanned") >= scans+2 })
	if r.Stop(); r.Log.Count("\n")-r.Log.Count("DEBUG") != before {
		t.Error("an idle daemon logged")
	}
	r.ExpectLogged("modprobe -a ib_umad", 1)
	r.ExpectLogged("mlx5_1 is the RDMA device's name", 1)
}

func TestFailedScanKeepsTheLastDevices(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 3, `"deviceFiles": "uverbs"`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Write("/rdma-snapshot.json", "garbage")
	r.MakeFile("event")
	r.AwaitLog("cannot scan")
	r.AwaitGrant("mlx5_0 uverbs0")
	r.SetExclusive(false)
	r.MakeFile("another")
	r.AwaitLog("recovered")
	if lists := r.Kubelet.State("rdma/ib").Lists; lists != 1 {
		t.Errorf("sent %d lists", lists)
	}
}

func TestPreferenceThroughGRPC(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 4)
	r.Configure(simnode.Entry("ib", 2, `"allocationMode": "perDevice"`))
	r.Start()
	r.AwaitSlots("ib", 8, 8)
	short := strings.NewReplacer("0000:13:00.0", "a", "0000:14:00.0", "b", "0000:1b:00.0", "c", "0000:1c:00.0", "d")
	all := r.Kubelet.State("rdma/ib").Healthy()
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
		got, err := r.Kubelet.Prefer("rdma/ib", c.available, c.must, c.size)
		if err != nil || short.Replace(fmt.Sprint(got)) != c.want {
			t.Errorf("%d with %v: got %v, %v, want %s", c.size, c.must, got, err, c.want)
		}
	}
}

func TestSlotsWaitForTheirCDISpec(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.UseCDI = true
	r.Write("/var/run/cdi", "not a folder")
	r.Configure(simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 0, 3)
	if _, err := r.Kubelet.Allocate("rdma/ib", "0"); err == nil {
		t.Error("a name that no spec defines was handed out")
	}

	r.Delete("/var/run/cdi")
	r.AwaitSlots("ib", 3, 3)
	r.ExpectLogged(`msg="pool has no healthy slot" resource=rdma/ib cause="it offers nothing until its CDI spec is written`, 1)
	r.ExpectLogged("pool offers slots", 1)
	response, err := r.Kubelet.Allocate("rdma/ib", "0")
	rig.Must(t, err)
	if len(response.GetDevices()) > 0 || response.GetAnnotations()["cdi.k8s.io/k8s-rdma-shared-dp_be15338e1aa2545a"] == "" || response.GetCdiDevices()[0].GetName() != "k8s-rdma-shared-dp/rdma=rdma_ib" {
		t.Errorf("got %v", response)
	}

	specs := func() bool {
		entries, _ := os.ReadDir(r.Path("/var/run/cdi"))
		return len(entries) == 2
	}
	_ = os.RemoveAll(r.Path("/var/run/cdi")) // the daemon may refill it first
	r.Await("the specs to be written again", specs)
	if r.Stop(); !specs() {
		t.Error("the specs went on exit")
	}
}

func TestRateIsPolledWhereARuleNeedsIt(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 1, `"health": {"minRateGbps": 400}`))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	for range 2 { // a rescan at the start could find the first change
		r.SetRate("mlx5_0", 1, 100)
		r.AwaitSlots("ib", 0, 1)
		r.SetRate("mlx5_0", 1, 400)
		r.AwaitSlots("ib", 1, 1)
	}
}
