package deviceplugin

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// adapter returns the adapter mlx5_N, with the file uverbsFILE.
func adapter(n, file int) rdma.Device {
	return rdma.Device{
		Name:  fmt.Sprint("mlx5_", n),
		Key:   fmt.Sprint("key", n),
		Kind:  rdma.PF,
		Ports: []rdma.Port{{Number: 1, State: rdma.Active}},
		Files: []rdma.File{{Kind: rdma.Uverbs, Path: fmt.Sprint("/dev/infiniband/uverbs", file)}},
	}
}

// poolOf returns the pool rdma/NAME, which has one of the devices of a host.
func poolOf(name, member string, host ...rdma.Device) *pool.Pool {
	parsed, _ := config.Parse("config.json", fmt.Appendf(nil, `{"configList": [{"resourceName": %q, "rdmaHcaMax": 3,
		"selectors": {"rdmaDevices": %q}, "deviceFiles": "uverbs"}]}`, name, member))
	in := pool.Input{Config: parsed, Host: rdma.Host{Devices: host}, APIs: map[config.API]string{config.DevicePlugin: ""}}
	return pool.Build(nil, in, time.Now()).Pools[0]
}

// A checkpointEntry is a container in kubelet's checkpoint.
type checkpointEntry struct {
	ResourceName string
	DeviceIDs    map[int][]string
	AllocResp    []byte
}

// admitted returns what kubelet stores after it has given a slot of a pool to a container.
func admitted(t *testing.T, p *pool.Pool, id string) checkpointEntry {
	t.Helper()
	s := service{server: newServer(Options{Log: slog.New(slog.DiscardHandler)}, p, nil)}
	response, err := s.Allocate(t.Context(), &v1beta1.AllocateRequest{
		ContainerRequests: []*v1beta1.ContainerAllocateRequest{{DevicesIds: []string{id}}},
	})
	rig.Must(t, err)
	answer, err := proto.Marshal(response.GetContainerResponses()[0])
	rig.Must(t, err)
	return checkpointEntry{ResourceName: p.Config.Resource(), DeviceIDs: map[int][]string{-1: {id}}, AllocResp: answer}
}

// serverBeside returns the server of a pool, on a node whose kubelet has this checkpoint.
func serverBeside(t *testing.T, p *pool.Pool, checkpoint []byte) (*server, *rig.Log) {
	t.Helper()
	root, log := t.TempDir(), &rig.Log{}
	paths, logger := kubelet.PathsOf(root, kubelet.DefaultRoot), slog.New(slog.NewTextHandler(log, nil))
	rig.Must(t, os.MkdirAll(paths.PluginDirs[0], 0o755))
	rig.Must(t, os.WriteFile(filepath.Join(paths.PluginDirs[0], "kubelet_internal_checkpoint"), checkpoint, 0o600))
	return newServer(Options{Holders: holders.NewFinder(root, paths, nil, logger), Log: logger}, p, nil), log
}

// startWithSlot0 does what kubelet does before it starts the container that has the slot "0".
func startWithSlot0(t *testing.T, s *server) error {
	t.Helper()
	request := &v1beta1.PreStartContainerRequest{DevicesIds: []string{"0"}}
	_, err := (&service{server: s}).PreStartContainer(t.Context(), request)
	return err
}

func TestContainerDoesNotStartWithAnotherAdaptersFile(t *testing.T) {
	// A driver reload has swapped the files of the first two adapters.
	before := []rdma.Device{adapter(0, 0), adapter(1, 1), adapter(2, 2)}
	after := []rdma.Device{adapter(0, 1), adapter(1, 0), adapter(2, 2)}
	var (
		stale       = admitted(t, poolOf("ib", "mlx5_0", before...), "0")
		fresh       = admitted(t, poolOf("ib", "mlx5_0", after...), "0")
		ofOtherSlot = admitted(t, poolOf("ib", "mlx5_0", after...), "1")
		ofOtherPool = admitted(t, poolOf("other", "mlx5_2", before...), "0")
	)
	for name, c := range map[string]struct {
		stored      []checkpointEntry
		wantRefused bool
	}{
		"a grant from before the reload":       {stored: []checkpointEntry{stale}, wantRefused: true},
		"a grant from after the reload":        {stored: []checkpointEntry{fresh}},
		"no grant in the checkpoint":           {},
		"a sound grant of another slot":        {stored: []checkpointEntry{ofOtherSlot, stale}, wantRefused: true},
		"a sound grant of another pool's slot": {stored: []checkpointEntry{ofOtherPool, stale}, wantRefused: true},
		"an earlier container's stale grant":   {stored: []checkpointEntry{stale, fresh}},
		"a later container's stale grant":      {stored: []checkpointEntry{fresh, stale}},
	} {
		t.Run(name, func(t *testing.T) {
			entries, err := json.Marshal(c.stored)
			rig.Must(t, err)
			checkpoint := fmt.Appendf(nil, `{"Data": {"PodDeviceEntries": %s}}`, entries)
			s, log := serverBeside(t, poolOf("ib", "mlx5_0", after...), checkpoint)

			err = startWithSlot0(t, s)
			refusals := s.status().StartRefusals[pool.WrongFile]
			if !c.wantRefused {
				if err != nil || refusals > 0 {
					t.Errorf("got %v, and %d refusals are counted", err, refusals)
				}
				return
			}
			const want = "/dev/infiniband/uverbs0 now belongs to another adapter (mlx5_1, key1): delete the pod"
			if !strings.Contains(fmt.Sprint(err), want) || log.Count(want) != 1 || refusals != 1 {
				t.Errorf("got %v, %d refusals are counted, and the log is:\n%s", err, refusals, log)
			}
		})
	}
}

func TestContainerStartsWithAWarningIfTheCheckpointIsDamaged(t *testing.T) {
	s, log := serverBeside(t, poolOf("ib", "mlx5_0", adapter(0, 0)), []byte("{"))
	rig.Must(t, startWithSlot0(t, s))
	if log.Count("letting a container start without a check") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
}
