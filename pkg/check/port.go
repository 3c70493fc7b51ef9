package check

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A port is a granted port of a device that opens.
type port struct {
	rdma.Port
	device rdma.Device
	// sound tells that it can carry the pod's data. For RoCE it then has a GID.
	sound bool
	// gids is the table of a RoCE port, with the best entry for the pod first.
	gids []gid
}

func (p *port) name() string { return fmt.Sprintf("%s port %d", p.device.Name, p.Number) }

// borrows reports whether the port has only the GIDs of the node, or of other pods.
func (p *port) borrows() bool { return len(p.gids) > 0 && !p.gids[0].own }

// usable returns the ports that belong in a list. One that borrows a GID does only if all of them do.
func usable(ports []*port) []*port {
	sound := only(ports, func(p *port) bool { return p.sound })
	if own := only(sound, func(p *port) bool { return !p.borrows() }); len(own) > 0 {
		return own
	}
	return sound
}

// examinePorts never fails the check, since some ports are not meant to be cabled.
func (e *examination) examinePorts() {
	var compared []rdma.Device
	for _, d := range e.open {
		device := Device{Name: d.Name, Granted: e.mayUse(d.Name), Ports: []Port{}}
		if d.Kind == rdma.Management {
			e.say(Note, d.Name+" is an NVSwitch management bridge, which leads to no fabric")
		}
		d.Ports = only(d.Ports, func(p rdma.Port) bool {
			granted := len(e.grants) == 0 && d.Kind != rdma.Accelerator || slices.ContainsFunc(e.grants, func(g grant) bool { return g.has(d.Name, p.Number) })
			return granted && d.Kind != rdma.Management
		})
		for _, facts := range d.Ports {
			p := &port{Port: facts, device: d}
			e.say(e.examinePort(p))
			e.ports = append(e.ports, p)
			public := Port{p.Number, string(p.State), p.RateGbps, NoGID, p.sound}
			if len(p.gids) > 0 {
				public.GIDIndex = p.gids[0].Index
			}
			device.Ports, device.Working = append(device.Ports, public), device.Working || p.sound
		}
		e.Devices, compared = append(e.Devices, device), append(compared, d)
	}
	for _, p := range e.ports {
		if link := p.device.PCIe; link.Limits(p.RateGbps) {
			e.say(Warning, fmt.Sprintf("%s runs at %s, and carries %g of %g Gb/s: this is a fault of the node", p.device.Name, link, p.device.Carries(p.Port), p.RateGbps))
		}
	}
	for _, message := range rdma.SlowerPorts(compared) {
		e.say(Warning, message)
	}
}

func (e *examination) examinePort(p *port) (Level, string) {
	state := p.device.Name + " " + p.String()
	if p.State != rdma.Active {
		return Warning, state
	}
	if p.RateGbps > 0 {
		state += fmt.Sprintf(" at %g Gb/s", p.RateGbps)
	}
	switch {
	case p.LinkLayer != rdma.Ethernet:
		p.sound = true
		if key, limited := inventory.LimitedPKey(p.device, e.Root, p.Port); limited {
			return Warning, state + ", but its first P_Key, " + key + ", has limited membership, so transfers between such ports fail: " +
				"choose a full P_Key, by its index in NCCL_IB_PKEY or its value in UCX_IB_PKEY, or change the subnet manager's partitions"
		}
	case inventory.IsIWARP(p.device, e.Root):
		if p.sound = len(p.device.Netdevs) > 0; !p.sound { // sysfs shows only the pod's own netdevs
			return Warning, state + ", but iWARP needs the adapter's own interface in the pod: use hostNetwork"
		}
	case p.RawEthernet:
		return Warning, state + ", but is raw Ethernet only, so RoCE cannot work on it"
	default:
		p.gids = e.gidsOf(p)
		p.sound = len(p.gids) > 0
		level, text := p.describeGID()
		return level, state + text
	}
	return OK, state
}
