package inventory

import (
	"os"
	"testing"

	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestVerifyRefusesAFolderThatWouldPassForAHostWithoutAdapters(t *testing.T) {
	const link = classDir + "/mlx5_0"
	for _, c := range []struct {
		name   string
		change func(h *fakehost.Host)
		want   string
	}{
		{name: "a snapshot", change: func(*fakehost.Host) {}},
		{name: "a host", change: func(h *fakehost.Host) { h.UseNetlink() }},
		{
			name: "a snapshot without adapters",
			change: func(h *fakehost.Host) {
				h.Delete("/sys")
				h.Delete("/dev")
			},
		},
		{
			name: "a host with stale device files",
			change: func(h *fakehost.Host) {
				h.UseNetlink()
				h.Delete(link)
			},
		},
		{
			name:   "an empty file among the links",
			change: func(h *fakehost.Host) { rig.Must(t, os.WriteFile(h.Path(classDir+"/litter"), nil, 0o644)) },
		},
		{
			name: "some other folder",
			change: func(h *fakehost.Host) {
				h.UseNetlink()
				h.Delete("/sys")
			},
			want: "neither a snapshot nor a host's root",
		},
		{
			name:   "a link that became a file",
			change: func(h *fakehost.Host) { h.Write(link, "../../devices") },
			want:   "sys/class/infiniband/mlx5_0 is a file and not a link",
		},
		{name: "a lost link", change: func(h *fakehost.Host) { h.Delete(link) }, want: "device files, and no device"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHost(t, fakehost.GPUNode(1)...)
			c.change(h)
			expectError(t, Verify(h.Root), c.want)
		})
	}
}
