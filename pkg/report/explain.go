package report

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// An Explanation is a snapshot in its public JSON form. Its lists are never null.
type Explanation struct {
	// Node is its name, if that is known.
	Node    string   `json:"node,omitempty"`
	Devices []Device `json:"devices"`
	Pools   []Pool   `json:"pools"`
	// Warnings are those that belong to no pool.
	Warnings []string `json:"warnings"`
	// ConfigHash is the start of the SHA-256 of the config that is shown.
	ConfigHash string `json:"configHash,omitempty"`
}

// A Device is an RDMA device of the host.
type Device struct {
	Name       string   `json:"name"`
	Kind       string   `json:"kind"`
	PCIAddress string   `json:"pciAddress"`
	Vendor     string   `json:"vendor"`
	DeviceID   string   `json:"deviceID"`
	Driver     string   `json:"driver"`
	NUMANode   int      `json:"numaNode"`
	Ports      []Port   `json:"ports"`
	Netdevs    []string `json:"netdevs"`
	Files      []string `json:"files"`
	BoardID    string   `json:"boardID"`
	// SubDevices are the SMI devices whose files are among Files.
	SubDevices []string `json:"subDevices,omitempty"`
}

// A Port is a port of a device.
type Port struct {
	Number   int    `json:"number"`
	LinkType string `json:"linkType"`
	State    string `json:"state"`
	// RateGbps is 0 if it is unknown, or the port is not ACTIVE.
	RateGbps float64 `json:"rateGbps"`
	// Netdev is set where RDMA netlink was asked for it.
	Netdev string `json:"netdev,omitempty"`
}

// A Pool is a resource in the config.
type Pool struct {
	Resource string `json:"resource"`
	// Offered is false if the nodeSelector does not match, the labels are unknown, or the entry is faulty.
	Offered        bool   `json:"offered"`
	AllocationMode string `json:"allocationMode,omitempty"`
	HealthySlots   int    `json:"healthySlots"`
	UnhealthySlots int    `json:"unhealthySlots"`
	// SlotsInUse is nil if it is unknown. AtMost tells that it may count pods that have ended.
	SlotsInUse *int `json:"slotsInUse,omitempty"`
	AtMost     bool `json:"-"`
	// APIs are those through which this binary serves it.
	APIs []config.API `json:"apis,omitempty"`
	// Cause and Problem tell why no slot is Healthy.
	Cause    string    `json:"cause,omitempty"`
	Problem  string    `json:"problem,omitempty"`
	Warnings []string  `json:"warnings"`
	Members  []Verdict `json:"members"`
	LeftOut  []Verdict `json:"leftOut"`
	// Parents are the links on which its pods get interfaces.
	Parents []Parent `json:"parents,omitempty"`
	// DeviceProblems are those of the devices that it has, or should have.
	DeviceProblems []DeviceProblem `json:"troubles"`
	// ClaimableDevices counts the devices in its ResourceSlices. It is nil unless DRA serves the pool.
	ClaimableDevices *int `json:"claimableDevices,omitempty"`
}

// A Parent is the link of one port.
type Parent struct {
	Device string `json:"device"`
	Netdev string `json:"netdev"`
	// Block is empty for a snapshot, which has no addresses.
	Block string `json:"block,omitempty"`
}

// A DeviceProblem tells why a device is not healthy.
type DeviceProblem struct {
	Device  string `json:"device"`
	Cause   string `json:"cause"`
	Message string `json:"message"`
}

// A Verdict gives the reason for which a device is in a pool, or out of it.
type Verdict struct {
	Device string `json:"device"`
	Reason string `json:"reason"`

	group string
}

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
			Number: p.Number, LinkType: string(p.LinkLayer), State: string(p.State), RateGbps: p.RateGbps, Netdev: p.Netdev,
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
	if p.Through(config.DRA) {
		out.ClaimableDevices = new(p.Claimable())
	}
	for _, problem := range p.DeviceProblems {
		out.DeviceProblems = append(out.DeviceProblems, DeviceProblem{
			Device: problem.Device, Cause: string(problem.Cause), Message: problem.Message(),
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
	if p.Through(config.DRA) && forClaims.Exists() && forClaims != p.MainProblem() {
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
		if !problem.Cause.Meaning().Repeats && !problem.InPoolProblem {
			warnings = append(warnings, problem.Message())
		}
	}
	return warnings
}

func parentsOf(p *pool.Pool) []Parent {
	var parents []Parent
	for _, m := range p.Members {
		for _, parent := range m.Parents {
			shown := Parent{Device: m.Device.Name, Netdev: parent.Netdev.Name}
			isOnlySubnet := parent.Address == parent.Host.Addr() // as in a snapshot
			if !isOnlySubnet {
				shown.Block = parent.Block(parent.Address).String()
			}
			parents = append(parents, shown)
		}
	}
	return parents
}
