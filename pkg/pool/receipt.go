package pool

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// A receipt records which adapters a grant means. kubelet stores it with the grant, and replays both at each
// start of the container. By then a driver reload may have given the same files and names to other adapters.
type receipt struct {
	Boot string `json:"boot,omitempty"`
	// Adapters holds their names by their keys.
	Adapters map[string]string `json:"adapters"`
	// Requested is set if the container asked for more adapters, and the pool has had that many.
	Requested int `json:"requested,omitempty"`
}

func (p *Pool) receipt(members []Member, requested int) string {
	r := receipt{Boot: p.bootID, Adapters: map[string]string{}}
	if len(members) < requested && requested <= len(p.memory.Devices) {
		r.Requested = requested
	}
	for _, m := range members {
		r.Adapters[m.Device.Key] = m.Device.Name
	}
	text, _ := json.Marshal(r) //nolint:errchkjson // It has only strings and numbers.
	return string(text)
}

// CheckStart tells why a container must not start with the receipt and the device files of an earlier grant.
// With CDI there are no files, since the runtime looks them up. What cannot be judged may start.
func (p *Pool) CheckStart(text string, files []string) error {
	var r receipt
	if json.Unmarshal([]byte(text), &r) != nil || p.problem.Cause == NotScanned {
		return nil //nolint:nilerr // An earlier plugin gave no receipt.
	}
	if r.Requested > 0 {
		return fmt.Errorf("%s: the container asked for %d adapters, and got only %d, since the others were down, fully used, or ruled out by numaHints: "+
			"delete the pod, and set health.minActiveDevices to keep pods away from a node that lacks adapters",
			p.Config.Resource(), r.Requested, len(r.Adapters))
	}
	if change := p.changeSince(r, files); change != "" {
		return fmt.Errorf("%s: %s since the pod was admitted: delete the pod, so that it gets a new grant", p.Config.Resource(), change)
	}
	return nil
}

// changeSince takes a grant as a whole, so its own adapters may swap their names and files.
func (p *Pool) changeSince(r receipt, files []string) string {
	present, byName, byFile := map[string]bool{}, map[string]*rdma.Device{}, map[string]*rdma.Device{}
	for i := range p.host.Devices {
		d := &p.host.Devices[i]
		present[d.Key], byName[d.Name] = true, d
		for _, f := range d.Files {
			byFile[f.Path] = d
		}
	}
	own := map[string]bool{}
	keys := slices.Sorted(maps.Keys(r.Adapters))
	// A cloud VM can get new PCI addresses, so after a reboot the pool's adapters stand in.
	moved := slices.ContainsFunc(keys, func(key string) bool { return !present[key] })
	standIns := r.Boot != p.bootID && (moved || !p.Config.PerDevice) && len(p.Members) >= len(keys)
	if standIns {
		for _, m := range p.Members {
			own[m.Device.Key] = true
		}
	}
	for _, key := range keys {
		switch namesake := byName[r.Adapters[key]]; {
		case present[key]:
			own[key] = true
		case standIns:
		case namesake != nil && namesake.Kind == rdma.Software: // whose key follows its interface's name
			own[namesake.Key] = true
		default:
			return fmt.Sprintf("its adapter %s (%s) has gone from the host", r.Adapters[key], key)
		}
	}
	for _, key := range keys {
		if d := byName[r.Adapters[key]]; d != nil && !own[d.Key] {
			return fmt.Sprintf("the name %s has gone from its adapter (%s) to another (%s)", r.Adapters[key], key, d.Key)
		}
	}
	for _, file := range files {
		switch d := byFile[file]; {
		case rdma.KindOf(file) == rdma.RDMACM: // all adapters share it
		case d == nil:
			return file + " has gone from its adapter"
		case !own[d.Key]:
			return fmt.Sprintf("%s has gone to another adapter (%s, %s)", file, d.Name, d.Key)
		}
	}
	return ""
}
