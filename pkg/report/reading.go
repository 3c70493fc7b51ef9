package report

// This file has the questions that the readers of a report ask of it.

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// IsActive reports whether the port can carry data.
func (p Port) IsActive() bool { return p.State == string(rdma.Active) }

// IsStuck reports whether a read of the device has not ended.
func (d Device) IsStuck() bool {
	return slices.ContainsFunc(d.Ports, func(p Port) bool { return p.State == string(rdma.NoAnswer) })
}

// TakesPods reports whether the pool has a healthy slot, or a device that can be claimed.
func (p Pool) TakesPods() bool {
	canBeClaimed := p.ClaimableDevices != nil && *p.ClaimableDevices > 0
	return p.HealthySlots > 0 || canBeClaimed
}

// Message gives the fact and the fix.
func (p Problem) Message() string { return pool.Problem{Fact: p.Fact, Fix: p.Fix}.Message() }

// IsAmong reports whether one of the problems has the same fact.
func (p Problem) IsAmong(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(other Problem) bool { return other.Fact == p.Fact })
}
