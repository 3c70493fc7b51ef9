package host

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"path"
	"strconv"
	"strings"
)

// Link layers and port states, as sysfs spells them.
const (
	InfiniBand = "InfiniBand"
	Ethernet   = "Ethernet"

	Down   = "1: DOWN"
	Init   = "2: INIT"
	Active = "4: ACTIVE"
)

// An Adapter is a PCI function, an SF or a software device. Left at zero, its
// fields describe a ConnectX-7 with one ACTIVE InfiniBand port.
type Adapter struct {
	// Name is that of the RDMA device. Without one, this is a plain NIC.
	Name string
	// PCI is the function's address, after those of the bridges above it, joined
	// by slashes. Without one, this is Soft-RoCE on the first port's netdev.
	PCI string
	// ID is vendor:device.
	ID, Driver string
	NUMANode   int
	Ports      []Port
	// PF makes this a VF of the function with that PCI path.
	PF string
	// SF, if not 0, makes this that sub-function of the function at PCI.
	SF     int
	NoUmad bool
	// Board is the board_id, if not that of a ConnectX-7.
	Board string
	// NoUverbs is true of an SMI sub-device.
	NoUverbs bool
}

// A Port is a port of an adapter. Netdev may be empty.
type Port struct{ Layer, State, Netdev string }

// IB returns one ACTIVE InfiniBand port.
func IB(netdev string) []Port { return []Port{{InfiniBand, Active, netdev}} }

// RoCE returns one ACTIVE Ethernet port.
func RoCE(netdev string) []Port { return []Port{{Ethernet, Active, netdev}} }

// Add plugs adapters in. As in the kernel, sysfs comes before the device files.
func (h *Host) Add(adapters ...Adapter) {
	for _, a := range adapters {
		if a.Ports == nil {
			a.Ports = IB("")
		}
		parent := h.addParent(a)
		for i, p := range a.Ports {
			if p.Netdev != "" && h.netdevs[p.Netdev] == "" {
				h.addNetdev(parent, p.Netdev, p.Layer, i)
				h.entries[a.Name] = append(h.entries[a.Name], "/sys/class/net/"+p.Netdev)
			}
		}
		if a.Name != "" {
			h.addDevice(a, parent)
		}
	}
}

func functionDir(pci string) string {
	first, _, _ := strings.Cut(pci, "/")
	return "/sys/devices/pci" + first[:strings.LastIndexByte(first, ':')] + "/" + pci
}

func (h *Host) addParent(a Adapter) string {
	if a.PCI == "" {
		return "/sys/devices/virtual"
	}
	dir := functionDir(a.PCI)
	if a.SF != 0 {
		dir += "/mlx5_core.sf." + strconv.Itoa(h.next("sf")+2)
		h.Write(dir+"/sfnum", strconv.Itoa(a.SF))
		return dir
	}
	vendor, device, _ := strings.Cut(cmp.Or(a.ID, "15b3:1021"), ":")
	h.Write(dir+"/vendor", "0x"+vendor)
	h.Write(dir+"/device", "0x"+device)
	h.Write(dir+"/class", "0x020700")
	if a.Ports[0].Layer == Ethernet {
		h.Write(dir+"/class", "0x020000")
	}
	h.Write(dir+"/max_link_speed", "32.0 GT/s PCIe")
	h.Write(dir+"/max_link_width", "16")
	h.Write(dir+"/current_link_speed", "32.0 GT/s PCIe")
	h.Write(dir+"/current_link_width", "16")
	h.Write(dir+"/revision", "0x00")
	h.Write(dir+"/modalias", fmt.Sprintf("pci:v0000%[1]sd0000%[2]ssv0000%[1]ssd00000007bc02sc07i00",
		strings.ToUpper(vendor), strings.ToUpper(device)))
	h.Write(dir+"/numa_node", strconv.Itoa(a.NUMANode))
	driver := "/sys/bus/pci/drivers/" + cmp.Or(a.Driver, "mlx5_core")
	h.Mkdir(driver)
	h.Link(dir+"/driver", driver)
	h.Link("/sys/bus/pci/devices/"+path.Base(dir), dir)
	if a.PF != "" {
		h.Link(dir+"/physfn", functionDir(a.PF))
	}
	return dir
}

func (h *Host) addDevice(a Adapter, parent string) {
	dir := parent + "/infiniband/" + a.Name
	h.devices[a.Name] = dir
	if a.PCI == "" {
		h.Write(dir+"/parent", a.Ports[0].Netdev)
	} else {
		h.Link(dir+"/device", parent)
		h.Write(dir+"/board_id", cmp.Or(a.Board, "MT_0000000838"))
		h.Write(dir+"/fw_ver", "28.43.1014")
	}
	for i, p := range a.Ports {
		h.Write(fmt.Sprintf("%s/ports/%d/link_layer", dir, i+1), p.Layer)
		if p.Layer == InfiniBand {
			h.Write(fmt.Sprintf("%s/ports/%d/pkeys/0", dir, i+1), "0xffff")
		}
		h.SetRate(a.Name, i+1, 400)
		h.SetState(a.Name, i+1, cmp.Or(p.State, Active))
	}
	h.Link("/sys/class/infiniband/"+a.Name, dir)
	h.Write("/sys/class/infiniband_verbs/abi_version", "6")
	h.MakeFile("rdma_cm")
	if !a.NoUverbs {
		h.AddFile(a.Name, "uverbs")
	}
	for range a.Ports {
		if !a.NoUmad {
			h.AddFile(a.Name, "umad")
			h.AddFile(a.Name, "issm")
		}
	}
}

