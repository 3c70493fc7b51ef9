package pool

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// choose returns the entries to serve. For each resource the first entry that
// fits the node applies. It records the other resources as absent.
func (s *Snapshot) choose(prev *Snapshot, in Input) []config.Pool {
	var chosen []config.Pool
	decided := map[string]bool{}
	absent := func(resource string, cause Cause, message string) {
		if !decided[resource] {
			decided[resource] = true
			s.Absent = append(s.Absent, Problem{cause, resource, message})
		}
	}
	for _, c := range in.Config.Pools {
		switch resource := c.Resource(); {
		case decided[resource]:
		case len(c.NodeSelector) > 0 && in.Labels == nil:
			absent(resource, NoLabels, "it has a nodeSelector, and waits for the node's labels")
			// If an edit has just added the nodeSelector, the earlier entry serves until then.
			if p := prev.Pool(resource); p != nil && !p.Retired() {
				chosen = append(chosen, p.Config)
			}
		case !hasLabels(in.Labels, c.NodeSelector):
		case len(in.apisOf(c)) == 0:
			absent(resource, NoDRA, `its apis has only "dra", which this binary lacks: run k8s-rdma-shared-dra, or add "devicePlugin"`)
		default:
			decided[resource] = true
			chosen = append(chosen, c)
		}
	}
	for _, resource := range in.Config.Skipped {
		absent(resource, FaultyEntry, "its entry in the config has a fault: see validate")
	}
	for _, c := range in.Config.Pools {
		absent(c.Resource(), OtherNodes, "its nodeSelector does not match this node's labels")
	}
	return chosen
}

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// apisOf returns the APIs that an entry allows and this binary has.
func (in Input) apisOf(c config.Pool) []config.API {
	return slices.DeleteFunc([]config.API{config.DevicePlugin, config.DRA}, func(api config.API) bool {
		_, has := in.APIs[api]
		return !has || !c.Allows(api)
	})
}

// UnusedDRA keeps a DRA binary from taking over with nothing to publish, and so from deleting the slices.
func UnusedDRA(c *config.Config) Problem {
	if len(c.Pools) == 0 || len(c.Skipped) > 0 || c.Uses(config.DRA) {
		return Problem{}
	}
	return Problem{Cause: ConfigFault, Message: `no pool of the config is for DRA: add "apis": ["dra"] to one, or run k8s-rdma-shared-dp`}
}
