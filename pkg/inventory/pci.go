package inventory

import (
	"cmp"
	"log/slog"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/ghw/pkg/pci"
	"github.com/jaypipes/pcidb"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// The starts of PCI class codes.
const (
	networkClass     = "0x02"
	acceleratorClass = "0x12"
)

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// pciParser returns ghw's parser for a modalias. It gives ghw nothing to scan, because ghw's own
// scan comes back empty after one unreadable file. It gives ghw no pci.ids, because we need no names.
var pciParser = sync.OnceValues(func() (*pci.Info, error) {
	return pci.New(
		ghw.WithChroot(os.DevNull),
		ghw.WithPCIDB(&pcidb.PCIDB{}),
		ghw.WithDisableTopology(),
		ghw.WithLogger(slog.New(slog.DiscardHandler)),
	)
})

// isFunction reports whether dir is the folder of a PCI function.
func isFunction(dir string) bool { return pciAddress.MatchString(path.Base(dir)) }

// functionOf returns the folder of the PCI function at or above dir, or "".
func functionOf(dir string) string {
	for len(dir) > 1 {
		if isFunction(dir) {
			return dir
		}
		dir = path.Dir(dir)
	}
	return ""
}

// siblings returns the folders of the other functions of a card.
func (t tree) siblings(function string) []string {
	bridge := path.Dir(function)
	var dirs []string
	for _, name := range t.unrecorded().list(bridge, path.Base(rdma.CardOf(function))) {
		dir := bridge + "/" + name
		if dir != function && isFunction(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// withPCI returns the device with its key, its kind, and the other facts that
// follow from the PCI function at or above parent.
func (t tree) withPCI(d rdma.Device, parent string) rdma.Device {
	function := functionOf(parent)
	if function == "" {
		return d
	}
	d.PCI = t.pciFunction(function)
	d.Key = d.PCI.Address
	d.NUMANode = t.numaNode(function)

	// An SF has a folder such as mlx5_core.sf.2 below its PF. The instance number in that name
	// counts up as SFs are made, so the key prefers sfnum, which the operator chose.
	if _, instance, isSF := strings.Cut(path.Base(parent), ".sf."); isSF {
		d.Kind = rdma.SF
		d.Key += "-sf" + cmp.Or(t.text(parent+"/sfnum"), instance)
		d.PFNames = t.ownNetdevNames(function)
		return d
	}
	if pf := t.target(function + "/physfn"); pf != "" {
		d.Kind = rdma.VF
		d.PFNames = t.ownNetdevNames(pf)
		return d
	}
	if strings.HasPrefix(t.text(function+"/class"), acceleratorClass) {
		d.Kind = rdma.Accelerator
		return d
	}
	d.PCIe = t.pcieLinks(function)
	return d
}

// pciFunction reads the identity of the function whose folder is dir.
func (t tree) pciFunction(dir string) rdma.PCI {
	f := rdma.PCI{Address: path.Base(dir), Driver: t.driver(dir)}
	if _, bridges, found := strings.Cut(path.Dir(dir), "/devices/"); found {
		f.Bridges = slices.Clip(strings.Split(bridges, "/"))
	}
	f.Vendor, f.DeviceID = t.pciIDs(dir)
	return f
}

// pciIDs takes a function's IDs from its modalias, or from two other files if that cannot be parsed.
func (t tree) pciIDs(function string) (vendor, deviceID string) {
	if parser, err := pciParser(); err == nil {
		parsed := parser.ParseDevice(path.Base(function), t.text(function+"/modalias"))
		if parsed != nil {
			return parsed.Vendor.ID, parsed.Product.ID
		}
	}
	vendor = strings.TrimPrefix(t.text(function+"/vendor"), "0x")
	deviceID = strings.TrimPrefix(t.text(function+"/device"), "0x")
	return vendor, deviceID
}

// driver returns the name of a function's driver, or "" if it has none.
func (t tree) driver(function string) string {
	dir := t.target(function + "/driver")
	if dir == "" {
		return ""
	}
	return path.Base(dir)
}

// numaNode returns a function's NUMA node, or -1 if that is unknown.
func (t tree) numaNode(function string) int { return max(t.number(function+"/numa_node", -1), -1) }

func (t tree) isVF(function string) bool { return t.target(function+"/physfn") != "" }

func (t tree) hasRDMADevice(function string) bool { return len(t.list(function+"/infiniband", "")) > 0 }
