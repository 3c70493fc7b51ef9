package inventory

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

const (
	classDir = "/sys/class/infiniband"
	netDir   = "/sys/class/net"
	devDir   = "/dev/infiniband"
)

// A tree reads host paths below a root. Any attribute in sysfs can be missing
// or fail, so what cannot be read comes back empty.
type tree struct {
	root string // without a trailing slash
	// visit, if set, is called for each path that was looked at, with the content if that
	// was read. A snapshot is made from these calls. It must be safe for concurrent use.
	visit func(path, content string)
	// recorded replaces the answers of netlink in a snapshot. It is nil on a live host.
	recorded *netlinkFacts
	// pfNames remembers the netdev names of each PF during one scan. Each VF needs them, and
	// reading them is slow, since the PF may have a representor for each VF.
	pfNames *memo[[]string]
}

func newTree(root string) tree {
	return tree{root: strings.TrimSuffix(filepath.Clean(root), "/")}
}

// unrecorded returns a tree whose reads stay out of a snapshot.
func (t tree) unrecorded() tree {
	t.visit = nil
	return t
}

func (t tree) visited(path, content string) {
	if t.visit != nil {
		t.visit(path, content)
	}
}

// text reads a one-line attribute. It makes three system calls where
// os.ReadFile makes ten, and a scan does little else. It can block: see [source].
func (t tree) text(file string) string {
	fd, err := unix.Open(t.root+file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buf [256]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return ""
	}
	content := string(buf[:n])
	t.visited(file, content)
	return strings.TrimSpace(content)
}

// number reads an attribute that is an integer. It returns otherwise if it cannot.
func (t tree) number(file string, otherwise int) int {
	n, err := strconv.Atoi(t.text(file))
	if err != nil {
		return otherwise
	}
	return n
}

// label reads an attribute such as "4: ACTIVE" without its number.
func (t tree) label(file string) string {
	_, label, _ := strings.Cut(t.text(file), ": ")
	return label
}

// target returns the host path that a link points to, or "" if it is no link. The path of
// the folder that holds the link must have no links in it, since ".." is resolved as text.
func (t tree) target(link string) string {
	to, err := os.Readlink(t.root + link)
	if err != nil {
		return ""
	}
	t.visited(link, "")
	if path.IsAbs(to) {
		return path.Clean(strings.TrimPrefix(to, t.root))
	}
	return path.Join(path.Dir(link), to)
}

// folder returns the folder that an entry is or points to. Class folders also
// hold plain files and dangling links, for which it returns "".
func (t tree) folder(entry string) string {
	if to := t.target(entry); to != "" {
		entry = to
	}
	var stat unix.Stat_t
	err := unix.Stat(t.root+entry, &stat)
	if err != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return ""
	}
	t.visited(entry, "")
	return entry
}

// readDir lists the names in dir that start with prefix, in natural order. An
// absent folder is empty.
func (t tree) readDir(dir, prefix string) ([]string, error) {
	fd, err := unix.Open(t.root+dir, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: t.root + dir, Err: err}
	}
	f := os.NewFile(uintptr(fd), t.root+dir)
	defer f.Close()
	names, err := f.Readdirnames(0)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.SortFunc(names, rdma.CompareNames)
	for _, name := range names {
		t.visited(dir+"/"+name, "")
	}
	return names, err
}

// list is readDir without the error. An unreadable folder of one device must not fail the whole scan.
func (t tree) list(dir, prefix string) []string {
	names, _ := t.readDir(dir, prefix)
	return names
}

// exists reports whether a path exists. It does not read a file, so a snapshot stores that file as empty.
func (t tree) exists(file string) bool {
	var stat unix.Stat_t
	if err := unix.Lstat(t.root+file, &stat); err != nil {
		return false
	}
	t.visited(file, "")
	return true
}
