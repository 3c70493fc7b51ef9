package kubelet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestPluginFolderIsLookedForUnderBothRoots(t *testing.T) {
	for root, want := range map[string]Paths{
		DefaultRoot: {
			Registry:     "/host/var/lib/kubelet/plugins_registry",
			PluginDirs:   []string{"/host/var/lib/kubelet/device-plugins"},
			PodResources: "/host/var/lib/kubelet/pod-resources/kubelet.sock",
		},
		"/data": {
			Registry:     "/host/data/plugins_registry",
			PluginDirs:   []string{"/host/data/device-plugins", "/host/var/lib/kubelet/device-plugins"},
			PodResources: "/host/data/pod-resources/kubelet.sock",
		},
	} {
		if diff := cmp.Diff(want, PathsOf("/host", root)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", root, diff)
		}
	}
}

func TestFindSkipsASocketThatDoesNotAnswer(t *testing.T) {
	paths := newPaths(t)
	rig.Must(t, listen(t, Socket(paths.PluginDirs[0])).Close())
	_, err := paths.Find(t.Context())
	if !strings.Contains(fmt.Sprint(err), paths.PluginDirs[0]+" or "+paths.PluginDirs[1]) {
		t.Errorf("the error does not name both folders: %v", err)
	}

	listen(t, Socket(paths.PluginDirs[1]))
	if dir, err := paths.Find(t.Context()); err != nil || dir != paths.PluginDirs[1] {
		t.Errorf("got %q, %v", dir, err)
	}
}
