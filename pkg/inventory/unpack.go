package inventory

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// The limits of a snapshot. The snapshot of a host with 2,560 devices has about 120,000 entries, in 100 MiB.
const (
	archiveMiB = 512
	maxEntries = 500_000
	fileMiB    = 16
	// A path in sysfs has about 20 levels and 200 bytes. A much longer path could
	// be unpacked, but not read or removed afterwards.
	maxPathLevels = 64
	maxPathBytes  = 1024
)

var (
	errForeignEntry = errors.New("a snapshot has only files, folders, and links to its own entries")
	errThroughLink  = errors.New("its path goes through a link, which no path in a snapshot does")
)

// Unpack puts what [Archive] wrote, compressed with gzip, into an empty folder. It refuses an
// archive that is past a limit, or that leads out of the folder. After an error, the folder
// holds the earlier entries, and the caller removes it.
func Unpack(r io.Reader, dir string) error {
	return unpack(r, dir, totals{mib: archiveMiB, entries: maxEntries})
}

// totals are the limits on an archive as a whole.
type totals struct{ mib, entries int }

func (t totals) exceeded() error {
	return fmt.Errorf("it is past the limit of %d MiB or %d entries", t.mib, t.entries)
}

func unpack(r io.Reader, dir string, limits totals) error {
	plain, err := gzip.NewReader(r)
	if err != nil {
		return fmt.Errorf("it is not a snapshot, which is a tar.gz: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	// The limit in MiB applies twice: to what is read, and to what is written. Headers
	// are read and not written, and the holes of a sparse file are written and not read.
	maxBytes := int64(limits.mib) * hostfs.MiB
	stream := &io.LimitedReader{R: plain, N: maxBytes + 1}
	u := unpacker{root: root, bytesLeft: maxBytes, entriesLeft: limits.entries}
	err = u.unpackAll(stream)
	if stream.N == 0 || errors.Is(err, errNoRoom) {
		return limits.exceeded()
	}
	return err
}

// errNoRoom tells that an unpacker has used up its bytes or its entries.
var errNoRoom = errors.New("no room is left")

// An unpacker writes the entries of one archive into a folder, and counts what it writes.
type unpacker struct {
	root        *os.Root
	bytesLeft   int64
	entriesLeft int
}

func (u *unpacker) unpackAll(stream io.Reader) error {
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := u.unpackEntry(header, archive); err != nil {
			return fmt.Errorf("%s: %w", wording.Quote(header.Name), err)
		}
	}
	_, err := io.Copy(io.Discard, stream) // gzip's checksum is at the end
	return err
}

func (u *unpacker) unpackEntry(header *tar.Header, content io.Reader) error {
	if err := checkEntry(header); err != nil {
		return err
	}
	if err := u.reserve(header.Size); err != nil {
		return err
	}
	entryPath := path.Clean(header.Name)
	parent, err := u.openFolder(path.Dir(entryPath))
	if err != nil {
		return err
	}
	defer parent.Close()

	name := path.Base(entryPath)
	if isLink(parent, name) {
		return errThroughLink
	}
	switch header.Typeflag {
	case tar.TypeDir:
		return parent.MkdirAll(name, 0o755)
	case tar.TypeSymlink:
		return parent.Symlink(header.Linkname, name)
	default:
		return writeFile(parent, name, content)
	}
}

// reserve counts one entry of the given size, before the entry is written.
func (u *unpacker) reserve(size int64) error {
	if u.entriesLeft == 0 || size > u.bytesLeft {
		return errNoRoom
	}
	u.entriesLeft--
	u.bytesLeft -= size
	return nil
}

// openFolder opens a folder of the snapshot, one level at a time. The caller closes it.
func (u *unpacker) openFolder(dir string) (*os.Root, error) {
	folder, err := u.root.OpenRoot(".")
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(dir, "/") {
		child, err := u.openChild(folder, name)
		folder.Close()
		if err != nil {
			return nil, err
		}
		folder = child
	}
	return folder, nil
}

// openChild opens a folder in parent. If the folder is missing, openChild makes it and counts it as an entry.
// It follows no link, since a short path through a link can stand for a real path of any length.
func (u *unpacker) openChild(parent *os.Root, name string) (*os.Root, error) {
	info, err := parent.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if err := u.reserve(0); err != nil {
			return nil, err
		}
		if err := parent.Mkdir(name, 0o755); err != nil {
			return nil, err
		}
	case err != nil:
		return nil, err
	case info.Mode().Type() == fs.ModeSymlink:
		return nil, errThroughLink
	}
	return parent.OpenRoot(name)
}

func isLink(parent *os.Root, name string) bool {
	_, err := parent.Readlink(name)
	return err == nil
}

func writeFile(parent *os.Root, name string, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return parent.WriteFile(name, data, 0o644)
}

// checkEntry returns an error if the header alone shows that the entry cannot be part of a snapshot.
func checkEntry(header *tar.Header) error {
	entryPath := path.Clean(header.Name)
	switch {
	case strings.Count(entryPath, "/") >= maxPathLevels:
		return fmt.Errorf("its path is deeper than the limit of %d levels", maxPathLevels)
	case len(entryPath) > maxPathBytes:
		return fmt.Errorf("its path is longer than the limit of %d bytes", maxPathBytes)
	case !filepath.IsLocal(entryPath):
		return errors.New("its path leads out of the snapshot")
	}

	switch header.Typeflag {
	case tar.TypeDir, tar.TypeReg:
	case tar.TypeSymlink:
		if err := checkLink(entryPath, header.Linkname); err != nil {
			return err
		}
	default:
		return errForeignEntry
	}

	// A folder or a link has no content, but its header can state any size.
	if header.Size < 0 || header.Size > fileMiB*hostfs.MiB {
		return fmt.Errorf("it is larger than the limit of %d MiB", fileMiB)
	}
	return nil
}

// checkLink returns an error if a link's target is too long, or may be outside the snapshot.
func checkLink(link, target string) error {
	if len(target) > maxPathBytes {
		return fmt.Errorf("its target is longer than the limit of %d bytes", maxPathBytes)
	}
	if path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(link), target)) {
		return errForeignEntry
	}
	// ".." may come only at the start. In "a/..", a can be another link, and then the text does not show where it leads.
	steps := strings.Split(target, "/")
	for len(steps) > 0 && steps[0] == ".." {
		steps = steps[1:]
	}
	if slices.Contains(steps, "..") {
		return errForeignEntry
	}
	return nil
}
