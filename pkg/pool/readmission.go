package pool

import (
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// ReadmissionTime is how long after its start kubelet may still admit its pods again. It then fails a pod whose
// slot is Unhealthy, unless the container that holds the slot is running. An init container is not running.
const ReadmissionTime = 5 * time.Minute

// readmissionEnds returns when kubelet has admitted its pods again, and reports whether that is still to come.
func readmissionEnds(kubeletStart, now time.Time) (until time.Time, isReadmitting bool) {
	until = kubeletStart.Add(ReadmissionTime)
	clockSteppedBack := kubeletStart.After(now.Add(time.Second))
	return until, now.Before(until) && !clockSteppedBack
}

// spare returns the live slots with the held ones Healthy, whatever their links do. It leaves out the slots
// that Allocate would refuse: kubelet's checkpoint can list a deleted pod, whose slot then goes to a new pod.
func (p *Pool) spare(live, held []slot.Range) []slot.Range {
	if len(p.Members) == 0 || p.Problem(config.DevicePlugin).Cause.Meaning().NoGrant {
		return live
	}
	heldNumbers := map[string][]int{}
	for _, r := range held {
		hasDevice := !p.Config.PerDevice || p.bySlotPrefix[r.Prefix] != nil
		if hasDevice {
			heldNumbers[r.Prefix] = append(heldNumbers[r.Prefix], r.First)
		}
	}
	var list []slot.Range
	for _, r := range live {
		if r.Healthy {
			list = append(list, r)
		} else {
			list = append(list, r.WithHealthy(heldNumbers[r.Prefix])...)
		}
	}
	return list
}
