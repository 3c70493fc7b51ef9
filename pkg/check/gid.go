package check

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
)

// A gid is an entry of a port's table. An upstream kernel shows those of the node and of all pods.
type gid struct {
	inventory.GID
	own bool
	// onAdapter tells that it is on the adapter's own netdev, and so the node's and no pod's.
	onAdapter bool
}

// gidsOf returns the table with the best entry first. It is empty if the pod can use none.
func (e *examination) gidsOf(p *port) []gid {
	var gids []gid
	table := inventory.GIDs(p.device, e.Root, p.Number)
	for _, g := range table {
		gids = append(gids, gid{g, slices.Contains(e.Interfaces[g.Netdev].Addresses, g.Address), g.Netdev == table[0].Netdev})
	}
	slices.SortStableFunc(gids, func(a, b gid) int { return slices.Compare(b.merits(), a.merits()) })
	return gids
}

// merits are in order of importance. Libraries prefer IPv4, and an IPv6 GID cannot reach an IPv4 one.
func (g gid) merits() []int {
	var merits []int
	for _, has := range []bool{g.own, !g.Address.IsLinkLocalUnicast(), g.Address.Is4(), g.isV2(), g.onAdapter && !g.own} {
		if merits = append(merits, 0); has {
			merits[len(merits)-1] = 1
		}
	}
	return merits
}

func (g gid) isV2() bool { return g.Type == "RoCE v2" }

func (g gid) String() string {
	return fmt.Sprintf("GID index %d: %s on %s, %s", g.Index, g.Address, g.Netdev, g.Type)
}

const addInterface = "give the pool \"networks\", or use Multus or hostNetwork"

// describeGID completes a sentence about the port.
func (p *port) describeGID() (Level, string) {
	switch {
	case len(p.gids) == 0:
		return Warning, ", but has no usable GID: " + addInterface + ". If the pod has such an interface, give it an address, or the port's GID table may be full"
	case p.borrows():
		return Warning, ", but has no GID of this pod. Libraries can take the node's " + p.gids[0].String() + ", but rdma_cm will not work: " + addInterface
	case p.gids[0].Address.IsLinkLocalUnicast():
		return Warning, ", with " + p.gids[0].String() + ": that is link-local, so give " + p.gids[0].Netdev + " an IP address"
	}
	return OK, ", with " + p.gids[0].String()
}

// chooseGID sets a library's index, or checks the job's own choice.
func (e *examination) chooseGID(preset string, settings map[string]string, ports []*port) {
	roce, variable := only(ports, func(p *port) bool { return len(p.gids) > 0 }), config.Libraries[preset].GIDIndex
	steered := false
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if settings[name] != "" && libraries[preset].steering.MatchString(name) {
			steered = true
			e.checkChoice(name, settings[name], roce)
		}
	}
	if steered || len(roce) == 0 {
		return
	}
	for _, candidate := range roce[0].gids {
		suits := func(p *port) bool {
			return slices.ContainsFunc(p.gids, func(g gid) bool { return g.Index == candidate.Index && slices.Equal(g.merits(), p.gids[0].merits()) })
		}
		if len(only(ports, suits)) == len(ports) {
			e.Variables[variable] = strconv.Itoa(candidate.Index)
			return
		}
	}
	e.say(Warning, "no one GID index serves all ports, so "+variable+" is not set, and the library may take the address of the node or of another pod: "+
		"give the pod one interface on each rail, in the same order as other pods, or use hostNetwork")
}

// checkChoice warns of each port on which a setting of the job's picks no GID, or not the pod's own.
func (e *examination) checkChoice(name, value string, ports []*port) {
	picks := picker(name, strings.TrimSpace(value))
	if picks == nil {
		return
	}
	for _, p := range ports {
		switch picked := only(p.gids, picks); {
		case len(picked) == 0:
			e.say(Warning, fmt.Sprintf("%s=%s picks no GID of %s, so the job cannot connect there: remove it, and exec takes %s", name, value, p.name(), p.gids[0]))
		case !picked[0].own && !p.borrows():
			e.say(Warning, fmt.Sprintf("%s=%s picks an address on %s that is not this pod's: remove it, and exec takes %s", name, value, p.name(), p.gids[0]))
		}
	}
}

// picker returns nil for a value that leaves the choice to the library, or that cannot be judged.
func picker(name, value string) func(gid) bool {
	number, err := strconv.Atoi(value)
	switch {
	case strings.HasSuffix(name, "_INDEX") && err == nil && number >= 0:
		return func(g gid) bool { return g.Index == number }
	case strings.HasSuffix(name, "_VERSION_NUM") && err == nil:
		return func(g gid) bool { return g.isV2() == (number == 2) }
	case value == "AF_INET" || value == "AF_INET6":
		return func(g gid) bool { return g.Address.Is4() == (value == "AF_INET") }
	}
	list, negated := strings.CutPrefix(value, "^")
	var subnets []netip.Prefix
	for entry := range strings.SplitSeq(list, ",") {
		subnet, err := netip.ParsePrefix(entry)
		if err != nil {
			return nil
		}
		subnets = append(subnets, subnet)
	}
	return func(g gid) bool {
		return slices.ContainsFunc(subnets, func(s netip.Prefix) bool { return s.Contains(g.Address) }) != negated
	}
}
