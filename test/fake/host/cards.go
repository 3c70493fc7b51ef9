package host

import (
	"encoding/json"
	"fmt"
	"slices"
)

// XDR returns an InfiniBand ConnectX-8: mlx5_N, and beside it smiN with a port for each plane.
func XDR(n int, pci string) []Adapter {
	return []Adapter{
		{Name: fmt.Sprint("mlx5_", n), PCI: pci, ID: "15b3:1023", Ports: IB(fmt.Sprint("ib", n))},
		{Name: fmt.Sprint("smi", n), PCI: pci, ID: "15b3:1023", Ports: slices.Repeat(IB(""), 4), NoUverbs: true},
	}
}

// Serial is the serial number in every VPD.
const Serial = "MT2412X00042"

// AddBridges adds the NVSwitch management functions of an HGX board, bridge0 to
// bridge3. Only the third has the mark in its VPD.
func (h *Host) AddBridges() {
	for i := range 4 {
		pci := fmt.Sprint("0000:05:00.", i)
		h.Add(Adapter{Name: fmt.Sprint("bridge", i), PCI: pci, Board: "MT_0000001121"})
		h.SetRate(fmt.Sprint("bridge", i), 1, 100)
		vpd := "\x82\x02\x00cx\x90\x20\x00SN\x0c" + Serial
		if i == 2 {
			vpd += "VA\x14MLX:MN=X:SMDL=SW_MNG"
		}
		h.Write(functionDir(pci)+"/vpd", vpd+"\x78")
	}
}

// AddPlanes adds a RoCE card with four planes, on the functions of one slot such
// as 0000:10:00. Of its 12 ports, each third is an uplink, whose netdev is NAMEpN.
// It returns what RDMA netlink would say about them.
func (h *Host) AddPlanes(name, slot string) (portNetdevs map[int]string) {
	ports := slices.Repeat([]Port{{Layer: Ethernet, State: Down}}, 12)
	portNetdevs = map[int]string{}
	for plane := range 4 {
		uplink, first := fmt.Sprint(name, "p", plane), 3*plane
		h.Add(Adapter{PCI: fmt.Sprint(slot, ".", plane), ID: "15b3:1023", Ports: RoCE(uplink)})
		ports[first+2].State = Active
		portNetdevs[first+3] = uplink
		for vf := range 2 {
			portNetdevs[first+1+vf] = fmt.Sprint(uplink, "r", vf)
			h.Representor(portNetdevs[first+1+vf], uplink, fmt.Sprintf("pf%dvf%d", plane, vf))
		}
	}
	h.Add(Adapter{Name: name, PCI: slot + ".0", ID: "15b3:1023", Ports: ports, NoUmad: true})
	return portNetdevs
}

// AddSwitchdev adds a card in switchdev mode, with a representor for each of two
// VFs. The uplink, which alone is ACTIVE, is the last port.
func (h *Host) AddSwitchdev(name, pci, uplink string) {
	down := Port{Layer: Ethernet, State: Down}
	h.Add(Adapter{PCI: pci, Ports: RoCE(uplink)}, Adapter{Name: name, PCI: pci, NoUmad: true, Ports: []Port{down, down, {Layer: Ethernet}}})
	for vf := range 2 {
		h.Representor(fmt.Sprint("rep", vf), uplink, fmt.Sprint("pf0vf", vf))
	}
}

// SetPortNetdevs sets what RDMA netlink says about the ports of a device.
func (h *Host) SetPortNetdevs(device string, netdevs map[int]string) {
	data, err := json.Marshal(map[string]map[int]string{device: netdevs})
	must(err)
	h.Write("/rdma-snapshot.json", `{"version": 1, "portNetdevs": `+string(data)+`}`)
}
