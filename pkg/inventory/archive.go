package inventory

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// factsFile, at the top of an archive, stands in for netlink.
const factsFile = "/rdma-snapshot.json"

const archiveVersion = 1

// netlinkFacts are the facts that sysfs does not have.
type netlinkFacts struct {
	Version   int  `json:"version"`
	Exclusive bool `json:"exclusive"`
	// AltNames is keyed by netdev.
	AltNames map[string][]string `json:"altNames,omitempty"`
	// Subnets is keyed by netdev too. It has no host's address.
	Subnets        map[string][]netip.Prefix `json:"subnets,omitempty"`
	MacvlanParents []string                  `json:"macvlanParents,omitempty"`
	DefaultRoutes  []rdma.DefaultRoute       `json:"defaultRoutes,omitempty"`
	// PortNetdevs is keyed by device and port.
	PortNetdevs map[string]map[int]string `json:"portNetdevs,omitempty"`
	// Parents is keyed by SMI sub-device.
	Parents map[string]string `json:"parents,omitempty"`
	// Unanswered names the devices that did not answer.
	Unanswered []string `json:"unanswered,omitempty"`
}

// recordedFacts returns nil on a live host.
func (t tree) recordedFacts() (*netlinkFacts, error) {
	data, err := hostfs.ReadFile(t.root+factsFile, fileMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var facts netlinkFacts
	if err := json.Unmarshal(data, &facts); err != nil {
		return nil, fmt.Errorf("%s: %w", t.root+factsFile, err)
	}
	if facts.Version != archiveVersion {
		return nil, fmt.Errorf("%s: this release reads snapshots of version %d, not %d",
			t.root+factsFile, archiveVersion, facts.Version)
	}
	return &facts, nil
}

// Archive scans the host under root, and writes what that scan read to w as a
// tar archive. Scanning the unpacked archive gives the same result.
func Archive(w io.Writer, root string) (rdma.Host, error) {
	var mu sync.Mutex
	read := map[string]string{}
	t := newTree(root)
	t.visit = func(path, content string) {
		mu.Lock()
		defer mu.Unlock()
		read[path] = cmp.Or(content, read[path])
	}
	host, err := newScanner(t, nil).once()
	if err != nil {
		return rdma.Host{}, err
	}
	facts, err := json.MarshalIndent(factsOf(host), "", "  ")
	if err != nil {
		return rdma.Host{}, err
	}
	mu.Lock()
	contents := maps.Clone(read) // a late read may still add to it
	mu.Unlock()
	contents[factsFile] = string(facts) + "\n"

	archive := tar.NewWriter(w)
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		if err := t.archiveEntry(archive, path, contents[path]); err != nil {
			return rdma.Host{}, fmt.Errorf("archive %s: %w", path, err)
		}
	}
	return host, archive.Close()
}

func factsOf(host rdma.Host) netlinkFacts {
	facts := netlinkFacts{
		Version: archiveVersion, Exclusive: host.Exclusive, DefaultRoutes: host.DefaultRoutes,
		AltNames: map[string][]string{}, Subnets: map[string][]netip.Prefix{}, PortNetdevs: map[string]map[int]string{}, Parents: map[string]string{},
	}
	for _, d := range host.Devices {
		for _, n := range d.Netdevs {
			if len(n.AltNames) > 0 {
				facts.AltNames[n.Name] = n.AltNames
			}
			for _, address := range n.Addresses {
				if address.Bits() < 32 && !slices.Contains(facts.Subnets[n.Name], address.Masked()) {
					facts.Subnets[n.Name] = append(facts.Subnets[n.Name], address.Masked())
				}
			}
			if n.HasMacvlans {
				facts.MacvlanParents = append(facts.MacvlanParents, n.Name)
			}
		}
		netdevs := map[int]string{}
		for _, p := range d.Ports {
			if p.Netdev != "" {
				netdevs[p.Number] = p.Netdev
			}
		}
		if len(netdevs) > 0 {
			facts.PortNetdevs[d.Name] = netdevs
		}
		for _, name := range d.SubDevices {
			facts.Parents[name] = d.Name
		}
		if d.Unanswered {
			facts.Unanswered = append(facts.Unanswered, d.Name)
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
			if header.Linkname, err = filepath.Rel(filepath.Dir(path), t.unrecorded().target(path)); err != nil {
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
