package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/daemon"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A site is a node as explain sees it: this host, or a snapshot.
type site struct {
	// root is a folder, and labels is nil while they are unknown.
	name, root string
	labels     map[string]string
	// close removes what was unpacked.
	close func()

	state    daemon.State
	host     rdma.Host
	holdings []kubelet.Holding
}

// snapshotName matches the files that hold a snapshot.
var snapshotName = regexp.MustCompile(`\.(tar\.gz|tgz)$`)

// snapshotsIn takes each folder for a snapshot too.
func snapshotsIn(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && (snapshotName.MatchString(name) || isFolder(filepath.Join(dir, name)) == nil) {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s has no snapshot: put a tar.gz of each kind of node there", dir)
	}
	return paths, err
}

// openSite takes a folder or an archive, and the labels in the file NAME.labels beside it.
func openSite(path string) (*site, error) {
	stem := snapshotName.ReplaceAllString(filepath.Clean(path), "")
	s := &site{name: filepath.Base(stem), root: path, close: func() {}}
	var err error
	if isFolder(path) != nil {
		err = s.unpack(path)
	}
	if err == nil {
		err = inventory.Verify(s.root)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := hostfs.ReadFile(stem+".labels", 1)
	if err == nil {
		s.labels, err = parseLabels(string(config.Text(data)))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.close()
		return nil, fmt.Errorf("%s.labels: %w", stem, err)
	}
	return s, nil
}

func (s *site) unpack(path string) error {
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	if s.root, err = os.MkdirTemp("", "rdma-snapshot-"); err != nil {
		return err
	}
	s.close = func() { _ = os.RemoveAll(s.root) }
	return inventory.Unpack(archive, s.root)
}

// parseLabels takes the two forms in which kubectl prints them: JSON, and KEY=VALUE between commas or on lines.
func parseLabels(text string) (all map[string]string, err error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		err = json.Unmarshal([]byte(text), &all)
	} else {
		pairs := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
		all, err = labels.ConvertSelectorToLabelsMap(strings.Join(slices.DeleteFunc(pairs, func(p string) bool { return strings.TrimSpace(p) == "" }), ","))
	}
	if err != nil {
		return nil, fmt.Errorf("write KEY=VALUE,KEY=VALUE: %s", wording.Safe(err.Error()))
	}
	return all, nil
}

// judge knows what the running plugin lacks, if there is saved state.
func (s *site) judge() daemon.Judge { return daemon.Judge{HostRoot: s.root, Lacks: s.state.Lacks} }

// current returns the running plugin's snapshot. Without saved state, it is the settled one.
func (s *site) current(c *config.Config) *pool.Snapshot {
	if s.state.Config == nil {
		return s.settled(c)
	}
	in := s.state.Input(c, s.host, s.labels, s.holdings)
	in.BootTime = bootTime()
	return pool.Build(nil, in, time.Now())
}

// settled returns the snapshot after all grace periods.
func (s *site) settled(c *config.Config) *pool.Snapshot {
	return pool.Settle(s.state.Input(c, s.host, s.labels, s.holdings), time.Now())
}
