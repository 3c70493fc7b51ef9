//go:build e2e

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// This needs no cluster, only the right to mount.
func TestReadOnlyOrFullFoldersAreLoggedAndRecoveredFrom(t *testing.T) {
	for name, c := range map[string]struct{ folder, options, logged string }{
		"read-only sockets": {"/var/lib/kubelet/plugins_registry", "ro", "read-only file system"},
		"full sockets":      {"/var/lib/kubelet/plugins_registry", "nr_inodes=1", "no space left on device"},
		"read-only CDI":     {"/var/run/cdi", "ro", "read-only file system"},
		"full CDI":          {"/var/run/cdi", "size=4k", "no space left on device"},
	} {
		t.Run(name, func(t *testing.T) {
			host := fakehost.New(t.TempDir())
			host.Add(fakehost.GPUNode(1)...)
			host.Mkdir(c.folder)
			run(t, "", "mount", "-t", "tmpfs", "-o", "nr_inodes=99,"+c.options, "folder", host.Path(c.folder))
			defer run(t, "", "umount", "--lazy", host.Path(c.folder))
			_ = os.WriteFile(host.Path(c.folder+"/ballast"), []byte("takes the one block"), 0o644)
			k := &fakekubelet.Kubelet{HostRoot: host.Root, Tick: cluster.Patience / 1000}
			k.Start()
			defer k.Stop()
			plugin := rig.Start(os.Getenv("SANDBOX")+"/k8s-rdma-shared-dp", "--host-root", host.Root, "--use-cdi", "--registration", "watcher")
			defer func() {
				if err := plugin.Stop(syscall.SIGTERM); err != nil || t.Failed() {
					t.Error(err, plugin.Log)
				}
			}()
			healthy := func() bool { return len(k.State("rdma/ib").Healthy()) > 0 }

			must(t, k.Await(cluster.Patience, func() bool { return plugin.Log.Count(c.logged) > 0 }))
			if healthy() {
				t.Error("slots are offered")
			}
			run(t, "", "mount", "-o", "remount,rw,size=1m,nr_inodes=99", host.Path(c.folder))
			must(t, k.Await(cluster.Patience, healthy))
		})
	}
}
