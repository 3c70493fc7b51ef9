package inventory

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const pciBusDir = "/sys/bus/pci/devices"

// cardLayers is keyed by a PCI class.
var cardLayers = map[string]rdma.LinkLayer{"0x020000": rdma.Ethernet, "0x020700": rdma.InfiniBand}

// passthroughDriver matches the drivers that hand a function to a VM or to DPDK.
var passthroughDriver = regexp.MustCompile(`vfio|uio|stub|pciback`)

// bareCards returns the network PFs on the PCI bus that have no RDMA device. A server has
// hundreds of other functions, so networkPFs remembers for each address whether it is a network PF.
func (t tree) bareCards(entries []entry, networkPFs *memo[bool]) []rdma.Card {
	hasDevice, cardHasDevice := map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		address := path.Base(functionOf(e.parent))
		hasDevice[address], cardHasDevice[rdma.CardOf(address)] = true, true
	}

	unrecorded := t.unrecorded() // a snapshot has no use for the other functions
	addresses := unrecorded.list(pciBusDir, "")
	networkPFs.forget(func(address string) bool {
		_, isOnBus := slices.BinarySearchFunc(addresses, address, rdma.CompareNames)
		return !isOnBus
	})

	var cards []rdma.Card
	for _, address := range addresses {
		if hasDevice[address] || !unrecorded.isNetworkPF(address, networkPFs) {
			continue
		}
		dir := t.folder(pciBusDir + "/" + address)
		if dir == "" {
			continue
		}
		card := t.card(dir)
		// The partner in a LAG, and a further plane, have a netdev and use the RDMA device of another function.
		servesAnother := cardHasDevice[rdma.CardOf(address)] && len(card.Names) > 0
		if !servesAnother && !passthroughDriver.MatchString(card.PCI.Driver) {
			cards = append(cards, card)
		}
	}
	return cards
}

// isNetworkPF reads the answer once for each address, unless the function's class cannot be read.
func (t tree) isNetworkPF(address string, known *memo[bool]) bool {
	return known.get(address, func() (answer, keep bool) {
		link := pciBusDir + "/" + address
		class := t.text(link + "/class")
		answer = strings.HasPrefix(class, networkClass) && !t.exists(link+"/physfn")
		return answer, class != ""
	})
}

func (t tree) card(function string) rdma.Card {
	card := rdma.Card{
		PCI:       t.pciFunction(function),
		NUMANode:  t.numaNode(function),
		LinkLayer: cardLayers[t.text(function+"/class")],
	}
	for _, name := range t.list(function+"/net", "") {
		card.Names = append(card.Names, t.namesAbove(name, function+"/net/"+name)...)
	}
	return card
}
