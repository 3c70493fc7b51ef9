package check

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

func TestAnotherPodsStuckAdapterIsNotRead(t *testing.T) {
	f := newFixture(t)
	f.addInfiniBand(1)
	// A writer can open a pipe without waiting only if someone reads it.
	state := f.Path(f.Host.Dir("mlx5_1") + "/ports/1/state")
	if err := errors.Join(os.Remove(state), unix.Mkfifo(state, 0o644)); err != nil {
		t.Fatal(err)
	}
	f.examine(t)
	if pipe, err := os.OpenFile(state, os.O_WRONLY|unix.O_NONBLOCK, 0); err == nil {
		t.Error("a read of it is still waiting", pipe.Close())
	}
}

func TestRemarksAreTheFirstFindings(t *testing.T) {
	f := newFixture(t)
	f.Remarks = []Finding{notef("a remark")}
	if got := f.examine(t).Findings; got[0] != f.Remarks[0] {
		t.Error("got", got)
	}
}

func FuzzJobsSettings(f *testing.F) {
	f.Add("^=mlx5_0:1:2,,lo", "10.0.0.0/8,::/0")
	f.Add("all", "^")
	f.Fuzz(func(t *testing.T, list, choice string) {
		pod := newFixture(t)
		pod.addInfiniBand(1) // it opens, and is not granted
		pod.Presets = config.Presets()
		for _, library := range config.Libraries {
			pod.set(library.List+"="+list, library.GIDIndex+"="+choice)
		}
		after := cmp.Or(pod.examine(t).Variables["NCCL_IB_HCA"], list)
		if libraries["nccl"].parseList(after).selects("mlx5_1", 1) {
			t.Errorf("NCCL gets %q", after)
		}
	})
}

// BenchmarkExamine measures what exec adds to the start of a job on a node with eight RoCE adapters.
func BenchmarkExamine(b *testing.B) {
	f := newFixture(b)
	f.Presets = config.Presets()
	for n := range 8 {
		f.addRoCE(n, fmt.Sprintf("10.0.%d.2", n))
		f.set(fmt.Sprintf("RDMA_DEVICES_RDMA_P%d=mlx5_%d", n, n))
	}
	for b.Loop() {
		f.examine(b)
	}
}
