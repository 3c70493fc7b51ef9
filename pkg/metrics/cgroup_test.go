package metrics

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

func TestUsageIsFoundInEachLayoutOfCgroups(t *testing.T) {
	const current = "mlx5_0 hca_handle=1 hca_object=6\nnot a line of usage\nmlx5_1 hca_handle=0 hca_object=0\n"
	found := map[string]map[string]usage{"ab-12": {"mlx5_0": {handles: 1, objects: 6}, "mlx5_1": {}}}
	for name, c := range map[string]struct {
		isV2 bool
		file string
		want map[string]map[string]usage
	}{
		"v2 with systemd": {
			isV2: true, file: "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podab_12.slice/rdma.current",
			want: found,
		},
		"v2 with cgroupfs":         {isV2: true, file: "kubepods/podab-12/rdma.current", want: found},
		"v1":                       {file: "rdma/kubepods/besteffort/podab-12/rdma.current", want: found},
		"v1 without the tree":      {file: "cpu/kubepods/podab-12/rdma.current"},
		"a pod without a grant":    {isV2: true, file: "kubepods/podcd-34/rdma.current"},
		"a cgroup inside a pod":    {isV2: true, file: "kubepods/podcd-34/kubepods/podab-12/rdma.current"},
		"a file with a pod's name": {isV2: true, file: "kubepods/podab-12"},
		"a pod without the controller": {
			isV2: true, file: "kubepods/podab-12/cpu.stat",
			want: map[string]map[string]usage{"ab-12": {}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			writeFile(t, filepath.Join(root, "sys/fs/cgroup", c.file), current)
			if c.isV2 {
				writeFile(t, filepath.Join(root, "sys/fs/cgroup/cgroup.controllers"), "rdma")
			}
			got := readUsage(root, holders.List{Holders: []holders.Holder{{Pod: holders.Pod{UID: "ab-12"}}}})
			if diff := cmp.Diff(c.want, got, cmp.AllowUnexported(usage{}), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
