package daemon

import (
	"errors"
	"maps"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// syncSpecs writes the specs of the pools and of their hooks, or only tests that it could.
func (d *daemon) syncSpecs(snapshot *pool.Snapshot, mayWrite bool) (unwritten map[string]string, err error) {
	var ofPools map[string]string
	if d.specs != nil && mayWrite {
		ofPools, err = d.specs.Sync(snapshot)
	} else if d.specs != nil {
		ofPools = d.specs.Try(snapshot)
	}
	unwritten, failure := d.hooks.Sync(snapshot, mayWrite)
	maps.Copy(unwritten, ofPools)
	return unwritten, errors.Join(err, failure)
}

// heldNames are needed after a reboot, which has cleared the specs. kubelet prepares claims again by itself.
func heldNames(paths kubelet.Paths) (names []string) {
	holdings, _ := paths.Holdings() // the loop tells if the checkpoint cannot be read
	for _, h := range holdings {
		for _, device := range h.Answer().GetCdiDevices() {
			names = append(names, device.GetName())
		}
	}
	return names
}
