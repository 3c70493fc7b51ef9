package daemon_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestAHeldSlotOutlastsDeadLinksAndARestartOfKubelet(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 1)
	r.Configure(simnode.Entry("ib", 3, `"health": {"gracePeriodSeconds": 0}`))
	r.Start()
	r.AwaitSlots("ib", 3, 3)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
	r.SetState("mlx5_0", 1, fakehost.Down)
	r.AwaitSlots("ib", 0, 3)
	r.Kubelet.Restart()
	r.AwaitSlots("ib", 1, 3)
	restart(r)
	r.AwaitSlots("ib", 1, 3)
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

func TestAPodThatGetsTooFewAdaptersStartsAndItsOwnerHears(t *testing.T) {
	t.Parallel()
	r := simnode.New(t, 2)
	r.Options.ReportToNode = true
	r.Configure(simnode.Entry("ib", 2, `"allocationMode": "perDevice"`))
	r.Start()
	r.AwaitSlots("ib", 4, 4)
	r.Delete("/dev/infiniband/uverbs1") // a problem that gives no other pod an Event
	r.AwaitSlots("ib", 2, 4)
	_, err := r.Kubelet.Admit("job", "rdma/ib", 2)
	rig.Must(t, errors.Join(err, r.Kubelet.StartContainer("job")))
	r.Await("the pod's Event", func() (told bool) {
		r.API.With(func(o *apiserver.Objects) {
			for _, e := range o.Events {
				told = told || e.InvolvedObject.Name == "job" && strings.Contains(e.Message, "lacks 1 of the adapters that it asked for from rdma/ib")
			}
		})
		return told
	})
}
