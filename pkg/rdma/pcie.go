package rdma

import (
	"fmt"
	"strings"
)

// A PCIeLink is the link between an adapter and its PCIe slot. A value that is unknown, as in a VM, is 0.
type PCIeLink struct {
	// Speed and MaxSpeed are in GT/s for each lane.
	Speed, MaxSpeed float64
	// Width and MaxWidth count lanes.
	Width, MaxWidth int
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

// Limits reports whether the link runs below its own maximum, and is too slow for a port's rate.
func (l PCIeLink) Limits(rateGbps float64) bool {
	isKnown := l.Gbps() > 0
	isDegraded := l.isNarrow() || l.isSlow()
	return isKnown && isDegraded && l.Gbps() < rateGbps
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
