package inventory

import (
	"maps"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
)

func TestCountersComeFromEitherFolder(t *testing.T) {
	host := fakehost.New(t.TempDir())
	const ports = classDir + "/rxe0/ports"
	host.Write(ports+"/1/counters/symbol_error", "3\n")
	host.Write(ports+"/1/hw_counters/send_err", "4\n")
	host.Write(ports+"/2/hw_counters/send_err", "5\n")
	host.Write(ports+"/3/counters/symbol_error", "6\n")
	for port, want := range map[int]map[string]uint64{1: {"symbol_error": 3, "send_err": 4}, 2: {"send_err": 5}, 3: {"symbol_error": 6}, 4: {}} {
		if got := Counters(host.Root+"/", "rxe0", port); !maps.Equal(got, want) {
			t.Errorf("the port %d has %v, want %v", port, got, want)
		}
	}
}
