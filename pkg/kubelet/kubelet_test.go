package kubelet

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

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
