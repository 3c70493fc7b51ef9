package pool

import "github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"

// historiesOf returns the histories of the adapters. A state that the release 3488db8 has
// saved has none, so they are made from what its pools knew about their devices.
func (m Memory) historiesOf(host rdma.Host) histories {
	if m.Adapters != nil {
		return m.Adapters
	}
	all := histories{}
	for _, d := range host.Devices {
		for _, p := range m.Pools {
			r := p.Devices[d.Key]
			if !r.Worked || d.IsVirtual() {
				continue
			}
			h := adapterHistory{Selected: true}
			if len(d.Ports) == 1 { // the state does not tell which port has worked
				h.Links = map[int]float64{d.Ports[0].Number: 0}
			}
			// A fault that the adapter shows now has had its grace period, unless that is still running.
			// Without a fault, the first scan ends this failure.
			h.Failure.IsLasting = r.GraceSince.IsZero()
			all[d.Key] = h
		}
	}
	return all
}
