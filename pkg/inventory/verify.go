package inventory

import (
	"errors"
	"os"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// Verify returns an error if root is neither a host's root nor an intact snapshot.
// A scan of such a folder would succeed, and would wrongly show a host with no adapters.
func Verify(root string) error {
	t := newTree(root)
	isSnapshot := t.exists(factsFile)
	if !isSnapshot && t.folder("/sys/class") == "" {
		return errors.New("it is neither a snapshot nor a host's root: it has no " + factsFile[1:] + " and no sys/class")
	}

	const fix = ", as when Git or a ZIP file loses links: use the snapshot's tar.gz as it is"
	names := t.list(classDir, "")
	for _, name := range names {
		if t.isFileWithContent(classDir + "/" + name) {
			return errors.New(classDir[1:] + "/" + wording.Safe(name) + " is a file and not a link" + fix)
		}
	}

	hasDevice := slices.ContainsFunc(names, func(name string) bool { return t.folder(classDir+"/"+name) != "" })
	hasDeviceFiles := len(t.list(devDir, string(rdma.Uverbs))) > 0
	if isSnapshot && hasDeviceFiles && !hasDevice {
		return errors.New("it has device files, and no device in " + classDir[1:] + fix)
	}
	return nil
}

// isFileWithContent reports whether a path is a regular file that is not empty.
// A tool that cannot store a link writes the link's target into such a file.
func (t tree) isFileWithContent(file string) bool {
	info, err := os.Lstat(t.root + file)
	if err != nil {
		return false
	}
	return info.Mode().IsRegular() && info.Size() > 0
}
