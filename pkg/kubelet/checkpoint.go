package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// checkpointMiB has room for the IDs of the most slots that a node can have.
const checkpointMiB = 128

// A Holding is what kubelet has given to one container from one resource.
type Holding struct {
	PodUID, Container, Resource string
	// IDs is keyed by NUMA node, or by -1.
	IDs map[int][]string
	// answer is still encoded, since a start waits for the read and needs only one.
	answer json.RawMessage
}

// Answer returns what the plugin answered at admission. It is empty if that cannot be decoded.
func (h Holding) Answer() *v1beta1.ContainerAllocateResponse {
	answer := &v1beta1.ContainerAllocateResponse{}
	var data []byte
	if json.Unmarshal(h.answer, &data) == nil {
		_ = proto.Unmarshal(data, answer)
	}
	return answer
}

// Is reports whether the container holds exactly these slots of a resource.
func (h Holding) Is(resource string, ids []string) bool {
	if h.Resource != resource {
		return false
	}
	held := slices.Concat(slices.Collect(maps.Values(h.IDs))...)
	return len(held) == len(ids) && slices.Equal(slices.Sorted(slices.Values(held)), slices.Sorted(slices.Values(ids)))
}

// Holdings reads kubelet's device checkpoint, which is there even while kubelet
// is not. It can still list a pod that has been deleted. Without a checkpoint the list is nil.
func (p Paths) Holdings() ([]Holding, error) {
	var holdings []Holding
	for _, dir := range p.PluginDirs {
		var checkpoint struct {
			Data struct {
				PodDeviceEntries []struct {
					PodUID, ContainerName, ResourceName string
					DeviceIDs                           map[int][]string
					AllocResp                           json.RawMessage
				}
			}
		}
		data, err := hostfs.ReadFile(filepath.Join(dir, "kubelet_internal_checkpoint"), checkpointMiB)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &checkpoint)
		}
		if err != nil {
			return nil, fmt.Errorf("read kubelet's checkpoint in %s: %w", dir, err)
		}
		holdings = append([]Holding{}, holdings...)
		for _, entry := range checkpoint.Data.PodDeviceEntries {
			holdings = append(holdings, Holding{entry.PodUID, entry.ContainerName, entry.ResourceName, entry.DeviceIDs, entry.AllocResp})
		}
	}
	return holdings, nil
}

// Held returns, by resource, the slots that pods hold.
func Held(holdings []Holding) map[string][]slot.Range {
	held := map[string][]slot.Range{}
	for _, h := range holdings {
		for _, numaNode := range slices.Sorted(maps.Keys(h.IDs)) {
			for _, id := range h.IDs[numaNode] {
				if prefix, n, ok := slot.Split(id); ok {
					held[h.Resource] = append(held[h.Resource], slot.Range{Prefix: prefix, First: n, End: n + 1, NUMANode: numaNode})
				}
			}
		}
	}
	for _, list := range held { // kubelet writes in random order
		slices.SortFunc(list, func(a, b slot.Range) int { return strings.Compare(a.ID(a.First), b.ID(b.First)) })
	}
	return held
}
