package pool

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

func TestTheChoiceIsAsGoodAsBruteForce(t *testing.T) {
	in := input(t, perDevice, hostWith())
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		in.Host = randomMachine(random)
		p := settle(in).Pools[0]
		free := idsOf(p.Slots...)
		random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
		free = free[:min(9, len(free)-random.IntN(3))]
		must := free[:random.IntN(3)]
		size := len(must) + random.IntN(min(4, len(free)-len(must)+1))

		got := p.Prefer(free, must, size)
		if again := p.Prefer(slices.Sorted(slices.Values(free)), must, size); !slices.Equal(again, got) {
			t.Fatalf("seed %d: chose %v, but from the same slots in another order %v", seed, got, again)
		}
		gotCosts, isValid := costs(p, free, got), false
		for _, choice := range allChoices(must, free[len(must):], size) {
			isValid = isValid || slices.Equal(slices.Sorted(slices.Values(choice)), slices.Sorted(slices.Values(got)))
			if other := costs(p, free, choice); slices.Compare(other, gotCosts) < 0 {
				t.Fatalf("seed %d: chose %v at %v, but %v costs %v", seed, got, gotCosts, choice, other)
			}
		}
		if !isValid {
			t.Fatalf("seed %d: %v is not %d of %v with %v", seed, got, size, free, must)
		}
	}
}

// randomMachine has two to six devices, each on some NUMA node and behind up to three bridges.
func randomMachine(random *rand.Rand) rdma.Host {
	return activeHost(2+random.IntN(5), func(d *rdma.Device) {
		d.NUMANode = random.IntN(3) - 1
		for range random.IntN(4) {
			d.PCI.Bridges = append(d.PCI.Bridges, fmt.Sprint("bridge", random.IntN(2)))
		}
	})
}

// allChoices returns each way to fill chosen up to size with some of the others.
func allChoices(chosen, others []string, size int) [][]string {
	if len(chosen) == size {
		return [][]string{chosen}
	}
	var choices [][]string
	for i, id := range others {
		choices = append(choices, allChoices(append(slices.Clone(chosen), id), others[i+1:], size)...)
	}
	return choices
}

// costs restates the goals for a set of slots, with the most important first. Less is better.
func costs(p *Pool, free, chosen []string) []int {
	devices, numaNodes := map[string]rdma.Device{}, map[int]bool{}
	for _, id := range chosen {
		prefix, _, _ := slot.Split(id)
		d := p.bySlotPrefix[prefix].Device
		devices[d.Key], numaNodes[d.NUMANode] = d, true
	}
	freeSlots, distance := 0, 0
	for _, d := range devices {
		for _, id := range free {
			if strings.HasPrefix(id, d.Key+"-") {
				freeSlots++
			}
		}
		for _, other := range devices {
			distance += hopsBetween(d, other)
		}
	}
	return []int{-len(devices), len(numaNodes), -freeSlots, distance}
}

func hopsBetween(a, b rdma.Device) int {
	pathTo := func(d rdma.Device) []string {
		return slices.Concat([]string{fmt.Sprint(d.NUMANode)}, d.PCI.Bridges, []string{d.Key})
	}
	x, y := pathTo(a), pathTo(b)
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	return len(x) + len(y)
}
