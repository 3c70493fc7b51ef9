package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// memberChanges describes how a pool's members differ from those that it had. prev may be nil.
func memberChanges(prev, p *pool.Pool, host rdma.Host) []string {
	if prev == nil {
		return nil
	}
	before, now := membersByKey(prev), membersByKey(p)
	var changes []string
	for _, m := range p.Members {
		old, wasMember := before[m.Device.Key]
		switch {
		case !wasMember:
			changes = append(changes, m.Device.Name+" joined")
		case old.Device.Name != m.Device.Name:
			changes = append(changes, old.Device.Name+" is now "+m.Device.Name)
		case !slices.Equal(old.Files, m.Files):
			changes = append(changes, m.Device.Name+" now has "+strings.Join(m.Files, " "))
		case old.Usable && !m.Usable:
			changes = append(changes, m.Device.Name+" counts as down")
		}
	}
	reasons := reasonsByKey(p, host)
	for _, m := range prev.Members {
		if _, isMember := now[m.Device.Key]; !isMember {
			changes = append(changes, m.Device.Name+" left: "+cmp.Or(reasons[m.Device.Key], "its RDMA device is gone"))
		}
	}
	return changes
}

func membersByKey(p *pool.Pool) map[string]*pool.Member {
	members := make(map[string]*pool.Member, len(p.Members))
	for i, m := range p.Members {
		members[m.Device.Key] = &p.Members[i]
	}
	return members
}

// reasonsByKey tells why each device of the host is in the pool, or out of it.
// The reason for a missing device file is shortened, since the log has a separate line with the details.
func reasonsByKey(p *pool.Pool, host rdma.Host) map[string]string {
	reasons := make(map[string]string, len(p.Verdicts))
	for i, v := range p.Verdicts {
		key := host.Devices[i].Key
		reasons[key] = v.Reason
		if len(v.Missing) > 0 {
			reasons[key] = "it lacks " + string(v.Missing[0])
		}
	}
	return reasons
}
