package daemon

// The state is saved twice, in one format:
//
//	state.json  has the whole state. The loop writes it, and does not wait for the disk.
//	kept.json   has what outlives a reboot. A goroutine of its own writes it, and waits for the disk.
//
// Both are in a hidden folder below kubelet's device-plugins, which every deployment mounts and kubelet leaves alone.
// A node can have several installations of the plugin. They differ in the flag --state-dir, or in the
// resources of their configs. So the path has a hash of each:
//
//	device-plugins/.k8s-rdma-shared-dp/HASH_OF_STATE_DIR/HASH_OF_RESOURCES/
//
// If --state-dir is set, state.json is in that folder, and only kept.json is in the hidden one.

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
)

const (
	stateFile = "state.json"
	keptFile  = "kept.json"
)

// A Store knows where the state of one installation is, and loads it. See [saver] for the writing.
type Store struct {
	// hiddenDir is the folder HASH_OF_STATE_DIR. Installations without --state-dir share it, and each has its own subfolder.
	hiddenDir string
	// stateDir is --state-dir below the host's root, or empty without that flag.
	stateDir string
	// bootID is that of the running kernel, or empty if it is unknown.
	bootID string
}

// NewStore returns the store for these flags. stateDir may be empty.
func NewStore(hostRoot, kubeletRoot, stateDir string) Store {
	pluginDir := firstThatExists(kubelet.PathsOf(hostRoot, kubeletRoot).PluginDirs)
	bootID, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	s := Store{
		hiddenDir: filepath.Join(pluginDir, ".k8s-rdma-shared-dp", hash(filepath.Clean(stateDir))),
		bootID:    strings.TrimSpace(string(bootID)),
	}
	if stateDir != "" {
		s.stateDir = filepath.Join(hostRoot, stateDir)
	}
	return s
}

// firstThatExists returns the first folder that exists, or dirs[0] if none does.
func firstThatExists(dirs []string) string {
	for _, dir := range dirs {
		if _, err := os.Stat(dir); err == nil {
			return dir
		}
	}
	return dirs[0]
}

// hash returns a short name for some texts, whatever their order is.
func hash(texts ...string) string {
	sorted := slices.Sorted(slices.Values(texts))
	sum := sha256.Sum256([]byte(strings.Join(sorted, " ")))
	return hex.EncodeToString(sum[:8])
}

// folderFor returns the hidden folder of a config with these resources.
func (s Store) folderFor(resources []string) string {
	return filepath.Join(s.hiddenDir, hash(resources...))
}

// statePath returns the path of state.json for the installation with this hidden folder.
func (s Store) statePath(folder string) string {
	return filepath.Join(cmp.Or(s.stateDir, folder), stateFile)
}

// Load reads the saved state of the installation that has this config file.
// An error tells that some file could not be read. The state is then the best that the other files give.
func (s Store) Load(file File) (State, error) {
	state, _, err := s.load(file)
	return state, err
}

// load also returns the installation's hidden folder, or "" if it has none yet.
func (s Store) load(file File) (state State, folder string, err error) {
	state, folder, err = s.findHidden(file)
	if s.stateDir != "" {
		inStateDir, readErr := readState(filepath.Join(s.stateDir, stateFile))
		if inStateDir.isSaved() {
			state = inStateDir
		}
		err = cmp.Or(readErr, err)
	}

	// A state without a boot ID comes from kept.json, which already holds only what outlives a reboot.
	isOfEarlierBoot := state.BootID != "" && state.BootID != s.bootID
	if isOfEarlierBoot {
		state = state.afterReboot()
	}
	state.BootID = s.bootID
	return state, folder, err
}

// findHidden returns the newest hidden folder that belongs to this installation, with its state.
func (s Store) findHidden(file File) (State, string, error) {
	var firstErr error
	for _, folder := range newestFirst(s.hiddenDir) {
		state, err := readFolder(folder)
		firstErr = cmp.Or(firstErr, err)
		if state.isSaved() && s.owns(folder, state, file) {
			return state, folder, firstErr
		}
	}
	return State{}, "", firstErr
}

// readFolder returns the state in state.json. If that is absent or damaged,
// as after a loss of power, it returns the state in kept.json.
func readFolder(folder string) (State, error) {
	state, stateErr := readState(filepath.Join(folder, stateFile))
	if state.isSaved() {
		return state, nil
	}
	kept, keptErr := readState(filepath.Join(folder, keptFile))
	return kept, cmp.Or(stateErr, keptErr)
}

// owns reports whether a hidden folder with this state belongs to the installation that has this config file.
func (s Store) owns(folder string, state State, file File) bool {
	if s.stateDir != "" {
		return true // no two installations have the same --state-dir
	}
	version := config.ParseVersion(file.Name, file.Data)
	var resourcesInFile []string
	if version.Config != nil {
		resourcesInFile = version.Config.Resources()
	}
	for _, resource := range state.InForce().Served().Resources() {
		if slices.Contains(resourcesInFile, resource) {
			return true
		}
	}
	// A faulty config may name no resource, so its folder cannot be recognised.
	// A folder that no running instance has locked is then taken to be ours.
	isFaulty := len(version.Faults()) > 0
	return isFaulty && !hostfs.Locked(filepath.Join(folder, stateFile))
}

// newestFirst returns the paths of the folders in dir, with the one that has changed last at the start.
func newestFirst(dir string) []string {
	entries, _ := os.ReadDir(dir) // dir is absent before the first start
	var folders []string
	changedAt := map[string]time.Time{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !info.IsDir() {
			continue
		}
		folder := filepath.Join(dir, entry.Name())
		folders = append(folders, folder)
		changedAt[folder] = info.ModTime()
	}
	slices.SortFunc(folders, func(a, b string) int { return changedAt[b].Compare(changedAt[a]) })
	return folders
}
