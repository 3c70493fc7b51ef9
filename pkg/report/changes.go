package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// memberChanges describes how a pool's members differ from those it had.
func memberChanges(prev, p *pool.Pool, host rdma.Host) []string {
	if prev == nil {
		return nil
	}
	left := make(map[string]pool.Member, len(prev.Members))
	for _, m := range prev.Members {
		left[m.Device.Key] = m
	}
	var changes []string
	for _, m := range p.Members {
		switch old, ok := left[m.Device.Key]; {
		case !ok:
			changes = append(changes, m.Device.Name+" joined")
		case old.Device.Name != m.Device.Name:
			changes = append(changes, old.Device.Name+" is now "+m.Device.Name)
		case !slices.Equal(old.Files, m.Files):
			changes = append(changes, m.Device.Name+" now has "+strings.Join(m.Files, " "))
		case old.Usable && !m.Usable:
			changes = append(changes, m.Device.Name+" counts as down")
		}
		delete(left, m.Device.Key)
	}
	reasons := make(map[string]string, len(p.Verdicts))
	for i, v := range p.Verdicts {
		key := host.Devices[i].Key
		reasons[key] = v.Reason
		if len(v.Missing) > 0 {
			reasons[key] = "it lacks " + string(v.Missing[0])
		}
	}
	for _, m := range prev.Members {
		if _, ok := left[m.Device.Key]; ok {
			changes = append(changes, m.Device.Name+" left: "+cmp.Or(reasons[m.Device.Key], "it is gone from the host"))
		}
	}
	return changes
}
