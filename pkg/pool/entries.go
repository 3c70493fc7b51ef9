package pool

import (
	"fmt"
	"maps"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// chooseEntries returns the entries of the config that this node serves. For each resource, the first
// entry that fits the node applies. For each other resource, absent tells why it has no pool.
func chooseEntries(prev *Snapshot, in Input) (chosen []config.Pool, absent []Problem) {
	decided := map[string]bool{}
	markAbsent := func(problem Problem) {
		if !decided[problem.Subject] {
			decided[problem.Subject] = true
			absent = append(absent, problem)
		}
	}
	for _, entry := range in.Config.Pools {
		resource := entry.Resource()
		switch {
		case decided[resource]:
			// An earlier entry applies.
		case len(entry.NodeSelector) > 0 && in.Labels == nil:
			markAbsent(Problem{Cause: NoLabels, Subject: resource, Fact: "it has a nodeSelector, and waits for the node's labels"})
			// If an edit has just added the nodeSelector, the earlier entry serves until the labels come.
			if p := prev.Pool(resource); p != nil && !p.Retired() {
				chosen = append(chosen, p.Config)
			}
		case !hasLabels(in.Labels, entry.NodeSelector):
			// A later entry may fit.
		case len(in.apisOf(entry)) == 0:
			markAbsent(Problem{
				Cause: NoDRA, Subject: resource,
				Fact: `its key apis has only "dra", and this program has no DRA`,
				Fix:  `run k8s-rdma-shared-dra, or add "devicePlugin"`,
			})
		default:
			decided[resource] = true
			chosen = append(chosen, entry)
		}
	}
	for _, resource := range in.Config.Skipped {
		markAbsent(Problem{Cause: FaultyEntry, Subject: resource, Fact: "its entry in the config has a fault", Fix: "see validate"})
	}
	for _, entry := range in.Config.Pools {
		if resource := entry.Resource(); !decided[resource] {
			markAbsent(Problem{Cause: OtherNodes, Subject: resource, Fact: describeMissingLabels(in, resource)})
		}
	}
	return chosen, absent
}

// describeMissingLabels names, for each entry of a resource, the labels that the node lacks.
func describeMissingLabels(in Input, resource string) string {
	const shown = 4
	var alternatives []string
	for _, entry := range in.Config.Pools {
		if entry.Resource() != resource {
			continue
		}
		var missing []string
		for _, key := range slices.Sorted(maps.Keys(entry.NodeSelector)) {
			wanted := entry.NodeSelector[key]
			if value, hasKey := in.Labels[key]; !hasKey {
				missing = append(missing, key+"="+wanted)
			} else if value != wanted {
				missing = append(missing, fmt.Sprintf("%s=%s (it has %q)", key, wanted, value))
			}
		}
		alternatives = append(alternatives, wording.Join(missing, " and ", shown))
	}
	return "its nodeSelector does not match, since this node lacks the label " + wording.Join(alternatives, ", or ", shown)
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
func (in Input) apisOf(entry config.Pool) []config.API {
	return slices.DeleteFunc([]config.API{config.DevicePlugin, config.DRA}, func(api config.API) bool {
		_, has := in.APIs[api]
		return !has || !entry.Allows(api)
	})
}

// UnusedDRA returns a problem if a config has pools, and none of them is for DRA.
// The DRA binary must not take over with such a config, since it would delete the node's ResourceSlices.
func UnusedDRA(c *config.Config) Problem {
	mayUseDRA := c.Uses(config.DRA) || len(c.Skipped) > 0
	if len(c.Pools) == 0 || mayUseDRA {
		return Problem{}
	}
	return Problem{
		Cause: ConfigFault,
		Fact:  "no pool of the config is for DRA",
		Fix:   `add "apis": ["dra"] to one, or run k8s-rdma-shared-dp`,
	}
}
