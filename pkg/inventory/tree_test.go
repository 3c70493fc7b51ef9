package inventory

import (
	"os"
	"testing"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func TestATargetIsAHostPath(t *testing.T) {
	h := newHost(t)
	for to, want := range map[string]string{"../sys/a": "/sys/a", "/sys/a": "/sys/a", h.Path("/sys/a"): "/sys/a"} {
		h.Delete("/dev/link")
		rig.Must(t, os.Symlink(to, h.Path("/dev/link")))
		expectEqual(t, to, newTree(h.Root+"/").target("/dev/link"), want)
	}
}

func TestOnlyAFolderOrALinkToOneIsAFolder(t *testing.T) {
	h := newHost(t)
	h.Mkdir("/a/folder")
	h.Write("/a/file", "")
	h.Link("/a/link", "/a/folder")
	h.Link("/a/dangling", "/a/gone")
	for entry, want := range map[string]string{
		"/a/folder":   "/a/folder",
		"/a/link":     "/a/folder",
		"/a/file":     "",
		"/a/dangling": "",
	} {
		expectEqual(t, entry, newTree(h.Root).folder(entry), want)
	}
}
