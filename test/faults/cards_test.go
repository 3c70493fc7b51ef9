package faults

import (
	"os"
	"path"
	"path/filepath"
	"slices"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// hardware has the cards as they are at the start. A card's number is its index here.
var hardware = fakehost.GPUNode(6)

// swappingPairs are the cards that can swap their names and files: two of one pool, and two of different pools.
// The pairs are fixed, so that a name from an unknown time, as in a late Event, still tells which cards it can mean.
var swappingPairs = [][2]int{{0, 2}, {4, 5}}

// A card is an adapter as it is today. It keeps its PCI address and its interface.
type card struct {
	fakehost.Adapter
	number int
	// fileNumber is that of its device files. It ends in the same digit as its name.
	fileNumber int
}

// cardsOf returns the numbers of the cards that a pool selects.
func cardsOf(resource string) []int {
	if resource == even {
		return []int{0, 2, 4}
	}
	return []int{1, 3, 5}
}

func addressOf(number int) string { return path.Base(hardware[number].PCI) }

// cardAt returns the number of the card with a PCI address, or -1.
func cardAt(address string) int {
	return slices.IndexFunc(hardware, func(a fakehost.Adapter) bool { return path.Base(a.PCI) == address })
}

// possibleNames returns each name that one of these cards can have.
func possibleNames(numbers ...int) []string {
	var names []string
	for _, number := range numbers {
		names = append(names, hardware[number].Name)
		for _, pair := range swappingPairs {
			if slices.Contains(pair[:], number) {
				names = append(names, hardware[pair[0]].Name, hardware[pair[1]].Name)
			}
		}
	}
	return names
}

// nameBehind returns the name of the adapter that a device file belongs to, or once belonged to.
func nameBehind(file string) string { return "mlx5_" + file[len(file)-1:] }

// isShared reports whether a device file belongs to all adapters.
func isShared(file string) bool { return path.Base(file) == "rdma_cm" }

func (w *world) addCards() {
	for number, a := range hardware {
		c := &card{Adapter: a, number: number, fileNumber: number}
		w.cards = append(w.cards, c)
		w.plug(c)
	}
}

func (w *world) isPlugged(c *card) bool { return w.Dir(c.Name) != "" }

// ownerOf returns the card that has a device file today, or nil.
func (w *world) ownerOf(file string) *card {
	for _, c := range w.cards {
		if slices.Contains(w.DeviceFiles(c.Name), path.Base(file)) {
			return c
		}
	}
	return nil
}

func (w *world) plug(c *card) {
	w.NumberFilesFrom(c.fileNumber)
	w.Add(c.Adapter)
}

func (w *world) unplug(c *card) {
	if w.isPlugged(c) {
		w.Remove(c.Name)
	}
}

// repairCards reloads each card's driver, which also mends its ports and its files in sysfs.
func (w *world) repairCards() {
	for _, c := range w.cards {
		w.unplug(c)
		w.plug(c)
	}
}

// hotPlug removes a card, or brings one back with its old device files or with new ones.
func (w *world) hotPlug() {
	c := pick(w, w.cards)
	if w.isPlugged(c) {
		w.Remove(c.Name)
		return
	}
	if w.oneIn(2) {
		w.lastFileNumber++
		c.fileNumber = w.lastFileNumber*10 + c.fileNumber%10
	}
	w.plug(c)
}

// swapAdapters does what a driver does that is reloaded, and finds two cards in the other order.
func (w *world) swapAdapters() {
	pair := pick(w, swappingPairs)
	a, b := w.cards[pair[0]], w.cards[pair[1]]
	w.unplug(a)
	w.unplug(b)
	a.Name, b.Name = b.Name, a.Name
	a.fileNumber, b.fileNumber = b.fileNumber, a.fileNumber
	w.plug(a)
	w.plug(b)
}

func (w *world) flapPort() {
	if c := pick(w, w.cards); w.isPlugged(c) {
		w.Delete(w.Dir(c.Name) + "/ports/1/state") // it may be broken
		w.SetState(c.Name, 1, pick(w, []string{fakehost.Down, fakehost.Init, fakehost.Active, fakehost.Active}))
	}
}

func (w *world) breakSysfsFile() {
	if c := pick(w, w.cards); w.isPlugged(c) {
		w.Break(w.Dir(c.Name) + pick(w, []string{"/ports/1/state", "/ports/1/link_layer"}))
	}
}

func (w *world) stall() {
	if dir := w.Dir(pick(w, w.cards).Name); dir != "" && w.stalled[dir] == nil {
		w.stalled[dir] = w.Hang(dir + "/ports/1/state")
	}
}

// renameInterfaceAndBack gives an interface a name that the pools exclude.
// A stuck adapter keeps its last names, so each rename must be seen before a read stalls.
func (w *world) renameInterfaceAndBack() {
	c := pick(w, w.cards)
	if !w.isPlugged(c) {
		return
	}
	rename := func(from, to string) {
		rig.Must(w.t, os.Rename(from, to))
		w.MakeFile("event") // in place of netlink's event
		w.Delete("/dev/infiniband/event")
		w.endOutages()
		w.awaitTruth()
	}
	own := w.Path(w.NetdevDir(c.Ports[0].Netdev))
	excluded := filepath.Dir(own) + "/eth2"
	rename(own, excluded)
	rename(excluded, own)
}
