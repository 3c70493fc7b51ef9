package report

import (
	"slices"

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
	// Troubles are the devices that it has, or should have, and that are not healthy.
	Troubles []Trouble `json:"troubles"`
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

// A Trouble is a device that is not healthy.
type Trouble struct {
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
	for _, d := range s.Host.Devices {
		r.Devices = append(r.Devices, newDevice(d))
	}
	if s.Problem.Cause != "" {
		r.Warnings = append(r.Warnings, s.Problem.Message)
	}
	for i, d := range s.Host.Devices {
		if d.Unanswered && !slices.ContainsFunc(s.Pools, func(p *pool.Pool) bool { return !p.Retired() && p.Verdicts[i].In }) {
			r.Warnings = append(r.Warnings, d.Name+" "+d.Ports[0].String())
		}
	}
	for _, p := range s.Pools {
		r.Pools = append(r.Pools, newPool(p))
	}
	for _, absent := range s.Absent {
		r.Pools = append(r.Pools, emptyPool(absent.Subject, absent.Message))
	}
	return r
}

func newDevice(d rdma.Device) Device {
	out := Device{
		Name: wording.Valid(d.Name), Kind: string(d.Kind), NUMANode: d.NUMANode, BoardID: d.BoardID, SubDevices: d.SubDevices,
		PCIAddress: d.PCI.Address, Vendor: d.PCI.Vendor, DeviceID: d.PCI.DeviceID, Driver: d.PCI.Driver,
		Ports: []Port{}, Netdevs: []string{}, Files: []string{},
	}
	for _, p := range d.Ports {
		out.Ports = append(out.Ports, Port{p.Number, string(p.LinkLayer), string(p.State), p.RateGbps, p.Netdev})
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
	return Pool{Resource: resource, Problem: problem, Warnings: []string{}, Members: []Verdict{}, LeftOut: []Verdict{}, Troubles: []Trouble{}}
}

func newPool(p *pool.Pool) Pool {
	problem := p.MainProblem()
	out := emptyPool(p.Config.Resource(), problem.Message)
	out.Offered = true
	out.AllocationMode = p.Config.Mode()
	out.Cause = string(problem.Cause)
	out.HealthySlots, out.UnhealthySlots = slot.Count(p.Slots)
	out.APIs = p.APIs
	if p.Through(config.DRA) {
		out.ClaimableDevices = new(p.Claimable())
		if claims := p.Problem(config.DRA); claims.Cause != "" && claims != problem {
			out.Warnings = append(out.Warnings, "it cannot be claimed through DRA: "+claims.Message)
		}
	}
	out.Warnings = append(out.Warnings, p.Warnings...)
	for _, m := range p.Members {
		for _, parent := range m.Parents {
			shown := Parent{Device: m.Device.Name, Netdev: parent.Netdev.Name}
			if parent.Address != parent.Host.Addr() {
				shown.Block = parent.Block(parent.Address).String()
			}
			out.Parents = append(out.Parents, shown)
		}
		for _, port := range m.Ports {
			if port.State != rdma.Active && !m.MayBeRepresentor(port) {
				out.Warnings = append(out.Warnings, m.Device.Name+" "+port.String())
			}
		}
	}
	for _, t := range p.Troubles {
		out.Troubles = append(out.Troubles, Trouble{t.Device, string(t.Cause), t.Message})
		if !t.Cause.Meaning().Repeats && !t.InProblem {
			out.Warnings = append(out.Warnings, t.Message)
		}
	}
	for _, v := range p.Verdicts {
		verdict := Verdict{wording.Valid(v.Device), v.Reason, v.Group}
		if v.In {
			out.Members = append(out.Members, verdict)
		} else {
			out.LeftOut = append(out.LeftOut, verdict)
		}
	}
	return out
}
