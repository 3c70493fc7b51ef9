package kubelet

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestHeldSlotsComeFromTheCheckpoint(t *testing.T) {
	paths := PathsOf(t.TempDir(), DefaultRoot)
	if holdings, err := paths.Holdings(); len(holdings) > 0 || err != nil {
		t.Errorf("without a checkpoint: %v, %v", holdings, err)
	}
	rig.Must(t, os.MkdirAll(paths.PluginDirs[0], 0o755))
	rig.Must(t, os.WriteFile(filepath.Join(paths.PluginDirs[0], "kubelet_internal_checkpoint"), []byte(`{"Data": {"PodDeviceEntries": [
		{"ResourceName": "rdma/ib", "DeviceIDs": {"1": ["0000:3b:00.0-12"], "-1": ["7"]}},
		{"ResourceName": "example.com/gpu", "DeviceIDs": {"0": ["GPU-ab"]}}]}, "Checksum": 1}`), 0o644))
	holdings, err := paths.Holdings()
	if got, want := fmt.Sprint(Held(holdings)), "map[rdma/ib:[{0000:3b:00.0- 12 13 false 1} { 7 8 false -1}]]"; got != want || err != nil {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestInstancesSeeEachOtherAndWhichIsNewer(t *testing.T) {
	paths, log := PathsOf(t.TempDir(), DefaultRoot), slog.New(slog.DiscardHandler)
	rig.Must(t, os.MkdirAll(paths.Registry, 0o755))
	older, newer, ib := New(t.Context(), paths, log), New(t.Context(), paths, log), ServiceOf("rdma/ib")
	for _, name := range []string{older.FreshSocket(ib), newer.FreshSocket(ib), newer.FreshSocket(DRA), "rdma-0123456789-abcdef-1.sock"} {
		l, err := Listen(filepath.Join(paths.Registry, name))
		rig.Must(t, err)
		defer l.Close()
	}
	for _, c := range []struct {
		viewer  *Kubelet
		service Service
		want    Peers
	}{
		{older, ib, Peers{Other: true, Newer: true}}, {newer, ib, Peers{Other: true}},
		{older, DRA, Peers{Other: true, Newer: true}}, {newer, DRA, Peers{}},
		{older, ServiceOf("rdma/other"), Peers{}},
		{older, "0123456789", Peers{Other: true}}, // a name that does not tell its age
	} {
		c.viewer.survey(t.Context())
		if view, _ := c.viewer.View(); view.Peers(c.service) != c.want {
			t.Errorf("%s sees %+v for %s, want %+v", c.viewer.instance, view.Peers(c.service), c.service, c.want)
		}
	}
}
