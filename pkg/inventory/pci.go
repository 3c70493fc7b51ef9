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

var pciAddress = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// pciParser is ghw with nothing to scan and an empty pci.ids. Its own scan
// comes back empty after one unreadable file, and we need IDs, not names.
var pciParser = sync.OnceValues(func() (*pci.Info, error) {
	return pci.New(ghw.WithChroot(os.DevNull), ghw.WithPCIDB(&pcidb.PCIDB{}),
		ghw.WithDisableTopology(), ghw.WithLogger(slog.New(slog.DiscardHandler)))
})

// functionOf returns the folder of the PCI function at or above dir, or "".
func functionOf(dir string) string {
	for ; len(dir) > 1; dir = path.Dir(dir) {
		if pciAddress.MatchString(path.Base(dir)) {
			return dir
		}
	}
	return ""
}

// cardOf returns a function's folder without the function's number.
func cardOf(function string) string { return strings.TrimRight(function, "01234567") }

// siblings returns the folders of the other functions of a card.
func (t tree) siblings(function string) []string {
	var dirs []string
	for _, name := range t.unrecorded().list(path.Dir(function), path.Base(cardOf(function))) {
		if dir := path.Dir(function) + "/" + name; dir != function && pciAddress.MatchString(name) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// addPCI fills in what follows from the PCI function at or above parent.
func (t tree) addPCI(d *rdma.Device, parent string) {
	dir := functionOf(parent)
	if dir == "" {
		return
	}
	d.PCI = t.pciFunction(dir)
	d.Key = d.PCI.Address
	d.NUMANode = max(t.number(dir+"/numa_node", -1), -1)

	if _, instance, isSF := strings.Cut(path.Base(parent), ".sf."); isSF {
		// The instance counts up as SFs are made; sfnum is the one the operator chose.
		d.Kind = rdma.SF
		d.Key += "-sf" + cmp.Or(t.text(parent+"/sfnum"), instance)
		d.PFNames = t.ownNetdevNames(dir)
	} else if pf := t.target(dir + "/physfn"); pf != "" {
		d.Kind = rdma.VF
		d.PFNames = t.ownNetdevNames(pf)
	} else if strings.HasPrefix(t.text(dir+"/class"), acceleratorClass) {
		d.Kind = rdma.Accelerator
	} else if width := t.number(dir+"/current_link_width", 0); width > 0 && width <= widestLink {
		d.PCIe = rdma.PCIeLink{
			Width: width, MaxWidth: t.number(dir+"/max_link_width", 0),
			Speed: parseRate(t.text(dir + "/current_link_speed")), MaxSpeed: parseRate(t.text(dir + "/max_link_speed")),
		}
	}
}

const (
	networkClass     = "0x02"
	acceleratorClass = "0x12"
	widestLink       = 32
)

// cardLayers is keyed by a PCI class.
var cardLayers = map[string]rdma.LinkLayer{"0x020000": rdma.Ethernet, "0x020700": rdma.InfiniBand}

// givenAway matches the drivers that hand a function to a VM or to DPDK.
var givenAway = regexp.MustCompile(`vfio|uio|stub|pciback`)

// bareCards looks for network cards on the bus that have no RDMA device. A server has
// hundreds of other functions, so it remembers which of them are of no interest.
func (t tree) bareCards(entries []entry, isCard *memo[bool]) (cards []rdma.Card) {
	const busDir = "/sys/bus/pci/devices"
	working := map[string]bool{}
	for _, e := range entries {
		working[cardOf(path.Base(functionOf(e.parent)))] = true
	}
	quiet := t.unrecorded()
	addresses := quiet.list(busDir, "")
	isCard.forget(func(address string) bool {
		_, found := slices.BinarySearchFunc(addresses, address, rdma.CompareNames)
		return !found
	})
	for _, address := range addresses {
		link := busDir + "/" + address
		if working[cardOf(address)] || !isCard.get(address, func() (is, keep bool) {
			class := quiet.text(link + "/class")
			return strings.HasPrefix(class, networkClass) && !quiet.exists(link+"/physfn"), class != ""
		}) {
			continue
		}
		dir := t.folder(link)
		card := rdma.Card{
			PCI: t.pciFunction(dir), NUMANode: max(t.number(dir+"/numa_node", -1), -1),
			LinkLayer: cardLayers[t.text(dir+"/class")], HasNetdev: len(t.list(dir+"/net", "")) > 0,
		}
		if dir != "" && !givenAway.MatchString(card.PCI.Driver) {
			cards = append(cards, card)
		}
	}
	return cards
}

func (t tree) pciFunction(dir string) rdma.PCI {
	f := rdma.PCI{Address: path.Base(dir), Driver: t.driver(dir)}
	if _, below, ok := strings.Cut(path.Dir(dir), "/devices/"); ok {
		f.Bridges = slices.Clip(strings.Split(below, "/"))
	}
	if parser, err := pciParser(); err == nil {
		if id := parser.ParseDevice(f.Address, t.text(dir+"/modalias")); id != nil {
			f.Vendor, f.DeviceID = id.Vendor.ID, id.Product.ID
			return f
		}
	}
	f.Vendor = strings.TrimPrefix(t.text(dir+"/vendor"), "0x")
	f.DeviceID = strings.TrimPrefix(t.text(dir+"/device"), "0x")
	return f
}

func (t tree) driver(function string) string {
	if driver := t.target(function + "/driver"); driver != "" {
		return path.Base(driver)
	}
	return ""
}
