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

// Explain returns the report of a node in this state. The caller adds the holders, and says who has made the report.
func (s State) Explain() Explanation {
	snapshot := s.Snapshot
	r := Explanation{
		Version:    Version,
		Model:      wording.Valid(snapshot.Host.Model),
		ConfigHash: s.Config.InForce.Hash(),
		Devices:    []Device{},
		Pools:      []Pool{},
		Warnings:   []string{},
		Problems:   append([]Problem{}, publicProblems(snapshot, s.Health().Problems)...),
		Holders:    []Holder{},
	}
	if snapshot.Problem.Exists() {
		r.Warnings = append(r.Warnings, snapshot.Problem.Message())
	}
	for i, d := range snapshot.Host.Devices {
		r.Devices = append(r.Devices, newDevice(d))
		if d.Unanswered && !snapshot.IsInAPool(i) { // otherwise its pool has the warning
			r.Warnings = append(r.Warnings, d.Name+" "+d.Ports[0].String())
		}
	}
	for _, p := range snapshot.Pools {
		r.Pools = append(r.Pools, newPool(p))
	}
	for _, absent := range snapshot.Absent {
		r.Pools = append(r.Pools, emptyPool(absent.Subject, absent.Message()))
	}
	for _, refusal := range s.Config.Refusals {
		r.Warnings = append(r.Warnings, refusalWarning(s.Config, refusal))
	}
	return r
}

func refusalWarning(status config.Status, refusal string) string {
	if status.InForce.Config == nil {
		return "the config file is refused: " + refusal
	}
	return "the config file is refused, so this shows the last good config: " + refusal
}

// publicProblems returns problems in their JSON form.
func publicProblems(s *pool.Snapshot, problems []pool.Problem) []Problem {
	var public []Problem
	for _, p := range problems {
		public = append(public, Problem{
			Reason:    p.Cause.Meaning().Reason,
			Condition: ConditionOf(p),
			InDoubt:   p.IsInDoubt(),
			Device:    deviceOf(s, p),
			Fact:      wording.Valid(p.Fact),
			Fix:       wording.Valid(p.Fix),
		})
	}
	return public
}

// deviceOf returns the name of the device that a problem is about, or "".
func deviceOf(s *pool.Snapshot, problem pool.Problem) string {
	for _, p := range s.Pools {
		for _, known := range p.DeviceProblems {
			if known.Subject == problem.Subject {
				return wording.Valid(known.Device)
			}
		}
	}
	return ""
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
	out.InDoubt = slices.ContainsFunc(problemsOf(p), pool.Problem.IsInDoubt)
	if p.Through(config.DRA) {
		out.ClaimableDevices = new(p.Claimable())
	}
	for _, problem := range p.DeviceProblems {
		out.DeviceProblems = append(out.DeviceProblems, DeviceProblem{
			Device: problem.Device, Cause: string(problem.Cause), Message: problem.Message(),
			Condition: ConditionOf(problem.Problem), Awaited: problem.History == pool.Returning,
		})
	}
	for _, v := range p.Verdicts {
		verdict := Verdict{Device: wording.Valid(v.Device), Reason: v.Reason, Group: v.Group}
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
