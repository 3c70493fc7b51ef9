package holders

import (
	"errors"
	"slices"
	"testing"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// podWithClaim returns the pod "job", whose container "main" has a claim. Each list holds the CDI names of one device.
func podWithClaim(devices ...[]string) *podresources.PodResources {
	claim := &podresources.DynamicResource{ClaimNamespace: "jobs", ClaimName: "nics"}
	for _, names := range devices {
		device := &podresources.ClaimResource{}
		for _, name := range names {
			device.CdiDevices = append(device.CdiDevices, &podresources.CDIDevice{Name: name})
		}
		claim.ClaimResources = append(claim.ClaimResources, device)
	}
	container := &podresources.ContainerResources{Name: "main", DynamicResources: []*podresources.DynamicResource{claim}}
	return &podresources.PodResources{Namespace: "jobs", Name: "job", Containers: []*podresources.ContainerResources{container}}
}

func TestTheHolderOfAClaimHasARecordForEachDevice(t *testing.T) {
	f := newFixture(t)
	f.users = Users{UIDs: map[string]string{"job": "1"}}
	f.writeClaim(specOf(false, recordOf("a"), recordOf("b")))
	first := []string{someClaim.Name("0"), poolName + ":a", memlockName}
	second := slices.Concat(first, []string{someClaim.Name("0_1"), poolName + ":b"}) // kubelet repeats the earlier names
	f.serve(podWithClaim(first, second, []string{"example.com/gpu=0"}), podWithClaim([]string{"example.com/gpu=1"}))
	got, err := f.finder.Running()
	pod := Pod{Namespace: "jobs", Name: "job", UID: "1"}
	f.expect(got, err,
		Holder{Pod: pod, Container: "main", Claim: someClaim, Record: recordOf("a")},
		Holder{Pod: pod, Container: "main", Claim: someClaim, Record: recordOf("b")},
	)
}

func TestAClaimOfAnotherDriverIsNotRead(t *testing.T) {
	f := newFixture(t)
	f.serve(podWithClaim([]string{"example.com/gpu=0"}))
	got, err := f.finder.Running()
	f.expect(got, err)
	if f.userReads > 0 {
		t.Error("the API server was asked")
	}
}

func TestHowOftenAClaimIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		isFixed, hasNoClient, failsLater bool
		reads                            int
		uid                              string
	}{
		"pods can share it":          {reads: 2, uid: "1"},
		"it was made for its pod":    {isFixed: true, reads: 1, uid: "1"},
		"the API server fails later": {failsLater: true, reads: 2, uid: "1"},
		"there is no API server":     {hasNoClient: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.users = Users{UIDs: map[string]string{"job": "1"}, Fixed: c.isFixed}
			if c.hasNoClient {
				f.finder.readUsers = nil
			}
			pod := podWithClaim([]string{someClaim.Name("0"), grant.Device{Resource: "rdma/ib", Key: "a"}.Name()})
			f.serve(pod, pod)
			_, _ = f.finder.Running()
			if c.failsLater {
				f.users, f.usersErr = Users{}, errors.New("it fails")
			}
			got, err := f.askAgain()
			if err != nil || got.Holders[0].Pod.UID != c.uid || f.userReads != c.reads {
				t.Errorf("got %+v after %d reads: %v", got, f.userReads, err)
			}
		})
	}
}
