package rdma

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"
)

// factsFile, at the top of a snapshot, stands in for netlink.
const factsFile = "/rdma-snapshot.json"

const snapshotVersion = 1

type netlinkFacts struct {
	Version   int                 `json:"version"`
	Exclusive bool                `json:"exclusive"`
	AltNames  map[string][]string `json:"altNames,omitempty"`
}

func (t tree) recordedFacts() (netlinkFacts, error) {
	var facts netlinkFacts
	data, err := os.ReadFile(t.root + factsFile)
	if err != nil {
		return facts, err
	}
	if err := json.Unmarshal(data, &facts); err != nil {
		return facts, fmt.Errorf("%s: %w", t.root+factsFile, err)
	}
	if facts.Version != snapshotVersion {
		return facts, fmt.Errorf("%s: this release reads snapshots of version %d, not %d",
			t.root+factsFile, snapshotVersion, facts.Version)
	}
	return facts, nil
}

// Archive scans the host under root, and writes what that scan read to w as a
// tar archive. Scanning the unpacked archive gives the same result.
func Archive(w io.Writer, root string) (Host, error) {
	contents := map[string]string{}
	t := newTree(root)
	t.visit = func(path, content string) { contents[path] = cmp.Or(content, contents[path]) }
	host, err := t.scan()
	if err != nil {
		return Host{}, err
	}
	facts, err := json.MarshalIndent(factsOf(host), "", "  ")
	if err != nil {
		return Host{}, err
	}
	contents[factsFile] = string(facts) + "\n"

	archive := tar.NewWriter(w)
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		if err := t.archiveEntry(archive, path, contents[path]); err != nil {
			return Host{}, fmt.Errorf("archive %s: %w", path, err)
		}
	}
	return host, archive.Close()
}

func factsOf(host Host) netlinkFacts {
	facts := netlinkFacts{Version: snapshotVersion, Exclusive: host.Exclusive, AltNames: map[string][]string{}}
	for _, d := range host.Devices {
		for _, n := range d.Netdevs {
			if len(n.AltNames) > 0 {
				facts.AltNames[n.Name] = n.AltNames
			}
		}
	}
	return facts
}

// archiveEntry stores a device file as an empty file, so that anyone can unpack it.
func (t tree) archiveEntry(archive *tar.Writer, path, content string) error {
	header := tar.Header{Name: path[1:], Mode: 0o644, Size: int64(len(content)), ModTime: time.Now().Truncate(time.Second)}
	if content == "" {
		switch info, err := os.Lstat(t.root + path); {
		case err != nil:
			return nil //nolint:nilerr // What is not there stays out.
		case info.IsDir():
			header.Typeflag, header.Mode = tar.TypeDir, 0o755
		case info.Mode()&fs.ModeSymlink != 0:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = os.Readlink(t.root + path); err != nil {
				return err
			}
		}
	}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err := io.WriteString(archive, content)
	return err
}
