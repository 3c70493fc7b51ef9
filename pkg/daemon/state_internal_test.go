package daemon

import (
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// The input is the content, since the checksum would hide it from the fuzzer.
func FuzzSavedState(f *testing.F) {
	f.Add(`{"memory": {"pools": {"rdma/ib": {"awaited": -3, "devices": {"k": {"numaNode": -7}}}}, "ports": {"k/1": {"flaps": 1}}}}`)
	f.Add(`{"readmitted": {"rdma/ib": [{"First": -1}]}, "config": "e30="}`)
	c, _ := config.Parse("default", []byte(configs.Default))
	f.Fuzz(func(t *testing.T, content string) {
		state, err := decodeState(fmt.Appendf(nil, `{"version": 1, "checksum": %d, "state":%s}`, crc32.ChecksumIEEE([]byte(content)), content))
		if err != nil {
			return
		}
		in := state.Input()
		in.Config = c
		for _, p := range pool.Build(nil, in, time.Now()).Pools {
			if healthy, _ := slot.Count(p.Slots); healthy > 0 {
				t.Error("a host without adapters has healthy slots")
			}
		}
	})
}
