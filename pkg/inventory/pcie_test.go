package inventory

import (
	"fmt"
	"path"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestAPCIeLinkWithAnImpossibleWidthIsUnknown(t *testing.T) {
	h := newHost(t, fakehost.GPUNode(1)...)
	for width, want := range map[int][]rdma.PCIeLink{
		-1: nil,
		0:  nil,
		1:  {{Speed: 2.5, MaxSpeed: 32, Width: 1, MaxWidth: 16}},
		32: {{Speed: 2.5, MaxSpeed: 32, Width: 32, MaxWidth: 16}},
		63: nil,
	} {
		h.SetPCIe("mlx5_0", "2.5 GT/s PCIe", width)
		expectEqual(t, fmt.Sprint("the width ", width), scan(t, h.Root).Devices[0].PCIe, want)
	}
}

func TestEachPCIeLinkUpToTheRootHasTheMaximumOfBothEnds(t *testing.T) {
	// An end is what one function reports. A speed of 0 is "Unknown" in sysfs.
	type end struct{ speed, width, maxSpeed, maxWidth int }
	gen5, gen4 := end{32, 16, 32, 16}, end{16, 16, 16, 16}
	sound := rdma.PCIeLink{Speed: 32, MaxSpeed: 32, Width: 16, MaxWidth: 16}
	const upstreamPort = "0000:11:00.0"
	for _, c := range []struct {
		name string
		// ends are those of the adapter, the switch's downstream and upstream ports, and the root port.
		ends []end
		want []rdma.PCIeLink
	}{
		{
			name: "a Gen5 card in a Gen4 slot", ends: []end{{16, 16, 32, 16}, gen4},
			want: []rdma.PCIeLink{{Speed: 16, MaxSpeed: 16, Width: 16, MaxWidth: 16, UpperEndIsLess: true}},
		},
		{
			name: "a slot with half the lanes", ends: []end{{32, 8, 32, 16}, {32, 8, 32, 8}},
			want: []rdma.PCIeLink{{Speed: 32, MaxSpeed: 32, Width: 8, MaxWidth: 8, UpperEndIsLess: true}},
		},
		{
			name: "a Gen4 card that has lost lanes in a Gen5 slot", ends: []end{{16, 4, 16, 16}, {16, 4, 32, 16}},
			want: []rdma.PCIeLink{{Speed: 16, MaxSpeed: 16, Width: 4, MaxWidth: 16}},
		},
		{
			name: "the card's maximum is unknown", ends: []end{{16, 8, 0, 255}, gen5},
			want: []rdma.PCIeLink{{Speed: 16, MaxSpeed: 32, Width: 8, MaxWidth: 16}},
		},
		{
			name: "the link above a switch", ends: []end{gen5, gen5, {32, 4, 32, 16}, {32, 4, 32, 8}},
			want: []rdma.PCIeLink{
				sound, {Switch: upstreamPort, Speed: 32, MaxSpeed: 32, Width: 4, MaxWidth: 8, UpperEndIsLess: true},
			},
		},
	} {
		h := newHost(t, fakehost.GPUNode(1)...)
		dir := functionDir(h, "mlx5_0")
		for _, e := range c.ends {
			h.Write(dir+"/current_link_speed", fmt.Sprint(e.speed, ".0 GT/s PCIe"))
			h.Write(dir+"/current_link_width", fmt.Sprint(e.width))
			h.Write(dir+"/max_link_speed", fmt.Sprint(e.maxSpeed, ".0 GT/s PCIe"))
			h.Write(dir+"/max_link_width", fmt.Sprint(e.maxWidth))
			dir = path.Dir(dir)
		}
		expectEqual(t, c.name, scan(t, h.Root).Devices[0].PCIe, c.want)
	}
}
