package dra_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

func TestSlicesFollowTheNodeWithOneWriteForEachChange(t *testing.T) {
	r := newNode(t, 2, perDevice)
	r.Start()
	r.AwaitReadiness("")
	r.AwaitDevices(first, second)
	r.API.With(func(o *apiserver.Objects) {
		for _, slice := range o.Slices {
			got, _ := json.Marshal(slice.Spec.Devices[1])
			const want = `{"name":"0000-14-00-0","attributes":{"boardID":{"string":"MT_0000000838"},` +
				`"linkType":{"string":"infiniband"},"netdev":{"string":"ib1"},` +
				`"rdmaDevice":{"string":"mlx5_1"},"resource":{"string":"rdma/ib"},` +
				`"resource.kubernetes.io/numaNode":{"int":1},` +
				`"resource.kubernetes.io/pciBusID":{"string":"0000:14:00.0"},` +
				`"resource.kubernetes.io/pcieRoot":{"string":"pci0000:10"}},` +
				`"capacity":{"slots":{"value":"3","requestPolicy":{"default":"1","validValues":["1"]}}},` +
				`"allowMultipleAllocations":true}`
			if string(got) != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	})

	r.SetState("mlx5_0", 1, fakehost.Init)
	r.AwaitDevices(second)
	if health, err := r.Kubelet.Health(); err != nil || health[1].GetHealth() != healthapi.HealthStatus_HEALTHY {
		t.Errorf("the sound adapter has the health %v: %v", health, err)
	}
	r.Remove("mlx5_1")
	r.AwaitDevices()
	r.Await("both causes in the health stream", func() bool { // an adapter that leaves may be withheld before it is lost
		health, _ := r.Kubelet.Health()
		if len(health) != 2 || health[0].GetHealth() != healthapi.HealthStatus_UNHEALTHY {
			return false
		}
		return strings.Contains(health[0].GetMessage(), "subnet manager") &&
			strings.Contains(health[1].GetMessage(), "is lost")
	})
	r.SetState("mlx5_0", 1, fakehost.Active)
	r.AwaitDevices(first)
	r.API.With((*apiserver.Objects).DeleteSlices)
	r.AwaitDevices(first)
	configure(r, "")
	r.AwaitDevices("all")
	configure(r, `"apis": "devicePlugin"`)
	r.AwaitDevices()
	if writes := r.API.Writes(); writes != 7 {
		t.Errorf("seven changes made %d writes", writes)
	}
}

func TestLargePoolTakesSeveralSlices(t *testing.T) {
	r := newNode(t, 130, perDevice)
	r.Start()
	r.Await("130 devices", func() bool { return len(r.API.Devices(ib)) == 130 })
	r.Remove("mlx5_0")
	r.Await("129 devices", func() bool { return len(r.API.Devices(ib)) == 129 })
	if writes := r.API.Writes(); writes != 3 {
		t.Errorf("two slices and one change made %d writes", writes)
	}
}

func TestSlicesReturnWithTheNode(t *testing.T) {
	r := newNode(t, 1, `"apis": "dra"`)
	r.Start()
	r.AwaitDevices("all")
	r.API.With(func(o *apiserver.Objects) { o.ReplaceNode("2") })
	r.AwaitDevices("all")
	r.ExpectLogged("the Node has been deleted", 1)
	r.API.With(func(o *apiserver.Objects) { o.ReplaceNode("") })
	r.AwaitLog("cannot publish ResourceSlices")
	r.AwaitReadiness("are not up to date")
	r.API.With(func(o *apiserver.Objects) { o.ReplaceNode("3") })
	r.AwaitDevices("all")
	r.AwaitReadiness("")
}

func TestADeniedWatchIsTold(t *testing.T) {
	const complaint = "may not list and watch ResourceSlices"
	r := newNode(t, 1, `"apis": "dra"`)
	r.Options.ReportToNode = true
	r.Start()
	r.AwaitReadiness("")
	r.API.With((*apiserver.Objects).DenyWatch)
	r.AwaitReadiness(complaint)
	r.AwaitLog(complaint)
	r.Await("the condition", func() bool { return strings.Contains(r.API.Condition("RDMAConfigOK"), complaint) })
	if healthy := r.API.Condition("RDMAHealthy"); strings.HasPrefix(healthy, "False") {
		t.Errorf("a lack of rights, which each node has, makes RDMAHealthy %s", healthy)
	}
	r.Configure(simnode.Entry("ib", 3, `"apis": "dra"`), simnode.Entry("new", 3, `"apis": "dra"`))
	r.AwaitLog("cannot publish ResourceSlices")
	if devices := r.API.Devices(simnode.DRAPool("new")); len(devices) > 0 {
		t.Errorf("it has made a slice that it cannot see, with %v", devices)
	}
	r.API.With(func(o *apiserver.Objects) { o.DeniesWatch = false })
	r.Await("the new pool", func() bool { return len(r.API.Devices(simnode.DRAPool("new"))) == 1 })
	r.AwaitReadiness("")
}

func TestASliceReturnsThatWasCreatedUpdatedAndDeletedUnseen(t *testing.T) {
	r := newNode(t, 2, `"apis": "dra"`)
	r.Start()
	r.AwaitReadiness("")
	r.API.With((*apiserver.Objects).MuteWatches)
	awaitDevices := func(want int) {
		r.Await(fmt.Sprint(want, " devices in the new pool"), func() bool { return len(r.API.Devices(simnode.DRAPool("new"))) == want })
	}
	r.Configure(simnode.Entry("ib", 3, `"apis": "dra"`), simnode.Entry("new", 3, `"apis": "dra", "allocationMode": "perDevice"`))
	awaitDevices(2)
	time.Sleep(2 * time.Second) // so the library still trusts the update when it checks its create again
	r.Remove("mlx5_1")
	awaitDevices(1)
	r.API.With((*apiserver.Objects).DeleteSlices)
	awaitDevices(1)
}
