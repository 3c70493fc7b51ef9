package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// checkMTUs warns of each port whose MTU is lower than its interface allows,
// or lower than that of another port of the same library.
func (e *examination) checkMTUs(choices []choice) []Finding {
	active := e.activeMTUs()
	var findings []Finding
	for _, c := range choices {
		findings = append(findings, e.compareMTUs(c.ports, active)...)
	}
	return findings
}

func (pod Pod) compareMTUs(ports []*port, active map[string]int) []Finding {
	if len(ports) == 0 {
		return nil
	}
	mtuOf := func(p *port) int { return cmp.Or(active[p.name()], pod.allowedMTU(p)) }
	best := slices.MaxFunc(ports, func(a, b *port) int { return cmp.Compare(mtuOf(a), mtuOf(b)) })
	var findings []Finding
	for _, p := range ports {
		mtu, allowed := mtuOf(p), pod.allowedMTU(p)
		switch {
		case mtu == 0: // it is not known
		case mtu < allowed:
			findings = append(findings, warningf(
				"%s has an MTU of %d, although %s allows %d: check the MTU of the adapter's own interface on the node",
				p.name(), mtu, p.bestGID().Netdev, allowed))
		case mtu < mtuOf(best):
			findings = append(findings, warningf(
				"%s has an MTU of %d, and %s has %d: give all rails the same, on the interfaces and the switches",
				p.name(), mtu, best.name(), mtuOf(best)))
		}
	}
	return findings
}

// allowedMTU returns the largest MTU of RoCE that fits the pod's interface on a port, or 0 if the pod has none there.
func (pod Pod) allowedMTU(p *port) int {
	const (
		smallest, largest = 256, 4096
		headerBytes       = 96 // as the kernel's iboe_get_mtu counts them
	)
	if !p.hasGID() || p.borrowsGID() {
		return 0
	}
	interfaceMTU := pod.Interfaces[p.bestGID().Netdev].MTU
	for mtu := largest; mtu >= smallest; mtu /= 2 {
		if mtu+headerBytes <= interfaceMTU {
			return mtu
		}
	}
	return 0
}

// activeMTUs returns the MTUs by the names of the ports.
// It asks the image's ibv_devinfo, since sysfs does not have them.
//
// ibv_devinfo asks every adapter that opens, and a stuck adapter would block it.
// So it runs only if the scan has had an answer from each of them.
func (e *examination) activeMTUs() map[string]int {
	mayBeStuck := func(d rdma.Device) bool { return d.Unidentified || d.Unanswered }
	if slices.ContainsFunc(e.open, mayBeStuck) {
		return nil
	}
	output, _ := e.run("ibv_devinfo")
	return parseActiveMTUs(output)
}

// parseActiveMTUs reads the output of ibv_devinfo.
func parseActiveMTUs(output string) map[string]int {
	mtus := map[string]int{}
	var device string
	var number int
	for line := range strings.Lines(output) {
		var key, value string
		_, _ = fmt.Sscan(line, &key, &value) // a word that is missing stays empty
		switch key {
		case "hca_id:":
			device = value
		case "port:":
			number, _ = strconv.Atoi(value)
		case "active_mtu:":
			mtus[portName(device, number)], _ = strconv.Atoi(value)
		}
	}
	return mtus
}
