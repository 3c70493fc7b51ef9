// Package rdma describes a host's adapters as plain values. Every path is the
// host's own, without the host root.
package rdma

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A Host is the result of one scan. Nothing in it changes afterwards.
type Host struct {
	// Model is the machine's vendor and product name. It may be empty.
	Model string
	// Devices are in natural order of their names.
	Devices []Device
	// Exclusive tells that each RDMA device belongs to one network namespace,
	// so that pods cannot share it.
	Exclusive bool
	// DefaultRoutes are those of IPv4, or of IPv6 if IPv4 has none. RoutesUnknown tells that netlink has not answered yet.
	DefaultRoutes []DefaultRoute
	RoutesUnknown bool
	// PlainNICs are the PCI network functions that have no RDMA device.
	PlainNICs []NIC
	// BareCards are the physical network functions that have no RDMA device, and that
	// neither serve the device of another function nor are given to a VM or to DPDK.
	BareCards []Card
	// Keys holds the key of each device that has shared its PCI function with
	// another. Pass it to a later scan, so that those keys do not move.
	Keys map[string]string
}

// A NIC is a network function without an RDMA device.
type NIC struct {
	// Names are those of one netdev, and of the bonds and VLANs above it.
	Names []string
	// Driver is the PCI driver.
	Driver string
}

// A Card is a PCI network function without an RDMA device.
type Card struct {
	PCI      PCI
	NUMANode int
	// LinkLayer follows from its PCI class, and may be empty.
	LinkLayer LinkLayer
	// Names are those of its netdevs, and of the bonds and VLANs above them.
	Names []string
}

// A Device is an entry of /sys/class/infiniband, together with its SMI sub-devices.
type Device struct {
	Name string
	// Key identifies the device across reboots, renames and driver reloads. It is
	// unique on the host, and safe in slot IDs and CDI names.
	Key  string
	Kind Kind
	// PCI is the function that the device belongs to, or zero if there is none.
	PCI PCI
	// Partners are the addresses of the card's other functions whose links
	// the device uses too, as in a hardware LAG. They have no RDMA device of their own.
	Partners []string
	// PCIe has the known links between a PF and its root port, with the PF's own link first.
	PCIe []PCIeLink
	// NUMANode is from numa_node, and -1 if unknown.
	NUMANode int
	// BoardID is from board_id, such as MT_0000000838, and may be empty.
	BoardID string
	// Firmware is from fw_ver, such as 28.43.1014, and may be empty.
	Firmware string
	// Ports are the physical ones, without the ports of representors. There is at least one.
	Ports   []Port
	Netdevs []Netdev
	// PFNames are the netdevs of a VF's or SF's parent.
	PFNames []string
	// Files are the device files that exist now.
	Files []File
	// SubDevices names the SMI devices whose files are among Files.
	SubDevices []string
	// SubPorts counts the InfiniBand ports of SubDevices.
	SubPorts int
	// Pending tells that the first read of the device is still running, and Unanswered
	// that a read has passed its deadline. The state of each port is then [NoAnswer].
	Pending, Unanswered bool
	// Unidentified tells that the device has never answered enough to tell its
	// kind. Any other fact but its name and its files may be missing too.
	Unidentified bool
	// PhysicalPortsUnknown tells that Ports may include the ports of representors.
	PhysicalPortsUnknown bool
	// VPDUnread tells that the function's vpd could not be read, so that a
	// management bridge would look like a PF.
	VPDUnread bool
	// Dir is its folder in sysfs, with links resolved.
	Dir string
}

// A Kind tells what is behind a device.
type Kind string

// The kinds of device. A VF that was passed into a VM counts as a PF there.
const (
	PF       Kind = "pf"
	VF       Kind = "vf"
	SF       Kind = "sf"
	Software Kind = "software"
	// Management is a bridge to the NVSwitches of an HGX board. It leads to no fabric.
	Management Kind = "management"
	// Accelerator is a processor with ports of its own, such as a Gaudi. They mostly lead to its neighbours.
	Accelerator Kind = "accelerator"
)

// PCI identifies a PCI function.
type PCI struct {
	Address string
	// Vendor and DeviceID are four lower-case hex digits.
	Vendor, DeviceID string
	Driver           string
	// Bridges lead from the root complex down to the function.
	Bridges []string
}

