package pool

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// A candidate is a member as a choice for one container.
type candidate struct {
	member *Member
	prefix string
	// free holds the numbers of its available slots.
	free []int
	// taken counts its slots in the answer so far.
	taken int
}

// Prefer chooses size of the available slots of a perDevice pool, starting with
// those in must. It goes for devices with a good port, then distinct devices, then
// the fewest NUMA nodes, then the least used devices, then the closest on the PCI tree.
//
// It passes over IDs that it does not know. kubelet tops up a short answer.
func (p *Pool) Prefer(available, must []string, size int) []string {
	chosen := slices.Compact(slices.Sorted(slices.Values(must)))
	candidates := p.candidates(available, chosen)
	working := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.member.Problem.Exists() })
	chosen = spread(chosen, working, size)
	return spread(chosen, candidates, size)
}

// spread adds slots of the candidates until there are size. Each round gives one
// more slot to the devices that have the fewest.
func spread(chosen []string, candidates []*candidate, size int) []string {
	for round := 0; len(chosen) < size; round++ {
		var open, fixed []*candidate
		exhausted := true
		for _, c := range candidates {
			exhausted = exhausted && len(c.free) == 0
			if c.taken > round {
				fixed = append(fixed, c)
			} else if len(c.free) > 0 {
				open = append(open, c)
			}
		}
		if exhausted {
			break
		}
		for _, c := range closest(open, fixed, size-len(chosen)) {
			chosen = append(chosen, c.take())
		}
	}
	return chosen
}

// candidates returns each member with its available slots. must is sorted.
func (p *Pool) candidates(available, must []string) []*candidate {
	candidates := make([]*candidate, len(p.Members))
	byPrefix := make(map[string]*candidate, len(p.Members))
	for i := range p.Members {
		c := &candidate{member: &p.Members[i], prefix: slotPrefix(p.Members[i].Device.Key)}
		candidates[i] = c
		byPrefix[c.prefix] = c
	}
	for _, id := range must {
		prefix, _, _ := slot.Split(id)
		if c := byPrefix[prefix]; c != nil {
			c.taken++
		}
	}
	for _, id := range available {
		prefix, n, ok := slot.Split(id)
		c := byPrefix[prefix]
		isKnown := ok && c != nil && n < p.Config.Slots
		_, isTaken := slices.BinarySearch(must, id)
		if isKnown && c.member.Usable && !isTaken {
			c.free = append(c.free, n)
		}
	}
	for _, c := range candidates {
		slices.Sort(c.free) // kubelet lists them in random order
		c.free = slices.Compact(c.free)
	}
	return candidates
}

// take returns the lowest free slot.
func (c *candidate) take() string {
	n := c.free[0]
	c.free = c.free[1:]
	c.taken++
	return slot.Range{Prefix: c.prefix}.ID(n)
}
