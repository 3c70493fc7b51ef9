// Command fabric tells how long the transfers of "kubectl rdma test" take on simulated fabrics, and whether it blames the right ports.
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/fabrictest"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/fabric"
)

const (
	rails        = 8
	seeds        = 14
	transferTime = 5 * time.Second
	target       = 5 * time.Minute
)

func main() {
	log.SetFlags(0)
	fmt.Printf("kubectl rdma test, with %d rails, noise, and %v for each transfer: the longest simulated time of %d runs\n", rails, transferTime, seeds)
	for _, nodes := range []int{3, 64, 1000} {
		sound, bad := longest(nodes, false), longest(nodes, true)
		fmt.Printf("%5d nodes  %3.0f s if sound  %3.0f s with 5 %% bad ports\n", nodes, sound.Seconds(), bad.Seconds())
		if max(sound, bad) > target {
			log.Fatalf("that is above the target of %v", target)
		}
	}
}

// longest gives the first runs one kind of fault each, and the others all kinds. It exits if a verdict is wrong.
func longest(nodes int, hasBadPorts bool) (longest time.Duration) {
	for seed := range seeds {
		f := fabric.New(nodes, rails, rdma.InfiniBand, uint64(seed))
		f.AddNoise()
		faults := fabric.AllFaults
		if seed < len(faults) {
			faults = faults[seed : seed+1]
		}
		if hasBadPorts {
			f.BreakSome(0.05, faults...)
		}
		test := fabrictest.New(f.Nodes, fabrictest.Options{Parallel: fabrictest.DefaultParallel})
		longest = max(longest, time.Duration(len(f.Run(test)))*transferTime)
		if mistakes := f.Mistakes(test.Result(nil)); len(mistakes) > 0 {
			log.Fatalf("with %d nodes and the seed %d, %s", nodes, seed, mistakes[0])
		}
	}
	return longest
}
