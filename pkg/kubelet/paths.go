package kubelet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// DefaultRoot is the default of kubelet's --root-dir.
const DefaultRoot = "/var/lib/kubelet"

// Paths are the places where kubelet and its plugins meet.
type Paths struct {
	// Registry is the folder in which kubelet looks for sockets.
	Registry string
	// PluginDirs are the folders that may hold kubelet.sock. Upstream kubelet keeps that socket
	// at a fixed path, whatever its --root-dir is. Some distributions move the socket with the root.
	PluginDirs []string
	// PodResources is the socket of the pod-resources API.
	PodResources string
}

// PathsOf returns the paths of a kubelet with this --root-dir, on the host under hostRoot.
func PathsOf(hostRoot, root string) Paths {
	pluginDirs := []string{
		filepath.Join(hostRoot, root, "device-plugins"),
		filepath.Join(hostRoot, DefaultRoot, "device-plugins"),
	}
	return Paths{
		Registry:     filepath.Join(hostRoot, root, "plugins_registry"),
		PluginDirs:   slices.Compact(pluginDirs),
		PodResources: filepath.Join(hostRoot, root, "pod-resources", "kubelet.sock"),
	}
}

// Socket returns the path of kubelet.sock in one of the PluginDirs.
func Socket(pluginDir string) string { return filepath.Join(pluginDir, "kubelet.sock") }

// Find returns the folder in which kubelet.sock answers.
func (p Paths) Find(ctx context.Context) (string, error) {
	for _, dir := range p.PluginDirs {
		if Knock(ctx, Socket(dir)) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("kubelet is not reachable: no kubelet.sock answers in %s: check that kubelet runs, and that this folder is mounted",
		strings.Join(p.PluginDirs, " or "))
}

// socketDirs returns the folders in which plugins put their sockets.
func (p Paths) socketDirs() []string { return append([]string{p.Registry}, p.PluginDirs...) }
