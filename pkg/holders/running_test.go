package holders

import (
	"errors"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// podWithSlots returns a pod of the namespace "jobs", whose container "main" has slots of rdma/ib. Each is listed by itself.
func podWithSlots(name string, ids ...string) *podresources.PodResources {
	container := &podresources.ContainerResources{Name: "main"}
	for _, id := range ids {
		container.Devices = append(container.Devices, &podresources.ContainerDevices{ResourceName: "rdma/ib", DeviceIds: []string{id}})
	}
	return &podresources.PodResources{Namespace: "jobs", Name: name, Containers: []*podresources.ContainerResources{container}}
}

func TestRunningPodsGetTheirRecordsFromTheCheckpoint(t *testing.T) {
	f := newFixture(t)
	f.writeCheckpoint(
		entry{uid: "1", container: "init", ids: map[int][]string{0: {"0"}}, record: recordOf("b"), useCDI: true},
		entry{uid: "1", container: "main", ids: map[int][]string{0: {"0", "1"}}, record: recordOf("a"), useCDI: true},
		entry{uid: "ended", container: "main", ids: map[int][]string{0: {"2"}}, record: recordOf("c"), useCDI: true},
	)
	f.serve(podWithSlots("known", "1", "0"), podWithSlots("unknown", "3"), podWithSlots("without slots"))
	got, err := f.finder.Running()
	f.expect(got, err,
		Holder{Pod: Pod{Namespace: "jobs", Name: "known", UID: "1"}, Container: "main", Slots: []Slot{{ID: "0"}, {ID: "1"}}, Record: recordOf("a")},
		Holder{Pod: Pod{Namespace: "jobs", Name: "unknown"}, Container: "main", Slots: []Slot{{ID: "3", NUMANode: -1}}, Record: grant.Record{Resource: "rdma/ib"}},
	)
}

func TestKubeletIsAskedOnlyOnceForCallsThatComeTogether(t *testing.T) {
	f := newFixture(t)
	if _, err := f.finder.Running(); !errors.Is(err, ErrNoPodResources) {
		t.Error("without the socket, got", err)
	}
	f.serve()
	_, _ = f.finder.Running()
	f.finder.running.readAt = f.finder.running.readAt.Add(rig.Patience) // so that a slow machine does not let the answer grow old
	_, _ = f.finder.Running()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lists != 1 {
		t.Errorf("it was asked %d times", f.lists)
	}
}

func TestAFailureIsLoggedOnceUnlessKubeletIsAway(t *testing.T) {
	f := newFixture(t)
	f.serve()
	for _, step := range []struct {
		code                codes.Code
		failures, recovered int
	}{
		{code: codes.Unavailable},
		{code: codes.ResourceExhausted, failures: 1},
		{code: codes.ResourceExhausted, failures: 1},
		{code: codes.OK, failures: 1, recovered: 1},
	} {
		f.mu.Lock()
		f.listErr = status.Error(step.code, "")
		f.mu.Unlock()
		_, err := f.askAgain()
		if status.Code(err) != step.code || f.log.Count("level=WARN") != step.failures || f.log.Count("recovered") != step.recovered {
			t.Errorf("%s gives %v, and the log has:\n%s", step.code, err, &f.log)
		}
	}
}
