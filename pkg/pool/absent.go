package pool

import (
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

// findAbsent looks for signs of adapters that the pool has not had in this boot. A false alarm here
// drains sound nodes, so only a dead card and an earlier count are faults of the node.
func (p *Pool) findAbsent(matcher selector.Matcher, accepted []string) {
	resource := p.Config.Resource()
	explained := map[string]bool{}
	for _, card := range p.host.BareCards {
		address := card.PCI.Address
		alike := slices.ContainsFunc(p.Members, func(m Member) bool {
			return m.Device.PCI.Vendor == card.PCI.Vendor && m.Device.PCI.DeviceID == card.PCI.DeviceID
		})
		_, lost := p.memory.Devices[address]
		expected, surely := matcher.Expects(card, alike)
		if explained[address] = lost || expected; expected && !lost && !slices.Contains(accepted, address) {
			p.Troubles = append(p.Troubles, Trouble{Problem: Problem{Dead, address, deadCard(card)}, Device: address, Needed: true, optional: !surely})
		}
	}

	p.missing = p.memory.Awaited
	for _, t := range p.Troubles {
		if _, had := p.memory.Devices[t.Subject]; !had && !t.optional {
			p.missing = max(0, p.missing-1)
		}
	}
	if p.missing > 0 {
		p.notice(Missing, resource, fmt.Sprintf("%s lacks %d of the adapters that it had before the reboot: see dmesg, "+
			"or send the plugin SIGHUP if they were removed on purpose", resource, p.missing))
	}

	if rule := p.Config.Health; rule != nil && rule.MinActive == config.AllDevices {
		for _, address := range matcher.UnusedAddresses(p.host.Devices) {
			if _, lost := p.memory.Devices[address]; !lost && !explained[address] {
				p.notice(Unmet, address, fmt.Sprintf("%s lists the address %s, which has no RDMA device: see dmesg, or correct pciAddresses", resource, address))
			}
		}
	}
	if len(p.Config.NodeSelector) > 0 && len(p.Members)+len(p.Troubles)+len(p.Notices) == 0 && !p.host.Exclusive {
		p.notice(Unmet, resource, resource+" is for this node by its nodeSelector, and has no adapter: see in explain why")
	}
}

func deadCard(card rdma.Card) string {
	state := "no driver"
	if card.PCI.Driver != "" {
		state = "the driver " + card.PCI.Driver
	}
	return fmt.Sprintf("the card %s (%s:%s) is on the PCI bus with %s, and has no RDMA device: "+
		"see dmesg, and load its RDMA driver, or exclude its address if it is not for RDMA", card.PCI.Address, card.PCI.Vendor, card.PCI.DeviceID, state)
}

// blameEdit notes that an edit took the last healthy slot. What its rules then find is no
// fault of the node, so that a typo cannot drain the fleet. SIGHUP accepts the edit.
func (p *Pool) blameEdit(before poolMemory) {
	edited := before.Entry != "" && before.Entry != p.memory.Entry
	if p.memory.Emptied = !p.memory.Healthy && (before.Emptied || before.Healthy && edited); !p.memory.Emptied {
		return
	}
	for i, t := range p.Troubles {
		if t.Cause.Meaning().ByRule || t.Cause == Down && !p.memory.Devices[t.Subject].Worked {
			p.Troubles[i].Needed = false
		}
	}
	p.Notices = slices.DeleteFunc(p.Notices, func(n Problem) bool { return n.Cause.Meaning().ByRule || n.Cause == Unmet })
	p.notice(Emptied, p.Config.Resource(),
		fmt.Sprintf("an edit has left %s with no healthy slot (%s): undo it, or send the plugin SIGHUP if that is meant", p.Config.Resource(), p.problem.Message))
}
