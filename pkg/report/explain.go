package report

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Explain describes a snapshot.
func Explain(s *pool.Snapshot) Explanation {
	r := Explanation{Devices: []Device{}, Pools: []Pool{}, Warnings: []string{}}
	if s.Problem.Exists() {
		r.Warnings = append(r.Warnings, s.Problem.Message())
	}
	for i, d := range s.Host.Devices {
		r.Devices = append(r.Devices, newDevice(d))
		if d.Unanswered && !s.IsInAPool(i) { // otherwise its pool has the warning
			r.Warnings = append(r.Warnings, d.Name+" "+d.Ports[0].String())
		}
	}
	for _, p := range s.Pools {
		r.Pools = append(r.Pools, newPool(p))
	}
	for _, absent := range s.Absent {
		r.Pools = append(r.Pools, emptyPool(absent.Subject, absent.Message()))
	}
	return r
}

func newDevice(d rdma.Device) Device {
	out := Device{
		Name:       wording.Valid(d.Name),
		Kind:       string(d.Kind),
		PCIAddress: d.PCI.Address,
		Vendor:     d.PCI.Vendor,
		DeviceID:   d.PCI.DeviceID,
		Driver:     d.PCI.Driver,
		NUMANode:   d.NUMANode,
		BoardID:    d.BoardID,
		SubDevices: d.SubDevices,
		Ports:      []Port{},
		Netdevs:    []string{},
		Files:      []string{},
	}
	for _, p := range d.Ports {
		out.Ports = append(out.Ports, Port{
			Number:   p.Number,
			LinkType: string(p.LinkLayer),
			State:    string(p.State),
			RateGbps: p.RateGbps,
			Netdev:   p.Netdev,
		})
	}
	for _, n := range d.Netdevs {
		if n.Role != rdma.Representor {
			out.Netdevs = append(out.Netdevs, n.Name)
		}
	}
	for _, f := range d.Files {
		out.Files = append(out.Files, f.Path)
	}
	return out
}

func emptyPool(resource, problem string) Pool {
	return Pool{
		Resource:       resource,
		Problem:        problem,
		Warnings:       []string{},
		Members:        []Verdict{},
		LeftOut:        []Verdict{},
		DeviceProblems: []DeviceProblem{},
	}
}

func newPool(p *pool.Pool) Pool {
	out := emptyPool(p.Config.Resource(), p.MainProblem().Message())
	out.Offered = true
	out.AllocationMode = p.Config.Mode()
	out.Cause = string(p.MainProblem().Cause)
	out.HealthySlots, out.UnhealthySlots = slot.Count(p.Slots)
	out.APIs = p.APIs
	out.Warnings = append(out.Warnings, warningsOf(p)...)
	out.Parents = parentsOf(p)
	out.isInDoubt = slices.ContainsFunc(problemsOf(p), pool.Problem.IsInDoubt)
	if p.Through(config.DRA) {
		out.ClaimableDevices = new(p.Claimable())
	}
	for _, problem := range p.DeviceProblems {
		out.DeviceProblems = append(out.DeviceProblems, DeviceProblem{
			Device: problem.Device, Cause: string(problem.Cause), Message: problem.Message(),
			Condition: ConditionOf(problem.Problem),
		})
	}
	for _, v := range p.Verdicts {
		verdict := Verdict{Device: wording.Valid(v.Device), Reason: v.Reason, group: v.Group}
		if v.In {
			out.Members = append(out.Members, verdict)
		} else {
			out.LeftOut = append(out.LeftOut, verdict)
		}
	}
	return out
}

// warningsOf returns all that is wrong with a pool, and that neither its problem nor a verdict says.
func warningsOf(p *pool.Pool) []string {
	var warnings []string
	forClaims := p.Problem(config.DRA)
	isOnlyForClaims := forClaims.Exists() && forClaims != p.MainProblem()
	if p.Through(config.DRA) && isOnlyForClaims {
		warnings = append(warnings, "it cannot be claimed through DRA: "+forClaims.Message())
	}
	warnings = append(warnings, p.Warnings...)
	for _, m := range p.Members {
		for _, port := range m.Ports {
			if port.State != rdma.Active && !m.MayBeRepresentor(port) {
				warnings = append(warnings, m.Device.Name+" "+port.String())
			}
		}
	}
	for _, problem := range p.DeviceProblems {
		isShownElsewhere := problem.Cause.Meaning().Repeats || problem.InPoolProblem
		if !isShownElsewhere {
			warnings = append(warnings, problem.Message())
		}
	}
	return warnings
}

func parentsOf(p *pool.Pool) []Parent {
	var parents []Parent
	for _, m := range p.Members {
		for _, parent := range m.Parents {
			parents = append(parents, newParent(m.Device, parent))
		}
	}
	return parents
}

func newParent(d rdma.Device, parent rdma.Parent) Parent {
	gateway := parent.Way.Gateway()
	out := Parent{Device: d.Name, Netdev: parent.Netdev.Name, Shape: parent.Shape(), HasGateway: gateway.IsValid()}
	if parent.Netdev.Hides(parent.Address) {
		return out
	}
	out.Range = parent.Addresses().String()
	if parent.HasBlocks() {
		out.Block = out.Range
	}
	if gateway.IsValid() {
		out.Gateway = gateway.String()
	}
	if gateway.IsValid() && parent.Shape() == rdma.ShapeL2 {
		out.OnLinkRoute = parent.Pod.String()
	}
	if parent.Routed {
		out.SwitchRoute = fmt.Sprint(out.Block, " via ", parent.Address.Addr())
	}
	return out
}
