package pool

import (
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// ReadmissionTime is how long after its start kubelet may still admit its pods again. It then fails
// a pod whose slot is Unhealthy, unless the container that holds it is running, and an init container is not.
const ReadmissionTime = 5 * time.Minute

// spare lists held slots as Healthy, whatever their links do. It leaves out those that Allocate
// would refuse: kubelet's checkpoint can list a deleted pod, whose slot goes to a new one.
func (p *Pool) spare(held []slot.Range, until time.Time) {
	if len(p.Members) == 0 || p.Problem(config.DevicePlugin).Cause.Meaning().NoGrant {
		return
	}
	numbers := map[string][]int{}
	for _, r := range held {
		if !p.Config.PerDevice || p.bySlotPrefix[r.Prefix] != nil {
			numbers[r.Prefix] = append(numbers[r.Prefix], r.First)
		}
	}
	var list []slot.Range
	for _, r := range p.Slots {
		if r.Healthy || len(numbers[r.Prefix]) == 0 {
			list = append(list, r)
			continue
		}
		list = append(list, r.WithHealthy(numbers[r.Prefix])...)
		p.deadlines = append(p.deadlines, until)
	}
	p.Slots = list
}
