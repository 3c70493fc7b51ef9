package daemon_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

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

func TestAContainerWhoseAdapterWasSwappedDoesNotStart(t *testing.T) {
	for _, cdi := range []bool{false, true} {
		t.Run(fmt.Sprint("CDI ", cdi), func(t *testing.T) {
			t.Parallel()
			r := simnode.New(t, 2)
			r.Options.UseCDI = cdi
			r.Configure(simnode.Entry("ib", 1, `"allocationMode": "perDevice"`))
			r.StartWithMetrics()
			r.AwaitSlots("ib", 2, 2)
			r.AwaitSeries(`start_refusals_total{cause="device_file",resource="rdma/ib"} 0`)
			for _, pod := range []string{"loses", "keeps"} {
				_, err := r.Kubelet.Admit(pod, "rdma/ib", 1)
				rig.Must(t, errors.Join(err, r.Kubelet.StartContainer(pod)))
			}
			r.Remove("mlx5_0")
			r.Add(fakehost.Adapter{Name: "mlx5_0", PCI: "0000:3b:00.0"})
			r.Await("the new adapter", func() bool { return len(r.Kubelet.State("rdma/ib").Devices) == 3 })
			if err := r.Kubelet.StartContainer("loses"); !strings.Contains(fmt.Sprint(err), "delete the pod") {
				t.Errorf("the start gives %v", err)
			}
			rig.Must(t, r.Kubelet.StartContainer("keeps"))
			r.AwaitSeries(`start_refusals_total{cause="device_file",resource="rdma/ib"} 1`)
			rig.Must(t, os.WriteFile(r.Kubelet.PluginDir()+"/kubelet_internal_checkpoint", []byte("{"), 0o600))
			rig.Must(t, r.Kubelet.StartContainer("loses"))
		})
	}
}

func TestAPoolThatMovesToDRAEndsTheCheckBeforeAStart(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1).WithDRA()
	r.WatchRegistry()
	r.Configure(simnode.Entry("ib", 3, `"apis": ["devicePlugin", "dra"]`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	r.Configure(simnode.Entry("ib", 3, `"apis": ["dra"]`))
	r.AwaitSlots("ib", 0, 0)
	r.Await("new options", func() bool { return !r.Kubelet.State("rdma/ib").Guards })
	r.Configure(simnode.Entry("ib", 3, `"apis": ["devicePlugin", "dra"]`))
	r.Await("the old options", func() bool { return r.Kubelet.State("rdma/ib").Guards })
}

func TestAListWithAnOldNameHoldsAContainerUntilTheCheckIsTurnedOff(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 1, `"envPresets": "nccl"`))
	r.Start()
	r.AwaitSlots("ib", 1, 1)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	r.Rename("mlx5_0", "rail0")
	r.AwaitGrant("rail0 rdma_cm uverbs0")
	if err := r.Kubelet.StartContainer("job"); !strings.Contains(fmt.Sprint(err), "NCCL_IB_HCA") {
		t.Errorf("the start gives %v", err)
	}
	r.Configure(simnode.Entry("ib", 1, `"envPresets": "nccl", "startCheck": false`))
	r.Await("new options", func() bool { return !r.Kubelet.State("rdma/ib").Guards })
}

func TestStuckAdapterCountsAsDownAndHoldsNothingUp(t *testing.T) {
	for _, when := range []string{"at start", "while serving"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			r := simnode.New(t, 3)
			r.Configure(simnode.Entry("ib", 1, strict))
			state := r.Dir("mlx5_0") + "/ports/1/state"
			if when == "while serving" {
				r.Start()
				r.AwaitSlots("ib", 3, 3)
			}
			release := r.Hang(state)
			defer release()
			if when == "at start" {
				r.Start()
			}
			r.AwaitSlots("ib", 2, 3)

			r.Remove("mlx5_1")
			r.AwaitSlots("ib", 1, 3)
			if _, err := r.Kubelet.Allocate("rdma/ib", "0000:14:00.0-0"); err == nil {
				t.Error("a removed device was handed out")
			}
			r.SetState("mlx5_2", 1, fakehost.Down)
			r.AwaitSlots("ib", 0, 3)
			if open := descriptorsOf(r.Path(state)); open != 2 { // one is the test's
				t.Errorf("the stuck file is open %d times, want 2", open)
			}
			r.ExpectLogged("mlx5_0 does not answer", 1)
			release()
			r.AwaitSlots("ib", 1, 3)
			r.ExpectLogged("mlx5_0 answers again", 1)
		})
	}
}

func descriptorsOf(path string) (n int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == path {
			n++
		}
	}
	return n
}

func TestDevicesWithNamesThatCannotBeListedAreWithheld(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 4)
	for from, to := range map[string]string{"mlx5_1": "a\xff", "mlx5_2": "a\xfe", "mlx5_3": "a,b"} {
		r.Rename(from, to)
	}
	r.Configure(simnode.Entry("ib", 1, `"deviceFiles": "uverbs"`))
	r.StartWithMetrics()
	r.AwaitGrant("mlx5_0 uverbs0")
	for _, name := range []string{`a\\xff`, `a\\xfe`, "a,b"} {
		r.AwaitSeries(`device_problem{cause="withheld",device="` + name + `"`)
	}
	r.ExpectLogged("its name has a comma", 1)
	r.ExpectLogged("its name is not valid UTF-8", 1)
}

func TestFirstStartSkipsAFaultyPoolAndIsNotReady(t *testing.T) {
	r := newWithState(t, 1)
	r.Write(r.ConfigFile, "{")
	r.Start()
	r.AwaitReadiness("no pool is offered")
	r.Configure(simnode.Entry("ib", 3, ""), simnode.Entry("faulty", 1, `"exlude": {}`))
	r.AwaitSlots("ib", 3, 3)
	r.AwaitReadiness("exlude")
	if r.Kubelet.State("rdma/faulty").Streams > 0 {
		t.Error("the faulty pool is offered")
	}
	r.Configure(simnode.Entry("ib", 4, ""))
	r.AwaitSlots("ib", 4, 4)
	r.AwaitReadiness("")
}

func TestWithNoProbeASoundPoolIsServedBesideAFaultyOne(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ProbeSocket = ""
	r.Configure(simnode.Entry("faulty", 1, `"exlude": {}`), simnode.Entry("ib", 3, ""))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
}

func TestWithNoProbeAndNoPoolLeftTheStartEndsUnlessAGoodConfigIsKnown(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Options.ProbeSocket = ""
	faulty := []string{simnode.Entry("ib", 3, `"exlude": {}`)}
	r.Configure(faulty...)
	if err := daemon.Run(t.Context(), r.Options); err == nil || r.Kubelet.State("rdma/ib").Streams > 0 {
		t.Fatal("it has started:", err)
	}
	r.Configure(simnode.Entry("ib", 2, ""))
	r.Start()
	r.AwaitSlots("ib", 2, 2)
	r.Stop()
	r.Configure(faulty...)
	restart(r)
	r.AwaitSlots("ib", 2, 2)
}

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
