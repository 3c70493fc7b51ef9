package check

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A port is a granted port of a device that opens.
type port struct {
	rdma.Port
	// device has only its granted ports.
	device rdma.Device
	// works tells that the port can carry the pod's data. A RoCE port needs a GID for that.
	works bool
	// gids is the table of an ACTIVE RoCE port, with the best entry for the pod first.
	gids []gid
	// finding is what the check says of the port.
	finding Finding
}

func (p *port) name() string { return portName(p.device.Name, p.Number) }

func portName(device string, number int) string { return fmt.Sprintf("%s port %d", device, number) }

func (p *port) isInfiniBand() bool { return p.LinkLayer == rdma.InfiniBand }

func (p *port) hasGID() bool { return len(p.gids) > 0 }

// bestGID is only for a port that has a GID.
func (p *port) bestGID() gid { return p.gids[0] }

// borrowsGID reports whether the port has only the GIDs of the node, or of other pods.
func (p *port) borrowsGID() bool { return p.hasGID() && !p.bestGID().own }

// hasForeignGID reports whether a library that chooses by itself could take an address that is not this pod's.
// Libraries take a link-local GID last.
func (p *port) hasForeignGID() bool {
	return slices.ContainsFunc(p.gids, func(g gid) bool { return !g.own && !g.Address.IsLinkLocalUnicast() })
}

func portNames(ports []*port) []string {
	var names []string
	for _, p := range ports {
		names = append(names, p.name())
	}
	return names
}

// usable returns the ports that belong in a library's list: those that work.
// A port that borrows a GID is left out, unless all working ports borrow one.
func usable(ports []*port) []*port {
	working := only(ports, func(p *port) bool { return p.works })
	notBorrowing := only(working, func(p *port) bool { return !p.borrowsGID() })
	if len(notBorrowing) > 0 {
		return notBorrowing
	}
	return working
}

// membersOf groups ports by their devices. The ports of one device must follow each other.
func membersOf(ports []*port) []pool.Member {
	var members []pool.Member
	for i, p := range ports {
		startsDevice := i == 0 || ports[i-1].device.Name != p.device.Name
		if startsDevice {
			members = append(members, pool.Member{Device: p.device})
		}
		last := &members[len(members)-1]
		last.Ports = append(last.Ports, p.Port)
	}
	return members
}

// examinePorts returns the granted ports of the open devices.
// It never gives a failure, since some ports are not meant to have a cable.
func (pod Pod) examinePorts(open []rdma.Device, granted grants) (ports []*port, findings []Finding) {
	var devices []rdma.Device
	for _, d := range open {
		if d.Kind == rdma.Management {
			findings = append(findings, notef("%s is an NVSwitch management bridge, which leads to no fabric", d.Name))
		}
		d.Ports = only(d.Ports, func(p rdma.Port) bool { return granted.allowPort(d, p.Number) })
		devices = append(devices, d)
		for _, facts := range d.Ports {
			p, finding := pod.examinePort(d, facts)
			p.finding = finding
			ports = append(ports, p)
			findings = append(findings, finding)
		}
	}
	findings = append(findings, checkPCIe(ports)...)
	for _, message := range rdma.SlowerPorts(devices) {
		findings = append(findings, warningf("%s", message))
	}
	return ports, findings
}

// examinePort finds out whether one port works.
func (pod Pod) examinePort(d rdma.Device, facts rdma.Port) (*port, Finding) {
	p := &port{Port: facts, device: d}
	state := d.Name + " " + facts.String()
	if facts.State != rdma.Active {
		return p, warningf("%s", state)
	}
	if facts.RateGbps > 0 {
		state += fmt.Sprintf(" at %g Gb/s", facts.RateGbps)
	}
	switch {
	case facts.LinkLayer != rdma.Ethernet:
		p.works = true
		return p, p.checkPKey(state)
	case inventory.IsIWARP(d, pod.Root):
		p.works = len(d.Netdevs) > 0 // sysfs shows only the pod's own netdevs
		if !p.works {
			return p, warningf("%s, but iWARP needs the adapter's own interface in the pod: use hostNetwork", state)
		}
		return p, okf("%s", state)
	case facts.RawEthernet:
		return p, warningf("%s, but is raw Ethernet only, so RoCE cannot work on it", state)
	}
	p.gids = pod.gidsOf(d, facts.Number)
	p.works = p.hasGID()
	return p, p.describeRoCE(state, pod.Env[config.HookApplied] != "")
}

// checkPKey returns the finding about an ACTIVE port that is not Ethernet. Its text starts with state.
func (p *port) checkPKey(state string) Finding {
	if !p.PKey.IsLimited() {
		return okf("%s", state)
	}
	return warningf("%s, but its first P_Key, %s, has limited membership, so transfers between such ports fail: "+
		"choose a full P_Key, by its index in NCCL_IB_PKEY or its value in UCX_IB_PKEY, "+
		"or change the subnet manager's partitions", state, p.PKey)
}

// checkPCIe warns of each adapter with a faulty PCIe link.
func checkPCIe(ports []*port) []Finding {
	var findings []Finding
	isChecked := map[string]bool{}
	for _, p := range ports {
		if fact, _ := p.device.PCIeFault(); fact != "" && !isChecked[p.device.Name] {
			findings = append(findings, warningf("%s: this is a fault of the node", fact))
		}
		isChecked[p.device.Name] = true
	}
	return findings
}
