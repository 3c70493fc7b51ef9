package rdma

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/Mellanox/rdmamap"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/internal/natural"
)

// Scan finds the RDMA devices of the host whose files are under root. A host
// without RDMA modules has none, which is no error.
func Scan(root string) (Host, error) {
	host, err := newTree(root).scan()
	if err != nil {
		return Host{}, fmt.Errorf("scan for RDMA devices: %w", err)
	}
	return host, nil
}

func newTree(root string) tree {
	return tree{root: strings.TrimSuffix(filepath.Clean(root), "/")}
}

func (t tree) scan() (host Host, err error) {
	t.uplinks = map[string][]string{}
	if host.classEntries, err = t.deviceNames(); err != nil {
		return Host{}, err
	}
	if host.devEntries, err = t.readDir(devDir, ""); err != nil {
		return Host{}, err
	}
	files, err := t.deviceFiles(host.devEntries)
	if err != nil {
		return Host{}, err
	}
	for _, name := range host.classEntries {
		if dir := t.folder(classDir + "/" + name); dir != "" {
			d := t.device(name, dir)
			d.Files = files.of(name)
			host.Devices = append(host.Devices, d)
		}
	}
	host.incomplete = len(files.byDevice[""]) > 0
	t.addIPoIBChildren(host.Devices)
	makeKeysSafe(host.Devices)
	return host, t.addNetlinkFacts(&host)
}

// rdmamapMu guards rdmamap's paths, which are package variables.
var rdmamapMu sync.Mutex

func (t tree) rdmamap(list func() []string) []string {
	rdmamapMu.Lock()
	defer rdmamapMu.Unlock()
	rdmamap.RdmaClassDir = t.root + classDir
	names := list()
	slices.SortFunc(names, natural.Compare)
	return names
}

func (t tree) deviceNames() ([]string, error) {
	if names := t.rdmamap(rdmamap.GetRdmaDeviceList); len(names) > 0 {
		return names, nil
	}
	// rdmamap answers an error with an empty list, which would withdraw every slot.
	return t.readDir(classDir, "")
}

func (t tree) device(name, dir string) Device {
	d := Device{Name: name, Key: name, Kind: PF, NUMANode: -1, dir: dir}
	parent := t.target(dir + "/device")
	if parent == "" && strings.HasPrefix(dir, "/sys/devices/") {
		parent = path.Dir(path.Dir(dir))
	}
	if netdev := t.text(dir + "/parent"); netdev != "" || strings.HasPrefix(dir, "/sys/devices/virtual/") {
		d.Kind, d.Key = Software, "rxe-"+netdev
		if netdev == "" {
			// siw names its netdev only in the GID table. For hardware that table is
			// no guide, since it also lists netdevs of other namespaces.
			netdev = t.text(dir + "/ports/1/gid_attrs/ndevs/0")
			d.Key = "sw-" + cmp.Or(netdev, name)
		}
		d.Netdevs = t.softwareNetdevs(netdev)
	} else if parent != "" {
		t.addPCI(&d, parent)
		d.Netdevs = t.hardwareNetdevs(d, parent)
	}
	d.Netdevs = t.withUppers(d.Netdevs)
	d.Ports = t.ports(d)
	return d
}

func (t tree) ports(d Device) []Port {
	// In switchdev mode each representor adds a port, but only the first carries traffic.
	switchdev := slices.ContainsFunc(d.Netdevs, func(n Netdev) bool { return n.Role == Representor })
	var ports []Port
	for _, name := range t.rdmamap(func() []string { return rdmamap.GetPorts(d.Name) }) {
		if number, err := strconv.Atoi(name); err == nil && (!switchdev || len(ports) == 0) {
			ports = append(ports, t.port(d, number))
		}
	}
	if len(ports) == 0 {
		return []Port{t.port(d, 1)} // every device has one, whatever can be read of it
	}
	return ports
}

func (t tree) port(d Device, number int) Port {
	dir := d.portDir(number)
	t.visited(dir, "")
	p := Port{Number: number, State: t.portState(dir), PhysState: t.label(dir + "/phys_state")}
	switch t.text(dir + "/link_layer") {
	case "InfiniBand":
		p.LinkLayer = InfiniBand
	case "Ethernet":
		p.LinkLayer = Ethernet
	case "":
		if i := slices.IndexFunc(d.Netdevs, func(n Netdev) bool { return n.Port == number }); i >= 0 {
			p.LinkLayer = d.Netdevs[i].layer
		}
	}
	return p
}

func (d Device) portDir(number int) string { return d.dir + "/ports/" + strconv.Itoa(number) }

func (t tree) portState(dir string) State {
	return cmp.Or(State(t.label(dir+"/state")), Unknown)
}

var safeKey = regexp.MustCompile(`^[a-zA-Z0-9]([\w.:-]*[a-zA-Z0-9])?$`)

// makeKeysSafe replaces a key that is taken, or that a slot ID or a CDI name
// cannot hold, by a hash.
func makeKeysSafe(devices []Device) {
	const maxKey = 48
	taken := make(map[string]bool, len(devices))
	for i := range devices {
		d := &devices[i]
		for taken[d.Key] || len(d.Key) > maxKey || !safeKey.MatchString(d.Key) {
			d.Key = fmt.Sprintf("dev-%08x", crc32.ChecksumIEEE([]byte(d.Key+"/"+d.Name)))
		}
		taken[d.Key] = true
	}
}
