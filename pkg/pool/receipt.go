package pool

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A receipt records which adapters a grant means. kubelet stores it with the grant, and replays both at each
// start of the container. By then a driver reload may have given the same files and names to other adapters.
//
// An earlier release reads it after a rollback. So it only gains fields, and never "requested", for which 3488db8 refuses a start.
type receipt struct {
	Boot string `json:"boot,omitempty"`
	// Adapters holds their names by their keys.
	Adapters map[string]string `json:"adapters"`
}

func (p *Pool) receipt(members []Member) string {
	r := receipt{Boot: p.bootID, Adapters: map[string]string{}}
	for _, m := range members {
		r.Adapters[m.Device.Key] = m.Device.Name
	}
	text, _ := json.Marshal(r) //nolint:errchkjson // It has only strings.
	return string(text)
}

// names returns those that the adapters had at admission.
func (r receipt) names() []string { return slices.Collect(maps.Values(r.Adapters)) }

// has reports whether a device of today's host is one of the receipt's adapters.
func (r receipt) has(d rdma.Device) bool {
	if _, known := r.Adapters[d.Key]; known {
		return true
	}
	// The key of a software device follows the name of its interface, so it is known by its own name too.
	return d.Kind == rdma.Software && slices.Contains(r.names(), d.Name)
}

// isComplete reports whether each of the receipt's adapters is on the host.
func (r receipt) isComplete(host rdma.Host) bool {
	found := 0
	for _, d := range host.Devices {
		if r.has(d) {
			found++
		}
	}
	return found >= len(r.Adapters)
}
