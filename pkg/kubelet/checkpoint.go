package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"
	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/hostfs"
)

const (
	// checkpointMiB limits the size of a checkpoint. It has room for the IDs of the most slots that a node can have.
	checkpointMiB = 128
	// fileClockStep is more than one step of the coarse clock from which the kernel takes a file's time.
	// Two writes within one step can give a file the same time.
	fileClockStep = 20 * time.Millisecond
)

// An Allocation is what kubelet has given to one container from one resource.
type Allocation struct {
	PodUID, Container, Resource string
	// IDs holds the container's slots by their NUMA node, which is -1 for a slot without a hint.
	IDs map[int][]string
	// Answer is what the resource's plugin answered at admission. It is empty if those bytes are no such message.
	Answer *v1beta1.ContainerAllocateResponse
}

// A Checkpoint is the content of kubelet's file of device allocations. It can be read while kubelet is not running.
//
// kubelet takes an ended pod out of the file only at the next allocation, or at a call of its pod-resources API.
type Checkpoint struct {
	Allocations []Allocation
	// Found is false if no folder has a checkpoint or kubelet's socket. kubelet's folder may then be somewhere else.
	Found bool
	// HasFile tells that a folder has a checkpoint. kubelet writes none until a device plugin has registered.
	HasFile bool

	// files has, for each of the PluginDirs, the state of its checkpoint before the read. It has nil for an absent file.
	files  []fs.FileInfo
	readAt time.Time
}

func checkpointPath(pluginDir string) string {
	return filepath.Join(pluginDir, "kubelet_internal_checkpoint")
}

// ReadCheckpoint reads the checkpoint in each of the PluginDirs.
func (p Paths) ReadCheckpoint() (Checkpoint, error) {
	c := Checkpoint{files: p.statCheckpoints(), readAt: time.Now()}
	for _, dir := range p.PluginDirs {
		allocations, err := readAllocations(checkpointPath(dir))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			c.Found = c.Found || exists(Socket(dir))
		case err != nil:
			return Checkpoint{}, fmt.Errorf("read kubelet's checkpoint in %s: %w", dir, err)
		default:
			c.Found, c.HasFile = true, true
			c.Allocations = append(c.Allocations, allocations...)
		}
	}
	return c, nil
}

func readAllocations(path string) ([]Allocation, error) {
	data, err := hostfs.ReadFile(path, checkpointMiB)
	if err != nil {
		return nil, err
	}
	var file struct {
		Data struct {
			PodDeviceEntries []struct {
				PodUID, ContainerName, ResourceName string
				DeviceIDs                           map[int][]string
				AllocResp                           []byte
			}
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	var allocations []Allocation
	for _, entry := range file.Data.PodDeviceEntries {
		answer := &v1beta1.ContainerAllocateResponse{}
		_ = proto.Unmarshal(entry.AllocResp, answer) // the container holds its slots all the same
		allocations = append(allocations, Allocation{
			PodUID:    entry.PodUID,
			Container: entry.ContainerName,
			Resource:  entry.ResourceName,
			IDs:       entry.DeviceIDs,
			Answer:    answer,
		})
	}
	return allocations, nil
}

func (p Paths) statCheckpoints() []fs.FileInfo {
	files := make([]fs.FileInfo, len(p.PluginDirs))
	for i, dir := range p.PluginDirs {
		files[i], _ = os.Stat(checkpointPath(dir)) // the read reports any error
	}
	return files
}

// IsCurrent reports whether reading the checkpoint again is sure to give the same. It only calls stat.
func (p Paths) IsCurrent(c Checkpoint) bool {
	if !c.Found {
		return false
	}
	for i, now := range p.statCheckpoints() {
		before := c.files[i]
		isStillAbsent := before == nil && now == nil
		if isStillAbsent {
			continue
		}
		if !hostfs.IsUnchanged(before, now) {
			return false
		}
		wasReadJustAfterWrite := c.readAt.Sub(before.ModTime()) < fileClockStep
		if wasReadJustAfterWrite {
			return false // a second write may have left the file's time as it was
		}
	}
	return true
}
