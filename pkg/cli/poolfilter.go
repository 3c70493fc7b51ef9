package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/wording"
)

// A poolFilter is the value of explain's --pool. With an empty name it shows every pool.
type poolFilter struct{ name string }

func (f poolFilter) shows(resource string) bool { return f.name == "" || isNamed(resource, f.name) }
func (f poolFilter) hides(resource string) bool { return !f.shows(resource) }

// check returns an error if the filter names a pool that none of the configs has.
func (f poolFilter) check(configs ...*config.Config) error {
	var resources []string
	for _, c := range configs {
		resources = append(resources, c.Resources()...)
	}
	return f.checkAmong(resources)
}

// apply returns a report with only the pools that the filter shows, and their holders.
func (f poolFilter) apply(r report.Explanation) (report.Explanation, error) {
	var resources []string
	for _, p := range r.Pools {
		resources = append(resources, p.Resource)
	}
	r.Pools = slices.DeleteFunc(r.Pools, func(p report.Pool) bool { return f.hides(p.Resource) })
	r.Holders = slices.DeleteFunc(r.Holders, func(h report.Holder) bool { return f.hides(h.Resource) })
	return r, f.checkAmong(resources)
}

func (f poolFilter) checkAmong(resources []string) error {
	if f.name == "" || slices.ContainsFunc(resources, f.shows) {
		return nil
	}
	const mostShown = 16
	slices.Sort(resources)
	known := wording.Join(slices.Compact(resources), ", ", mostShown)
	return fmt.Errorf("there is no pool %s: the config has %s", wording.Quote(f.name), known)
}

// isNamed reports whether a name means this resource. The user may leave out the prefix, as in "ib" for "rdma/ib".
func isNamed(resource, name string) bool {
	return resource == name || strings.HasSuffix(resource, "/"+name)
}
