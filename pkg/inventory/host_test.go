package inventory

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestAStuckDeviceIsPendingAndThenUnanswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHost(t, fakehost.GPUNode(2)...)
		s, spy := spiedScanner(h)
		release := spy.block(t, h.Dir("mlx5_0")+"/ports/1/state")
		type status struct {
			Pending, Unanswered bool
			State               rdma.State
			Deadline            time.Time
		}
		expect := func(when string, want status) {
			t.Helper()
			host, deadline, err := s.host()
			rig.Must(t, err)
			d := host.Devices[0]
			got := status{Pending: d.Pending, Unanswered: d.Unanswered, State: d.Ports[0].State, Deadline: deadline}
			expectEqual(t, when, got, want)
		}

		deadline := time.Now().Add(readDeadline)
		rescan(t, s)
		expect("before the deadline", status{Pending: true, State: rdma.NoAnswer, Deadline: deadline})
		time.Sleep(readDeadline)
		expect("after the deadline", status{Unanswered: true, State: rdma.NoAnswer})
		release()
		expect("after a late answer", status{Unanswered: true, State: rdma.NoAnswer})
		rescan(t, s)
		expect("after an answer in time", status{State: rdma.Active})
	})
}

func TestADeviceThatDidNotAnswerForASnapshotIsUnanswered(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(2)...)
	h.Write(factsFile, `{"version": 1, "unanswered": ["mlx5_1"]}`)
	devices := scan(t, h.Root).Devices
	expectEqual(t, "mlx5_0 is unanswered", devices[0].Unanswered, false)
	expectEqual(t, "mlx5_1 is unanswered", devices[1].Unanswered, true)
	wantPorts := []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand, State: rdma.NoAnswer}}
	expectEqual(t, "the ports of mlx5_1", devices[1].Ports, wantPorts)
}

func TestThereIsNoHostWithoutAListingInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, spy := spiedScanner(newHost(t, fakehost.GPUNode(1)...))
		_, _, err := s.host()
		expectError(t, err, errNoListing.Error())

		rescan(t, s)
		spy.block(t, classDir+"/mlx5_0")
		_, err = s.once()
		expectError(t, err, errNoListing.Error())
	})
}

func TestTheEarliestDeadlineIsNeverZeroIfThereIsOne(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	for _, c := range []struct{ a, b, want time.Time }{
		{},
		{a: late, want: late},
		{b: late, want: late},
		{a: early, b: late, want: early},
		{a: late, b: early, want: early},
	} {
		expectEqual(t, fmt.Sprint(c.a, " and ", c.b), earliest(c.a, c.b), c.want)
	}
}

func TestTheNetdevOfADeviceIsNoPlainNIC(t *testing.T) {
	nics := []rdma.NIC{{Names: []string{"p1"}}, {Names: []string{"eth0", "bond0"}}, {Names: []string{"eno1"}}}
	devices := []rdma.Device{{Netdevs: []rdma.Netdev{{Name: "p0"}, {Name: "p1"}}}, {Netdevs: []rdma.Netdev{{Name: "bond0"}}}}
	expectEqual(t, "the NICs", withoutDeviceNICs(nics, devices), nics[2:])
}
