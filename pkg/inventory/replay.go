package inventory

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The limits of an archive. That of a host with 2,560 devices has about 120,000 entries, in 100 MiB.
const (
	archiveMiB  = 512
	fileMiB     = 16
	mostEntries = 500_000
)

// Unpack puts what [Archive] wrote, compressed with gzip, into an empty folder.
func Unpack(r io.Reader, dir string) error {
	plain, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("it is not a snapshot, which is a tar.gz: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	limited := &io.LimitedReader{R: plain, N: archiveMiB * hostfs.MiB}
	archive := tar.NewReader(limited)
	for n := 0; ; n++ {
		header, err := archive.Next()
		switch {
		case limited.N <= 0 || n > mostEntries:
			return fmt.Errorf("it is past the limit of %d MiB or %d entries", archiveMiB, mostEntries)
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, limited) // gzip's checksum is at the end
			return err
		case err != nil:
			return err
		}
		if err := unpackEntry(root, header, archive); err != nil {
			return fmt.Errorf("%s: %w", wording.Quote(header.Name), err)
		}
	}
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch {
	case header.Typeflag == tar.TypeDir:
		return root.MkdirAll(name, 0o755)
	case header.Typeflag == tar.TypeSymlink && !path.IsAbs(header.Linkname) && filepath.IsLocal(path.Join(path.Dir(name), header.Linkname)):
		return root.Symlink(header.Linkname, name)
	case header.Typeflag != tar.TypeReg:
		return errors.New("a snapshot has only files, folders, and links to its own entries")
	case header.Size > fileMiB*hostfs.MiB:
		return fmt.Errorf("it is larger than the limit of %d MiB", fileMiB)
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return root.WriteFile(name, data, 0o644)
}

// Verify refuses a folder that would pass for a host with no adapters, and is none.
func Verify(root string) error {
	t := newTree(root)
	isSnapshot := t.exists(factsFile)
	if !isSnapshot && t.folder("/sys/class") == "" {
		return errors.New("it is neither a snapshot nor a host's root: it has no " + factsFile[1:] + " and no sys/class")
	}
	const fix = ", as when Git or a ZIP file loses links: use the snapshot's tar.gz as it is"
	names := t.list(classDir, "")
	for _, name := range names {
		if info, err := os.Lstat(t.root + classDir + "/" + name); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return errors.New(classDir[1:] + "/" + wording.Safe(name) + " is a file and not a link" + fix)
		}
	}
	hasDevice := slices.ContainsFunc(names, func(name string) bool { return t.folder(classDir+"/"+name) != "" })
	if isSnapshot && !hasDevice && len(t.list(devDir, string(rdma.Uverbs))) > 0 {
		return errors.New("it has device files, and no device in " + classDir[1:] + fix)
	}
	return nil
}
