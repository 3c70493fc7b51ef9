package pool

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
)

// choose returns the entries to serve, and records why the others are not served.
func (s *Snapshot) choose(prev *Snapshot, in Input) []config.Pool {
	var entries, served []config.Pool
	entries, s.Waiting, s.Elsewhere = forNode(in.Config.Pools, in.Labels)
	for _, resource := range s.Waiting {
		// A pool that a reload gave a nodeSelector serves on until the labels are in.
		if p := prev.Pool(resource); p != nil && !p.Retiring {
			entries = append(entries, p.Config)
		}
	}
	for _, resource := range in.Config.Skipped {
		if !slices.Contains(s.Waiting, resource) && !slices.ContainsFunc(entries, func(c config.Pool) bool { return c.Resource() == resource }) {
			s.Skipped = append(s.Skipped, resource)
			s.Elsewhere = slices.DeleteFunc(s.Elsewhere, func(r string) bool { return r == resource })
		}
	}
	if s.APIs = in.APIs; len(s.APIs) == 0 {
		s.APIs = []config.API{config.DevicePlugin}
	}
	for _, c := range entries {
		if slices.ContainsFunc(s.APIs, c.Allows) {
			served = append(served, c)
		} else {
			s.OtherAPI = append(s.OtherAPI, c.Resource())
		}
	}
	return served
}

// forNode picks, for each resource, the first entry that fits the node.
func forNode(entries []config.Pool, labels map[string]string) (chosen []config.Pool, waiting, elsewhere []string) {
	decided := map[string]bool{}
	for _, c := range entries {
		resource := c.Resource()
		switch {
		case decided[resource]:
		case len(c.NodeSelector) > 0 && labels == nil:
			decided[resource] = true
			waiting = append(waiting, resource)
		case hasLabels(labels, c.NodeSelector):
			decided[resource] = true
			chosen = append(chosen, c)
		}
	}
	for _, c := range entries {
		if resource := c.Resource(); !decided[resource] {
			decided[resource] = true
			elsewhere = append(elsewhere, resource)
		}
	}
	return chosen, waiting, elsewhere
}

func hasLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return true
}

// ThroughDRA reports whether a pool is for DRA, and this binary has that API.
func (s *Snapshot) ThroughDRA(p *Pool) bool {
	return slices.Contains(s.APIs, config.DRA) && p.Config.Allows(config.DRA)
}
