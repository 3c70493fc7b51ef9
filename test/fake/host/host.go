// Package host builds a folder that looks like a host's /sys and /dev to
// RDMA discovery. It panics if the folder cannot be written.
package host

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// A Host is a simulated host. Its methods take host paths, and are not safe
// for concurrent use.
type Host struct {
	Root string
	// CharDevices makes real device files, which needs root. Their major number
	// has no driver here: opening one gives ENXIO if allowed, and EPERM if not.
	CharDevices bool

	devices map[string]string   // the sysfs folder of each RDMA device
	netdevs map[string]string   // and of each netdev
	entries map[string][]string // the class entries that belong to each RDMA device
	numbers map[string]int      // the next free number for each kind of name
	facts   netlinkFacts
}

// New returns a host with no RDMA modules loaded, cut off from the real kernel's netlink.
func New(root string) *Host {
	h := &Host{
		Root: root, devices: map[string]string{}, netdevs: map[string]string{},
		entries: map[string][]string{}, numbers: map[string]int{"ifindex": 1000},
	}
	h.Mkdir("/dev")
	h.Write("/sys/class/net/bonding_masters", "")
	h.SetExclusive(false)
	return h
}

// netlinkFacts are what a snapshot records in place of netlink's answers.
type netlinkFacts struct {
	Version       int                 `json:"version"`
	Exclusive     bool                `json:"exclusive"`
	DefaultRoutes []defaultRoute      `json:"defaultRoutes,omitempty"`
	Subnets       map[string][]string `json:"subnets,omitempty"`
}

type defaultRoute struct {
	Netdev string `json:"netdev"`
	IPv6   bool   `json:"ipv6,omitempty"`
}

// SetExclusive sets the RDMA namespace mode.
func (h *Host) SetExclusive(exclusive bool) {
	h.facts.Exclusive = exclusive
	h.writeFacts()
}

// SetDefaultRoute makes the host's only default route leave by a netdev.
func (h *Host) SetDefaultRoute(netdev string) {
	h.facts.DefaultRoutes = []defaultRoute{{Netdev: netdev}}
	h.writeFacts()
}

// SetIPv6DefaultRoute does the same with a route of IPv6.
func (h *Host) SetIPv6DefaultRoute(netdev string) {
	h.facts.DefaultRoutes = []defaultRoute{{Netdev: netdev, IPv6: true}}
	h.writeFacts()
}

// SetAddresses replaces the addresses of all netdevs. Each has its prefix length.
func (h *Host) SetAddresses(byNetdev map[string][]string) {
	h.facts.Subnets = byNetdev
	h.writeFacts()
}

// SetModel gives the machine the DMI data of a model, with a serial number.
func (h *Host) SetModel(vendor, product string) {
	const dir = "/sys/devices/virtual/dmi/id"
	h.Write(dir+"/sys_vendor", vendor)
	h.Write(dir+"/product_name", product)
	h.Write(dir+"/product_serial", "SERIAL-1234")
	h.Link("/sys/class/dmi/id", dir)
}

func (h *Host) writeFacts() {
	h.facts.Version = 1
	data, err := json.Marshal(h.facts)
	must(err)
	h.Write("/rdma-snapshot.json", string(data))
}

// UseNetlink lets discovery ask the real kernel, as it does on a real host.
func (h *Host) UseNetlink() { h.Delete("/rdma-snapshot.json") }

// Path returns where a host path really is.
func (h *Host) Path(name string) string { return filepath.Join(h.Root, name) }

// Mkdir makes a folder and its parents.
func (h *Host) Mkdir(dir string) { must(os.MkdirAll(h.Path(dir), 0o755)) }

// Write sets a one-line file. As in sysfs, no reader sees it half written.
func (h *Host) Write(file, line string) {
	h.Mkdir(path.Dir(file))
	draft := h.Path(path.Dir(file) + "/.draft")
	must(os.WriteFile(draft, []byte(line+"\n"), 0o644))
	must(os.Rename(draft, h.Path(file)))
}

// Link makes a relative link, as sysfs does.
func (h *Host) Link(link, target string) {
	h.Mkdir(path.Dir(link))
	relative, err := filepath.Rel(path.Dir(link), path.Dir(target))
	must(err)
	h.Delete(link)
	must(os.Symlink(relative+"/"+path.Base(target), h.Path(link)))
}

// Delete removes a path and all below it.
func (h *Host) Delete(name string) { must(os.RemoveAll(h.Path(name))) }

// Break makes reading a file fail, for root too.
func (h *Host) Break(file string) {
	h.Delete(file)
	h.Mkdir(file)
}

// MakeFile makes an entry of /dev/infiniband.
func (h *Host) MakeFile(name string) {
	h.Mkdir("/dev/infiniband")
	file := h.Path("/dev/infiniband/" + name)
	if _, err := os.Lstat(file); err == nil {
		return
	}
	if !h.CharDevices {
		must(os.WriteFile(file, nil, 0o644))
		return
	}
	const major = 231
	must(unix.Mknod(file, unix.S_IFCHR, int(unix.Mkdev(major, uint32(h.next("minor"))))))
	must(os.Chmod(file, 0o666))
}

// DeviceFiles returns the names of a device's own files in /dev/infiniband, uverbs first.
func (h *Host) DeviceFiles(device string) []string {
	var names []string
	for _, entry := range h.entries[device] {
		if strings.HasPrefix(entry, "/sys/class/infiniband_") {
			names = append(names, path.Base(entry))
		}
	}
	return names
}

// NumberFilesFrom sets the number of the next uverbs, umad and issm file.
func (h *Host) NumberFilesFrom(n int) {
	h.numbers["uverbs"], h.numbers["umad"], h.numbers["issm"] = n, n, n
}

// Dir returns the sysfs folder of an RDMA device.
func (h *Host) Dir(device string) string { return h.devices[device] }

func (h *Host) next(kind string) int {
	h.numbers[kind]++
	return h.numbers[kind] - 1
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