// AddFile gives a device one more uverbs, umad or issm file. Numbers are never reused.
func (h *Host) AddFile(device, kind string) {
	class := "/infiniband_mad/"
	if kind == "uverbs" {
		class = "/infiniband_verbs/"
	}
	name := kind + strconv.Itoa(h.next(kind))
	dir := path.Dir(path.Dir(h.devices[device])) + class + name
	h.Write(dir+"/ibdev", device)
	h.Link("/sys/class"+class+name, dir)
	h.entries[device] = append(h.entries[device], "/sys/class"+class+name)
	h.MakeFile(name)
}

// SetState sets the state of a port.
func (h *Host) SetState(device string, port int, state string) {
	dir, cable := fmt.Sprintf("%s/ports/%d", h.devices[device], port), "5: LinkUp"
	if state == Down {
		cable = "2: Polling"
	}
	h.Write(dir+"/phys_state", cable)
	h.Write(dir+"/state", state)
}

// SetRate sets the rate of a port, in Gb/s.
func (h *Host) SetRate(device string, port int, gbps float64) {
	h.Write(fmt.Sprintf("%s/ports/%d/rate", h.devices[device], port), fmt.Sprintf("%g Gb/sec (4X NDR)", gbps))
}

// SetPCIe sets the link at which a device's function has trained.
func (h *Host) SetPCIe(device, speed string, width int) {
	function := path.Dir(path.Dir(h.devices[device]))
	h.Write(function+"/current_link_speed", speed)
	h.Write(function+"/current_link_width", strconv.Itoa(width))
}

// Remove unbinds a device's driver. Its device files go first.
func (h *Host) Remove(device string) {
	for _, name := range h.DeviceFiles(device) {
		h.Delete("/dev/infiniband/" + name)
	}
	for _, entry := range append(h.entries[device], "/sys/class/infiniband/"+device) {
		dir := h.resolve(entry)
		h.Delete(entry)
		h.Delete(dir)
		delete(h.netdevs, path.Base(entry))
	}
	delete(h.entries, device)
	delete(h.devices, device)
}

// Rename gives an RDMA device another name, which causes no event.
func (h *Host) Rename(from, to string) {
	dir := path.Dir(h.devices[from]) + "/" + to
	must(os.Rename(h.Path(h.devices[from]), h.Path(dir)))
	for _, entry := range h.entries[from] {
		if strings.HasPrefix(entry, "/sys/class/infiniband_") {
			h.Write(h.resolve(entry)+"/ibdev", to)
		}
	}
	h.Link("/sys/class/infiniband/"+to, dir)
	h.Delete("/sys/class/infiniband/" + from)
	h.devices[to], h.entries[to] = dir, h.entries[from]
	delete(h.entries, from)
	delete(h.devices, from)
}

func (h *Host) resolve(link string) string {
	target, err := os.Readlink(h.Path(link))
	must(err)
	return path.Join(path.Dir(link), target)
}

// GPUNode returns n InfiniBand adapters, mlx5_0 on ib0 and so on. Each two
// share a PCIe switch, and the first half is on NUMA node 0.
func GPUNode(n int) []Adapter {
	adapters := make([]Adapter, n)
	for i := range adapters {
		pair := i / 2
		domain, bus := pair/24, 0x10+pair%24*8
		adapters[i] = Adapter{
			Name: "mlx5_" + strconv.Itoa(i),
			PCI: fmt.Sprintf("%04[1]x:%02[2]x:01.0/%04[1]x:%02[3]x:00.0/%04[1]x:%02[4]x:%02[5]x.0/%04[1]x:%02[6]x:00.0",
				domain, bus, bus+1, bus+2, i%2, bus+3+i%2),
			NUMANode: i * 2 / n,
			Ports:    IB("ib" + strconv.Itoa(i)),
		}
	}
	return adapters
}

// SetGID gives port 1 an address, as RoCE v1 at the index and as v2 at the next.
func (h *Host) SetGID(device string, index int, address, netdev string) {
	full := netip.AddrFrom16(netip.MustParseAddr(address).As16()).StringExpanded()
	for i, kind := range []string{"IB/RoCE v1", "RoCE v2"} {
		for dir, text := range map[string]string{"gids": full, "gid_attrs/types": kind, "gid_attrs/ndevs": netdev} {
			h.Write(fmt.Sprint(h.Dir(device), "/ports/1/", dir, "/", index+i), text)
		}
	}
}
