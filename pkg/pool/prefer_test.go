package pool

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

func allIDs(p *Pool) []string {
	var ids []string
	for _, r := range p.Slots {
		for n := range r.End {
			ids = append(ids, r.ID(n))
		}
	}
	return ids
}

// pairs returns a perDevice pool in which each two devices share a switch, and each half a NUMA node.
func pairs(tb testing.TB, devices, slots int) *Pool {
	tb.Helper()
	h := host(strings.Repeat("A", devices))
	for i := range h.Devices {
		h.Devices[i].NUMANode = i * 2 / devices
		h.Devices[i].PCI.Bridges = []string{fmt.Sprint("root", i/4), fmt.Sprint("switch", i/2), fmt.Sprint("port", i)}
	}
	return settle(Input{Config: parse(tb, ib(perDevice+fmt.Sprint(`"rdmaHcaMax": `, slots))), Host: h}).Pools[0]
}

func TestSuccessivePodsSpreadOverTheSwitches(t *testing.T) {
	p := pairs(t, 8, 2)
	free := allIDs(p)
	for pod := range 8 {
		got := p.Prefer(free, nil, 2)
		if want := fmt.Sprintf("[k%d-%d k%d-%[2]d]", pod%4*2, pod/4, pod%4*2+1); fmt.Sprint(got) != want {
			t.Fatalf("pod %d gets %v, want %s", pod, got, want)
		}
		free = slices.DeleteFunc(free, func(id string) bool { return slices.Contains(got, id) })
	}
}

// costs restates the goals for a set of slots, in order of weight. Less is better.
func costs(p *Pool, free, chosen []string) []int {
	devices, numaNodes := map[string]rdma.Device{}, map[int]bool{}
	for _, id := range chosen {
		d := p.bySlotPrefix[id[:len(id)-1]].Device
		devices[d.Key], numaNodes[d.NUMANode] = d, true
	}
	var use, distance int
	for key, a := range devices {
		for _, id := range free {
			if strings.HasPrefix(id, key+"-") {
				use--
			}
		}
		for _, b := range devices {
			x := slices.Concat([]string{fmt.Sprint(a.NUMANode)}, a.PCI.Bridges, []string{a.Key})
			y := slices.Concat([]string{fmt.Sprint(b.NUMANode)}, b.PCI.Bridges, []string{b.Key})
			for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
				x, y = x[1:], y[1:]
			}
			distance += len(x) + len(y)
		}
	}
	return []int{-len(devices), len(numaNodes), use, distance}
}

func TestChoiceIsAsGoodAsBruteForce(t *testing.T) {
	c := parse(t, ib(perDevice))
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		h := host(strings.Repeat("A", 2+random.IntN(5)))
		for i := range h.Devices {
			h.Devices[i].NUMANode = random.IntN(3) - 1
			for range random.IntN(4) {
				h.Devices[i].PCI.Bridges = append(h.Devices[i].PCI.Bridges, fmt.Sprint("bridge", random.IntN(2)))
			}
		}
		p := settle(Input{Config: c, Host: h}).Pools[0]
		free := allIDs(p)
		random.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
		free = free[:min(9, len(free)-random.IntN(3))]
		must := free[:random.IntN(3)]
		size := len(must) + random.IntN(min(4, len(free)-len(must)+1))

		got := p.Prefer(free, must, size)
		valid := slices.Compact(slices.Sorted(slices.Values(got)))
		valid = slices.DeleteFunc(valid, func(id string) bool { return !slices.Contains(free, id) })
		if len(got) != size || len(valid) != size || slices.ContainsFunc(must, func(id string) bool { return !slices.Contains(got, id) }) {
			t.Fatalf("seed %d: %v is not %d of %v with %v", seed, got, size, free, must)
		}
		if again := p.Prefer(slices.Sorted(slices.Values(free)), must, size); !slices.Equal(again, got) {
			t.Fatalf("seed %d: %v, but in another order %v", seed, got, again)
		}
		for subset := range uint(1) << (len(free) - len(must)) {
			if bits.OnesCount(subset) != size-len(must) {
				continue
			}
			other := slices.Clone(must)
			for i, id := range free[len(must):] {
				if subset&(1<<i) != 0 {
					other = append(other, id)
				}
			}
			if slices.Compare(costs(p, free, other), costs(p, free, got)) < 0 {
				t.Fatalf("seed %d: chose %v at %v, but %v costs %v", seed, got, costs(p, free, got), other, costs(p, free, other))
			}
		}
	}
}

func BenchmarkPreferAmong64AdaptersAnd10000Slots(b *testing.B) {
	p := pairs(b, 64, 157)
	free := allIDs(p)
	for _, size := range []int{2, 8, 32} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				p.Prefer(free, nil, size)
			}
		})
	}
}
