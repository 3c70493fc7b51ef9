package inventory

import (
	"path"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// pcieLinks returns the known links from a function up to its root port.
//
// In sysfs, a function's folder is in that of the port above it, and those two are the ends of a link. If that port belongs
// to a switch, the next folder is the switch's upstream port. The two ports of a switch have no link between them.
func (t tree) pcieLinks(function string) []rdma.PCIeLink {
	var links []rdma.PCIeLink
	for lower := function; isFunction(lower); lower = path.Dir(path.Dir(lower)) {
		upper := path.Dir(lower)
		if link, isKnown := t.pcieLink(lower, upper); isKnown {
			if lower != function {
				link.Switch = path.Base(lower)
			}
			links = append(links, link)
		}
		if !isFunction(upper) {
			break
		}
	}
	return links
}

// pcieLink reads the link between two functions. It is unknown if the lower one reports a width that no link has.
func (t tree) pcieLink(lower, upper string) (link rdma.PCIeLink, isKnown bool) {
	link.Width = t.linkWidth(lower + "/current_link_width")
	if link.Width == 0 {
		return rdma.PCIeLink{}, false
	}
	link.Speed = parseRate(t.text(lower + "/current_link_speed"))
	link.MaxWidth = t.linkWidth(lower + "/max_link_width")
	link.MaxSpeed = parseRate(t.text(lower + "/max_link_speed"))
	if link.Width == link.MaxWidth && link.Speed == link.MaxSpeed {
		return link, true // the upper end supports that much too
	}

	upperWidth := t.linkWidth(upper + "/max_link_width")
	upperSpeed := parseRate(t.text(upper + "/max_link_speed"))
	width, speed := lesserKnown(link.MaxWidth, upperWidth), lesserKnown(link.MaxSpeed, upperSpeed)
	link.UpperEndIsLess = width < link.MaxWidth || speed < link.MaxSpeed
	link.MaxWidth, link.MaxSpeed = width, speed
	return link, true
}

// linkWidth returns 0 for a width that cannot be read, or that no link has.
func (t tree) linkWidth(file string) int {
	const widest = 32
	width := t.number(file, 0)
	if width < 0 || width > widest {
		return 0
	}
	return width
}

// lesserKnown returns the lesser of two values. 0 stands for a value that is unknown.
func lesserKnown[T int | float64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
