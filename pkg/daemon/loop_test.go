package daemon_test

import (
	"os"
	"strings"
	"syscall"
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
	r.ExpectLogged(`msg="mlx5_0 port 1 is INIT: check that a subnet manager is running"`, 1)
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

func TestConfigAndCDIFolderNeedNoScan(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.UseCDI = true
	r.LogAll()
	r.Configure(simnode.Entry("ib", 1, ""))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	r.Configure(simnode.Entry("ib", 2, ""))
	r.AwaitSlots("ib", 2, 2)
	rig.Must(t, syscall.Mkfifo(r.Path("/var/run/cdi/pipe.json"), 0o644))
	const spec = "/var/run/cdi/nvidia.com-k8s-rdma-shared-dp.json"
	r.Delete(spec)
	r.Await("the spec", func() bool { _, err := os.Stat(r.Path(spec)); return err == nil })
	r.ExpectLogged("msg=scanned", 1)
}

func TestFlapIsSummarisedAndCountsAsDown(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.LogAll()
	r.Configure(simnode.Entry("ib", 1, `"health": {"gracePeriodSeconds": 0}`), simnode.Entry("limited", 1, `"health": {"gracePeriodSeconds": 999, "maxFlaps": 5}`))
	r.Start()
	for i := range 20 {
		r.AwaitSlots("ib", 1-i%2, 1)
		r.SetState("mlx5_0", 1, []string{fakehost.Down, fakehost.Active}[i%2])
		r.MakeFile(strings.Repeat("e", i+1)) // in place of a link event
	}
	r.AwaitSlots("ib", 1, 1)
	r.AwaitSlots("limited", 0, 1)
	r.ExpectLogged("mlx5_0 port 1 is DOWN", 2)
	r.ExpectLogged("mlx5_0 port 1 keeps changing", 1)
	r.ExpectLogged("mlx5_0 port 1 is flapping", 1)
}

func TestHangupBeforeTheFirstScanIsNotLost(t *testing.T) {
	r := newWithState(t, 2)
	r.Configure(simnode.Entry("ib", 3, `"health": {"minActiveDevices": "all"}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Remove("mlx5_1")
	r.AwaitLog("is lost")
	r.Stop()
	release := r.Hang(r.Dir("mlx5_0") + "/ports/1/state")
	defer release()
	r.Start()
	r.HangUp()
	release()
	r.AwaitSlots("ib", 3, 3)
}
