package grant

import (
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A Task is a [Hook] with the names that its adapter has on today's host. Its JSON form is the hook's argument.
type Task struct {
	Memlock   uint64     `json:"memlock,omitempty"`
	Interface *Interface `json:"rail,omitempty"`
}

// An Interface is one that a pod gets on a rail.
type Interface struct {
	rdma.Network
	Key  string `json:"key"`
	Port int    `json:"port"`
	// Device is the adapter's name, or empty if the adapter is gone.
	Device string `json:"device"`
	// Parent is the host's link on that rail, or empty if the adapter has none.
	Parent string `json:"parent"`
}

// Task returns what the hook has to do on a host.
func (h Hook) Task(host rdma.Host) Task {
	if !h.IsInterface() {
		return Task{Memlock: h.Memlock}
	}
	wanted := &Interface{Network: h.Network, Key: h.Key, Port: h.Port}
	for _, d := range host.Devices {
		if d.Key == h.Key {
			parent, _ := h.Network.ParentOf(d, h.Port) // without one, the hook fails and says why
			wanted.Device, wanted.Parent = d.Name, parent.Netdev.Name
		}
	}
	return Task{Interface: wanted}
}

// InterfaceName returns the name of a pod's interface on the parent link with this index.
func InterfaceName(parentIndex int) string { return "rdmapod" + strconv.Itoa(parentIndex) }
