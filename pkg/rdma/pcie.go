package rdma

import (
	"fmt"
	"strings"
)

// A PCIeLink is one link on the way from an adapter to its root port. A value that is unknown, as in a VM, is 0.
type PCIeLink struct {
	// Switch is the PCI address of the switch at the link's lower end. It is empty for the adapter's own link.
	Switch string
	// Speed is in GT/s for each lane, and Width counts lanes.
	Speed float64
	Width int
	// MaxSpeed and MaxWidth are the most that both ends support. If one end is unknown, they are those of the other.
	MaxSpeed float64
	MaxWidth int
	// UpperEndIsLess tells that the lower end supports more than the upper end, as a Gen5 card in a Gen4 slot does.
	UpperEndIsLess bool
}

// Gbps returns how much data the link carries in each direction, without the overhead of its encoding.
func (l PCIeLink) Gbps() float64 {
	raw := l.Speed * float64(l.Width)
	switch {
	case l.Speed <= 5: // PCIe 1 and 2
		return raw * 8 / 10
	case l.Speed <= 32: // PCIe 3 to 5
		return raw * 128 / 130
	}
	return raw * 242 / 256
}

// IsDegraded reports whether the link runs below what both of its ends support.
func (l PCIeLink) IsDegraded() bool {
	isKnown := l.Gbps() > 0
	return isKnown && (l.isNarrow() || l.isSlow())
}

func (l PCIeLink) isNarrow() bool { return l.Width < l.MaxWidth }

func (l PCIeLink) isSlow() bool { return l.Speed < l.MaxSpeed }

// String describes the values that are below their maximum, as in "PCIe x8 of x16".
func (l PCIeLink) String() string {
	var parts []string
	if l.isNarrow() {
		parts = append(parts, fmt.Sprintf("x%d of x%d", l.Width, l.MaxWidth))
	}
	if l.isSlow() {
		parts = append(parts, fmt.Sprintf("%g of %g GT/s", l.Speed, l.MaxSpeed))
	}
	return "PCIe " + strings.Join(parts, " at ")
}

// SlowestDegradedLink returns the slowest of the device's PCIe links that run below what both of their ends support.
func (d Device) SlowestDegradedLink() (slowest PCIeLink, found bool) {
	for _, link := range d.PCIe {
		if link.IsDegraded() && (!found || link.Gbps() < slowest.Gbps()) {
			slowest, found = link, true
		}
	}
	return slowest, found
}

// faultyLink returns a degraded PCIe link that cannot carry the adapter's rate.
func (d Device) faultyLink() (link PCIeLink, found bool) {
	link, isDegraded := d.SlowestDegradedLink()
	return link, isDegraded && link.Gbps() < d.adapterRate()
}

// PCIeFault describes a degraded PCIe link that cannot carry the adapter's rate. fact is empty if there is none.
func (d Device) PCIeFault() (fact, fix string) {
	link, isFaulty := d.faultyLink()
	if !isFaulty {
		return "", ""
	}
	carries := fmt.Sprintf("and carries %.0f of %g Gb/s", link.Gbps(), d.adapterRate())
	if link.Switch == "" {
		return fmt.Sprintf("%s runs at %s, %s", d.Name, link, carries), "reseat the card"
	}
	fact = fmt.Sprintf("%s is behind the PCIe switch %s, whose link to the CPU runs at %s, %s", d.Name, link.Switch, link, carries)
	return fact, "power the node off and on, and check the board, riser or cable of that switch"
}

// SlotLimit describes a slot that is too slow for the adapter's rate, or returns "". That is no fault: no repair
// can end it, and a card that uses two slots is built that way. The slot can be that of a switch, which some cards have inside.
func (d Device) SlotLimit() string {
	for _, link := range d.PCIe {
		isAtLimitOfSlot := link.UpperEndIsLess && !link.IsDegraded()
		if isAtLimitOfSlot && link.Gbps() > 0 && link.Gbps() < d.adapterRate() {
			return fmt.Sprintf("Its PCIe slot supports only x%d at %g GT/s, which carries %.0f of %g Gb/s",
				link.Width, link.Speed, link.Gbps(), d.adapterRate())
		}
	}
	return ""
}
