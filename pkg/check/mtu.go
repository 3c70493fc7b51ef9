package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// mtus warns of a rail whose MTU is lower than that of another, or than its interface allows.
func (e *examination) mtus() {
	active := e.activeMTUs()
	for _, rails := range e.rails {
		mtuOf := func(p *port) int { return cmp.Or(active[p.name()], e.allowedMTU(p)) }
		for _, p := range rails {
			best := slices.MaxFunc(rails, func(a, b *port) int { return mtuOf(a) - mtuOf(b) })
			switch mtu := mtuOf(p); {
			case mtu == 0:
			case mtu < e.allowedMTU(p):
				e.say(Warning, fmt.Sprintf("%s has an MTU of %d, although %s allows %d: check the MTU of the adapter's own interface on the node",
					p.name(), mtu, p.gids[0].Netdev, e.allowedMTU(p)))
			case mtu < mtuOf(best):
				e.say(Warning, fmt.Sprintf("%s has an MTU of %d, and %s has %d: give all rails the same, on the interfaces and the switches",
					p.name(), mtu, best.name(), mtuOf(best)))
			}
		}
	}
}

// allowedMTU returns the largest MTU of RoCE that fits the pod's interface on a port, or 0.
func (e *examination) allowedMTU(p *port) int {
	const (
		least, most = 256, 4096
		headers     = 96 // as the kernel's iboe_get_mtu counts them
	)
	if len(p.gids) == 0 || p.borrows() {
		return 0
	}
	for mtu := most; mtu >= least; mtu /= 2 {
		if mtu+headers <= e.Interfaces[p.gids[0].Netdev].MTU {
			return mtu
		}
	}
	return 0
}

// activeMTUs asks the image's ibv_devinfo, since sysfs does not have them. That
// program asks each adapter that opens, so all must be ours, and answer.
func (e *examination) activeMTUs() map[string]int {
	if slices.ContainsFunc(e.open, func(d rdma.Device) bool { return d.Unidentified || d.Unanswered }) {
		return nil
	}
	output, _ := e.run("ibv_devinfo")
	mtus := map[string]int{}
	var device, number string
	for line := range strings.Lines(output) {
		switch fields := append(strings.Fields(line), "", ""); fields[0] {
		case "hca_id:":
			device = fields[1]
		case "port:":
			number = fields[1]
		case "active_mtu:":
			mtus[device+" port "+number], _ = strconv.Atoi(fields[1])
		}
	}
	return mtus
}
