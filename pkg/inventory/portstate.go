package inventory

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// withPortStates returns the device with the present state of its ports.
func (t tree) withPortStates(d rdma.Device, reads Reads) rdma.Device {
	ports := make([]rdma.Port, len(d.Ports))
	for i, last := range d.Ports {
		ports[i] = t.portState(portDir(d, last.Number), last, reads)
	}
	d.Ports = ports
	return d
}

// withPKeysOf returns the device with the P_Keys that an earlier read has found.
func withPKeysOf(last, d rdma.Device) rdma.Device {
	d.Ports = slices.Clone(d.Ports)
	for i := range min(len(d.Ports), len(last.Ports)) {
		d.Ports[i].PKey = last.Ports[i].PKey
	}
	return d
}

// portState returns a port with its present state. Each file that is read here sends a command to
// the firmware, so it reads as few as it can. It reads phys_state only when the state has changed,
// and the rate only when the port has come up or when reads asks for it.
func (t tree) portState(dir string, last rdma.Port, reads Reads) rdma.Port {
	p := last

	// The counter is read before the state, so that it never counts a change that the state does not show yet.
	p.Counted = reads.Downs
	p.Downs = 0
	if reads.Downs {
		p.Downs = min(t.number(dir+"/counters/link_downed", rdma.NoCount), rdma.NoCount)
	}

	p.State = cmp.Or(rdma.State(t.label(dir+"/state")), rdma.Unknown)
	changed := p.State != last.State
	if p.State != rdma.Active {
		if changed {
			p.PhysState = t.label(dir + "/phys_state")
			p.RateGbps = 0
			p.PKey = ""
		}
		return p
	}
	if reads.pKey && p.LinkLayer == rdma.InfiniBand {
		p.PKey = rdma.PKey(t.text(dir + "/pkeys/0"))
	}
	if changed || reads.Rate {
		p.PhysState = "LinkUp"
		p.RateGbps = parseRate(t.text(dir + "/rate"))
	}
	return p
}

// parseRate returns the number in "400 Gb/sec (4X NDR)" or "32.0 GT/s PCIe". It
// returns 0 for a text such as "Unknown", and for a number that cannot be a rate.
func parseRate(text string) float64 {
	number, _, _ := strings.Cut(text, " ")
	rate, err := strconv.ParseFloat(number, 64)
	isPlausible := rate > 0 && rate < 1e9 // false for NaN too
	if err != nil || !isPlausible {
		return 0
	}
	return rate
}
