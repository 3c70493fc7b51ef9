package inventory

import (
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func TestWithoutNetlinkAnSMIDeviceIsToldByItsNameAndFiles(t *testing.T) {
	const function = "/sys/devices/pci0000:3b/" + pf
	files := fileIndex{byDevice: map[string][]rdma.File{
		"smi0":            {{Kind: rdma.Umad}},
		"smi-with-uverbs": {{Kind: rdma.Uverbs}},
	}}
	for _, c := range []struct {
		name   string
		parent string
		names  []string
		// want holds the number of sub-devices of each device.
		want map[string]int
	}{
		{name: "beside an adapter", parent: function, names: []string{"smi0", "z"}, want: map[string]int{"z": 1}},
		{name: "alone", parent: function, names: []string{"smi0"}, want: map[string]int{"smi0": 0}},
		{
			name: "beside only its like", parent: function, names: []string{"smi0", "smi1"},
			want: map[string]int{"smi0": 0, "smi1": 0},
		},
		{
			name: "with a uverbs file", parent: function, names: []string{"a", "smi-with-uverbs"},
			want: map[string]int{"a": 0, "smi-with-uverbs": 0},
		},
		{
			name: "on no PCI function", parent: "/sys/devices/virtual", names: []string{"a", "smi0"},
			want: map[string]int{"a": 0, "smi0": 0},
		},
	} {
		var entries []entry
		for _, name := range c.names {
			entries = append(entries, entry{name: name, parent: c.parent})
		}
		got := map[string]int{}
		for _, e := range attachSubDevices(entries, files, &netlinkFacts{}) {
			got[e.name] = len(e.subDevices)
		}
		expectEqual(t, c.name, got, c.want)
	}
}
