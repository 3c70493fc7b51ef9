package pool

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestOnlyAnInactivePortOfAWorkingDeviceMayBeARepresentor(t *testing.T) {
	for _, c := range []struct {
		name                 string
		physicalPortsUnknown bool
		problem              Cause
		state                rdma.State
		want                 bool
	}{
		{name: "it may be", physicalPortsUnknown: true, state: rdma.Down, want: true},
		{name: "the physical ports are known", state: rdma.Down},
		{name: "the port is ACTIVE", physicalPortsUnknown: true, state: rdma.Active},
		{name: "the device has no good port", physicalPortsUnknown: true, problem: Down, state: rdma.Down},
	} {
		d := rdma.Device{PhysicalPortsUnknown: c.physicalPortsUnknown}
		m := Member{Device: d, Problem: Problem{Cause: c.problem}}
		expect(t, c.name, m.MayBeRepresentor(rdma.Port{State: c.state}), c.want)
	}
}