// CardOf returns a PCI function's address, or its folder, without the function's number. All functions of a card share it.
func CardOf(function string) string { return strings.TrimRight(function, "01234567") }

// A Port is a folder under a device's ports.
type Port struct {
	Number    int
	LinkLayer LinkLayer
	State     State
	// PhysState is from phys_state, such as Polling. For an ACTIVE port it is LinkUp, unread.
	PhysState string
	// RateGbps is from rate. It is 0 if unknown, and for a port that is not ACTIVE.
	RateGbps float64
	// Netdev is the port's interface according to RDMA netlink, which is asked only
	// about software devices and devices with several ports.
	Netdev string
	// RawEthernet tells that an Ethernet port has an empty GID table, and so no RoCE.
	RawEthernet bool
	// GIDRoom is how many IP addresses the GID table of an Ethernet port can hold. It is 0 if unknown.
	GIDRoom int
	// Downs is the counter link_downed, which stops at [NoCount]. Counted tells that it is being read.
	Downs   int
	Counted bool
	// PKey is the first P_Key of an ACTIVE InfiniBand port, which libraries use by default.
	// It is empty if unknown, since not every scan reads it.
	PKey PKey
}

// A PKey is a partition key of InfiniBand, such as 0xffff.
type PKey string

// IsLimited reports whether the key gives only limited membership. Two limited members cannot talk to each other.
func (k PKey) IsLimited() bool {
	const fullMembership = 0x8000
	number, err := strconv.ParseUint(string(k), 0, 16)
	return err == nil && number&fullMembership == 0
}

// NoCount stands for a counter of 8 bits that is full, or that cannot be read.
const NoCount = 255

// A LinkLayer is what a port speaks. It is empty if unknown, as for EFA.
type LinkLayer string

// The link layers, under the names that configs use.
const (
	InfiniBand LinkLayer = "infiniband"
	Ethernet   LinkLayer = "ether"
)

// A State is a port's logical state.
type State string

// The states that need telling apart.
const (
	Active  State = "ACTIVE"
	Down    State = "DOWN"
	Init    State = "INIT"
	Armed   State = "ARMED"
	Unknown State = "UNKNOWN"
	// NoAnswer is not the kernel's word: reading the state has not ended.
	NoAnswer State = "NOT_ANSWERING"
)

// String gives the port's state, with the advice for it.
func (p Port) String() string {
	if p.Advice() == "" {
		return p.Status()
	}
	return p.Status() + ": " + p.Advice()
}

// Status gives the port's state in words.
func (p Port) Status() string {
	switch p.State {
	case NoAnswer:
		return fmt.Sprintf("port %d does not answer: the adapter's firmware may be stuck", p.Number)
	case Unknown:
		return fmt.Sprintf("port %d is %s: its state cannot be read from sysfs", p.Number, p.State)
	}
	return fmt.Sprintf("port %d is %s", p.Number, p.State)
}

// Advice tells the operator what to check if the port is not ACTIVE. It may be empty.
func (p Port) Advice() string {
	switch p.State {
	case NoAnswer:
		return "see dmesg"
	case Init, Armed:
		return "check that a subnet manager is running"
	case Down:
		return p.adviceWhenDown()
	}
	return ""
}

func (p Port) adviceWhenDown() string {
	switch {
	case p.PhysState == "Disabled":
		return "check that its interface is up, and that its cable is plugged in"
	case p.PhysState == "LinkUp" && p.LinkLayer == InfiniBand:
		return "its physical link is up. If the adapter is a VF, give it a GUID, and turn on virtualization in the subnet manager"
	}
	return "check the cable and the switch port"
}

