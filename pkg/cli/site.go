package cli

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hook"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A site is a node as explain sees it: this host, or a snapshot of a node.
type site struct {
	// name is the name of the folder, or of the archive without its extension.
	name string
	// root is the folder that holds the node's files.
	root string
	// labels is nil while the node's labels are unknown.
	labels map[string]string
	// close removes the folder if it was unpacked from an archive.
	close func()

	holders *holders.Finder
	// These are zero until they have been read. checkpointed has the holders that kubelet's checkpoint lists.
	state        daemon.State
	host         rdma.Host
	checkpointed holders.List
}

// openSite opens a folder or an archive. It also reads the labels in the
// file NAME.labels beside it, if there is one. The caller must close the site.
func openSite(path, kubeletRoot string) (*site, error) {
	root, closeRoot, err := openRoot(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := inventory.Verify(root); err != nil {
		closeRoot()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	stem := archiveExtension.ReplaceAllString(filepath.Clean(path), "")
	labels, err := readLabelsFile(stem + ".labels")
	if err != nil {
		closeRoot()
		return nil, err
	}
	finder := holders.NewFinder(root, kubelet.PathsOf(root, kubeletRoot), nil, slog.Default())
	return &site{name: filepath.Base(stem), root: root, labels: labels, close: closeRoot, holders: finder}, nil
}

// openRoot returns the folder with the node's files, and the function to call when that is no longer needed.
func openRoot(path string) (root string, closeRoot func(), err error) {
	if isFolder(path) {
		return path, func() {}, nil
	}
	unpacked, err := unpack(path)
	if err != nil {
		return "", nil, err
	}
	return unpacked.dir, unpacked.close, nil
}

// judge returns the judge of edits on this node. If there is saved state, the
// judge knows what the running plugin's flags and binary do not allow.
func (s *site) judge() daemon.Judge {
	scan := func() rdma.Host {
		host, _ := inventory.Scan(s.root, nil) // a host that cannot be read shows no pod
		return host
	}
	return daemon.Judge{Unsupported: s.state.Unsupported, Holders: s.holders, Host: scan}
}

// input returns what the running plugin would build its pools from, if it had this config.
func (s *site) input(c *config.Config) pool.Input {
	in := s.state.Input()
	in.Config, in.Host, in.Labels = c, s.host, s.labels
	in.Held = s.checkpointed.HeldSlots()
	in.HookResults = hook.ReadResults(s.root, in.HookDir)
	return in
}

// current returns the pools as the running plugin has them.
// Without saved state, it returns the pools after all grace periods.
func (s *site) current(c *config.Config) *pool.Snapshot {
	if s.state.Config == nil {
		return s.settled(c)
	}
	in := s.input(c)
	in.BootTime = bootTime()
	snapshot := pool.Build(nil, in, time.Now())
	if snapshot.NeedsPodAddresses() {
		in.PodAddresses = s.holders.PodAddresses(s.host)
		return pool.Build(nil, in, time.Now())
	}
	return snapshot
}

// settled returns the pools as they will be after all grace periods.
func (s *site) settled(c *config.Config) *pool.Snapshot {
	return pool.Settle(s.input(c), time.Now())
}
