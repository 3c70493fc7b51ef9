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
	// visit, if set, is told of each path that was looked at, and of the content
	// if it was read. It must be safe for concurrent use.
	visit func(path, content string)
	// recorded stands in for netlink in an archive. It is nil on a live host.
	recorded *netlinkFacts
	// pfNames remembers the netdevs of each PF during one scan. Each of its VFs
	// asks, and it may hold a representor for each.
	pfNames *memo[[]string]
}

func newTree(root string) tree {
	return tree{root: strings.TrimSuffix(filepath.Clean(root), "/")}
}

// unrecorded returns a tree whose reads stay out of an archive.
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

// target returns the host path that a link points to. The folder that holds
// the link must be free of links itself.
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
	if unix.Stat(t.root+entry, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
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
	} else if err != nil {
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

// list is readDir for a folder of one device, whose failure must not cost the others.
func (t tree) list(dir, prefix string) []string {
	names, _ := t.readDir(dir, prefix)
	return names
}

// exists does not read the file, so an archive gets an empty one.
func (t tree) exists(file string) bool {
	var stat unix.Stat_t
	if unix.Lstat(t.root+file, &stat) != nil {
		return false
	}
	t.visited(file, "")
	return true
}
