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
	"strings"
	"sync"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// factsFile is at the top of a snapshot, and holds its [netlinkFacts].
const factsFile = "/rdma-snapshot.json"

const archiveVersion = 1

// netlinkFacts are the facts that a scan of a live host gets from netlink, since sysfs
// does not have them. A scan of a snapshot reads them from [factsFile] instead.
type netlinkFacts struct {
	Version   int  `json:"version"`
	Exclusive bool `json:"exclusive"`
	// Model is not from netlink: see [tree.model].
	Model string `json:"model,omitempty"`
	// AltNames is keyed by netdev.
	AltNames map[string][]string `json:"altNames,omitempty"`
	// Subnets, LeasedSubnets and IPoIBSubnets are keyed by netdev. So are Routes, which are then keyed by such a subnet.
	// They are blurred, so that a snapshot reveals no IP address: see blur.go.
	Subnets       map[string][]netip.Prefix                `json:"subnets,omitempty"`
	LeasedSubnets map[string][]netip.Prefix                `json:"leasedSubnets,omitempty"`
	IPoIBSubnets  map[string][]netip.Prefix                `json:"ipoibSubnets,omitempty"`
	Routes        map[string]map[netip.Prefix][]rdma.Route `json:"routes,omitempty"`
	// MacvlanParents names the netdevs that may have macvlans.
	MacvlanParents []string            `json:"macvlanParents,omitempty"`
	DefaultRoutes  []rdma.DefaultRoute `json:"defaultRoutes,omitempty"`
	// PortNetdevs is keyed by device and port.
	PortNetdevs map[string]map[int]string `json:"portNetdevs,omitempty"`
	// Parents is keyed by SMI sub-device.
	Parents map[string]string `json:"parents,omitempty"`
	// Unanswered names the devices that did not answer.
	Unanswered []string `json:"unanswered,omitempty"`
	// PendingNetdevs names the netdevs for which netlink did not answer. RoutesUnknown tells the same of the routes.
	PendingNetdevs []string `json:"pendingNetdevs,omitempty"`
	RoutesUnknown  bool     `json:"routesUnknown,omitempty"`
}

// recordedFacts reads the netlink facts of a snapshot. It returns nil on a live host.
func (t tree) recordedFacts() (*netlinkFacts, error) {
	file := t.root + factsFile
	data, err := hostfs.ReadFile(file, fileMiB)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var facts netlinkFacts
	if err := json.Unmarshal(data, &facts); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if facts.Version != archiveVersion {
		return nil, fmt.Errorf("%s: this release reads snapshots of version %d, not %d",
			file, archiveVersion, facts.Version)
	}
	return &facts, nil
}

// Archive scans the host under root, and writes what that scan read to w as a
// tar archive. Scanning the unpacked archive gives the same result.
func Archive(w io.Writer, root string) (rdma.Host, error) {
	t := newTree(root)
	host, contents, err := t.recordedScan()
	if err != nil {
		return rdma.Host{}, err
	}
	facts, err := json.MarshalIndent(factsOf(host), "", "  ")
	if err != nil {
		return rdma.Host{}, err
	}
	contents[factsFile] = string(facts) + "\n"

	archive := tar.NewWriter(w)
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		if err := t.archiveEntry(archive, path, contents[path]); err != nil {
			return rdma.Host{}, fmt.Errorf("archive %s: %w", path, err)
		}
	}
	return host, archive.Close()
}

// recordedScan scans the host. It also returns each path that the scan looked at,
// with the content if the scan read that.
func (t tree) recordedScan() (rdma.Host, map[string]string, error) {
	var mu sync.Mutex
	contents := map[string]string{}
	t.visit = func(path, content string) {
		mu.Lock()
		defer mu.Unlock()
		contents[path] = cmp.Or(content, contents[path])
	}
	host, err := newScanner(t, nil).once()

	// Return a copy, since the read of a slow device may still add to the map.
	mu.Lock()
	defer mu.Unlock()
	return host, maps.Clone(contents), err
}

// factsOf collects the facts of a scan that came from netlink.
func factsOf(host rdma.Host) netlinkFacts {
	facts := netlinkFacts{
		Version:       archiveVersion,
		Exclusive:     host.Exclusive,
		Model:         host.Model,
		DefaultRoutes: host.DefaultRoutes,
		RoutesUnknown: host.RoutesUnknown && len(host.Devices) > 0, // without a device, they are not read
		LeasedSubnets: map[string][]netip.Prefix{},
		IPoIBSubnets:  map[string][]netip.Prefix{},
		AltNames:      map[string][]string{},
		Subnets:       map[string][]netip.Prefix{},
		Routes:        map[string]map[netip.Prefix][]rdma.Route{},
		PortNetdevs:   map[string]map[int]string{},
		Parents:       map[string]string{},
	}
	for _, d := range host.Devices {
		for _, n := range d.Netdevs {
			facts.addLink(n)
		}
		if netdevs := netdevsByPort(d); len(netdevs) > 0 {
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

func (f *netlinkFacts) addLink(n rdma.Netdev) {
	if n.Pending {
		f.PendingNetdevs = append(f.PendingNetdevs, n.Name)
	}
	if len(n.AltNames) > 0 {
		f.AltNames[n.Name] = n.AltNames
	}
	if subnets := blurAddresses(n.Addresses); len(subnets) > 0 {
		f.Subnets[n.Name] = subnets
	}
	if subnets := blurAddresses(n.Leases); len(subnets) > 0 {
		f.LeasedSubnets[n.Name] = subnets
	}
	if subnets := blurAddresses(n.IPoIBAddresses); len(subnets) > 0 {
		f.IPoIBSubnets[n.Name] = subnets
	}
	if len(n.Routes) > 0 {
		f.Routes[n.Name] = blurRoutes(n)
	}
	if n.MayHaveMacvlans {
		f.MacvlanParents = append(f.MacvlanParents, n.Name)
	}
}

func netdevsByPort(d rdma.Device) map[int]string {
	netdevs := map[int]string{}
	for _, p := range d.Ports {
		if p.Netdev != "" {
			netdevs[p.Number] = p.Netdev
		}
	}
	return netdevs
}

// archiveEntry writes one path to the archive. content is empty if the scan did not read the path.
// Such a path becomes a folder, a link or an empty file. A device file thus becomes an
// empty file, so that anyone can unpack the archive.
func (t tree) archiveEntry(archive *tar.Writer, path, content string) error {
	header := tar.Header{
		Name:    strings.TrimPrefix(path, "/"),
		Mode:    0o644,
		Size:    int64(len(content)),
		ModTime: time.Now().Truncate(time.Second),
	}
	if content == "" {
		info, err := os.Lstat(t.root + path)
		if err != nil {
			return nil //nolint:nilerr // The path has disappeared since the scan, so it stays out.
		}
		switch info.Mode().Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
			header.Mode = 0o755
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = filepath.Rel(filepath.Dir(path), t.unrecorded().target(path))
			if err != nil {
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
