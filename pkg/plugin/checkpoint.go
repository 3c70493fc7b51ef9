package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// checkpoint is the part of kubelet's device checkpoint that tells what pods hold.
type checkpoint struct {
	Data struct {
		PodDeviceEntries []struct {
			ResourceName string
			// DeviceIDs is keyed by NUMA node, or by -1.
			DeviceIDs map[int][]string
		}
	}
}

// Held returns, by resource, the slots that pods hold. It reads kubelet's
// checkpoint, since the answer is needed before kubelet is up.
func (k *Kubelet) Held() (map[string][]slot.Range, error) {
	held := map[string][]slot.Range{}
	for _, dir := range k.pluginDirs {
		var c checkpoint
		data, err := os.ReadFile(filepath.Join(dir, "kubelet_internal_checkpoint"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &c)
		}
		if err != nil {
			return nil, fmt.Errorf("read kubelet's checkpoint in %s: %w", dir, err)
		}
		for _, entry := range c.Data.PodDeviceEntries {
			for _, node := range slices.Sorted(maps.Keys(entry.DeviceIDs)) {
				for _, id := range entry.DeviceIDs[node] {
					if prefix, n, ok := slot.Split(id); ok {
						held[entry.ResourceName] = append(held[entry.ResourceName], slot.Range{Prefix: prefix, First: n, End: n + 1, NUMANode: node})
					}
				}
			}
		}
	}
	for _, list := range held { // kubelet writes in random order
		slices.SortFunc(list, func(a, b slot.Range) int { return strings.Compare(a.ID(a.First), b.ID(b.First)) })
	}
	return held, nil
}