// A Netdev is a network interface that leads to a device.
type Netdev struct {
	Name     string
	Index    int
	AltNames []string
	Role     Role
	// Port is the number of the port that carries it, or 0 if that is not known.
	Port int
	// Dir is its folder in sysfs, and Address its hardware address.
	Dir, Address string
	LinkLayer    LinkLayer
	// MTU is 0 if unknown, and for a representor.
	MTU int
	// Bond is set for an own netdev in a bond.
	Bond Membership
	// Pending tells that netlink has not answered for this netdev yet. AltNames and the fields below are then unknown.
	Pending bool
	// Addresses are its permanent addresses, if it is Ethernet. Leases are those that expire, as from DHCP or SLAAC.
	// Both have only primary IPv4 addresses, and IPv6 addresses that are global, stable and ready for use.
	Addresses, Leases []netip.Prefix
	// IPoIBAddresses are those of an InfiniBand netdev. They are only reported, and make no netdev a parent.
	IPoIBAddresses []netip.Prefix
	// Deprecated are IPv6 addresses whose prefix still works for older pods, and is not for new ones.
	Deprecated []netip.Prefix
	// Routes has, for each of those addresses, the routes through a gateway that leave by this netdev.
	Routes map[netip.Prefix][]Route
	// IsRecorded tells that the addresses and routes come from a snapshot. See [Netdev.Hides].
	IsRecorded bool
	// MayHaveMacvlans tells that it accepts frames for a further hardware address. A macvlan causes that,
	// and so does a pod with NET_RAW that listens on one. It is known only for a netdev with an address.
	MayHaveMacvlans bool
}

// IsVirtual reports whether the device is a VF or an SF.
func (d Device) IsVirtual() bool { return d.Kind == VF || d.Kind == SF }

// AwaitsAltNames reports whether netlink has not answered yet for one of the device's own netdevs.
func (d Device) AwaitsAltNames() bool {
	return slices.ContainsFunc(d.Netdevs, func(n Netdev) bool { return n.Pending && n.Role == Own })
}

// A Membership is a netdev's part in a bond.
type Membership struct {
	// Name is the bond's.
	Name string
	Down bool
	// Shares tells that the bond uses all of its links at once.
	Shares bool
}

// A Role tells how a netdev relates to its device.
type Role string

// The roles of a netdev.
const (
	// Own is a netdev of the device itself, or of its partner in a hardware LAG.
	Own Role = "own"
	// Upper is a bond, VLAN or IPoIB child above an own netdev.
	Upper Role = "upper"
	// Representor is the switch-side end of a VF or SF.
	Representor Role = "representor"
)

// A File is a device file in /dev/infiniband.
type File struct {
	Kind FileKind
	Path string
	// Number holds the major and the minor. It can change when a module is reloaded.
	Number uint64
}

// A FileKind is the name of a device file without its number.
type FileKind string

// The kinds of device file.
const (
	Uverbs FileKind = "uverbs"
	RDMACM FileKind = "rdma_cm"
	Umad   FileKind = "umad"
	Issm   FileKind = "issm"
	Ucm    FileKind = "ucm"
)

// Missing returns those of the wanted files that the device should have and
// does not have yet. Only InfiniBand ports are sure to get a umad file, and
// issm and ucm depend on the kernel.
func (d Device) Missing(wanted []FileKind) []FileKind {
	umads := d.SubPorts
	for _, p := range d.Ports {
		if p.LinkLayer == InfiniBand {
			umads++
		}
	}
	var missing []FileKind
	if d.count(Uverbs) == 0 {
		missing = append(missing, Uverbs)
	}
	if slices.Contains(wanted, RDMACM) && d.count(RDMACM) == 0 {
		missing = append(missing, RDMACM)
	}
	if slices.Contains(wanted, Umad) && d.count(Umad) < umads {
		missing = append(missing, Umad)
	}
	return missing
}

func (d Device) count(kind FileKind) int {
	n := 0
	for _, f := range d.Files {
		if f.Kind == kind {
			n++
		}
	}
	return n
}

// Manages reports whether files of this kind let their user reconfigure the fabric.
func (k FileKind) Manages() bool { return k == Umad || k == Issm }

// KindOf returns the kind of the device file at a path.
func KindOf(file string) FileKind { return FileKind(strings.TrimRight(path.Base(file), "0123456789")) }

// Module names the kernel module that makes files of this kind.
func (k FileKind) Module() string {
	return map[FileKind]string{Uverbs: "ib_uverbs", RDMACM: "rdma_ucm", Umad: "ib_umad", Issm: "ib_umad", Ucm: "ib_ucm"}[k]
}
