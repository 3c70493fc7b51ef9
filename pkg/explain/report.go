// Package explain shows a snapshot to people and to programs.
package explain

import (
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A Report is a snapshot in its public JSON form. Its lists are never null.
type Report struct {
	Devices []Device `json:"devices"`
	Pools   []Pool   `json:"pools"`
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
}

// A Port is a port of a device.
type Port struct {
	Number   int    `json:"number"`
	LinkType string `json:"linkType"`
	State    string `json:"state"`
}

// A Pool is a resource in the config.
type Pool struct {
	Resource string `json:"resource"`
	// Offered is false if the nodeSelector does not match, the labels are unknown, or the entry is faulty.
	Offered        bool   `json:"offered"`
	AllocationMode string `json:"allocationMode,omitempty"`
	HealthySlots   int    `json:"healthySlots"`
	UnhealthySlots int    `json:"unhealthySlots"`
	// Problem tells why no slot is Healthy.
	Problem  string    `json:"problem,omitempty"`
	Warnings []string  `json:"warnings"`
	Members  []Verdict `json:"members"`
	LeftOut  []Verdict `json:"leftOut"`
}

// A Verdict gives the reason for which a device is in a pool, or out of it.
type Verdict struct {
	Device string `json:"device"`
	Reason string `json:"reason"`
}

// New describes a snapshot.
func New(s *pool.Snapshot) Report {
	r := Report{Devices: []Device{}, Pools: []Pool{}}
	for _, d := range s.Host.Devices {
		r.Devices = append(r.Devices, newDevice(d))
	}
	for _, p := range s.Pools {
		r.Pools = append(r.Pools, newPool(p))
	}
	for _, resource := range s.Waiting {
		r.Pools = append(r.Pools, emptyPool(resource, "it has a nodeSelector, and this node's labels are not known"))
	}
	for _, resource := range s.Elsewhere {
		r.Pools = append(r.Pools, emptyPool(resource, "its nodeSelector does not match this node's labels"))
	}
	for _, resource := range s.Skipped {
		r.Pools = append(r.Pools, emptyPool(resource, "its entry in the config has a fault: see validate"))
	}
	return r
}

func newDevice(d rdma.Device) Device {
	out := Device{
		Name: d.Name, Kind: string(d.Kind), NUMANode: d.NUMANode,
		PCIAddress: d.PCI.Address, Vendor: d.PCI.Vendor, DeviceID: d.PCI.DeviceID, Driver: d.PCI.Driver,
		Ports: []Port{}, Netdevs: []string{}, Files: []string{},
	}
	for _, p := range d.Ports {
		out.Ports = append(out.Ports, Port{p.Number, string(p.LinkLayer), string(p.State)})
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
	return Pool{Resource: resource, Problem: problem, Warnings: []string{}, Members: []Verdict{}, LeftOut: []Verdict{}}
}

func newPool(p *pool.Pool) Pool {
	out := emptyPool(p.Config.Resource(), p.Problem)
	out.Offered, out.AllocationMode = true, "allDevices"
	if p.Config.PerDevice {
		out.AllocationMode = "perDevice"
	}
	out.HealthySlots, out.UnhealthySlots = slot.Count(p.Slots)
	out.Warnings = append(out.Warnings, p.Warnings...)
	for _, m := range p.Members {
		for _, port := range m.Ports {
			if port.State != rdma.Active {
				out.Warnings = append(out.Warnings, m.Device.Name+" "+port.String())
			}
		}
	}
	for _, v := range p.Verdicts {
		if v.In {
			out.Members = append(out.Members, Verdict{v.Device, v.Reason})
		} else {
			out.LeftOut = append(out.LeftOut, Verdict{v.Device, v.Reason})
		}
	}
	return out
}
