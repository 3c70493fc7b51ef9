package daemon

import (
	"log/slog"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
)

// A role tells what an instance may do. During an upgrade two run on one node.
type role int

const (
	// active serves kubelet, and writes the slices, the specs, the saved state and the Node.
	active role = iota
	// standby neither registers nor writes. kubelet takes the last list that it gets, so an
	// instance that cannot serve all of its pools must not register beside one that may.
	standby
	// superseded still answers kubelet, and writes nothing.
	superseded
)

// roleOf is the one rule for taking over. everFit stays true once the instance has had no blocking problem.
// The role can change at any time, since a peer can vanish while kubelet restarts, and then come back.
func roleOf(everFit bool, p kubelet.Peers) role {
	switch {
	case p.Newer:
		return superseded
	case p.Other && !everFit:
		return standby
	}
	return active
}

// peers looks for the instances that serve one of these resources, or the DRA
// driver if we have that. Any other instance belongs to another installation.
func (d *daemon) peers(resources []string) kubelet.Peers {
	var services []kubelet.Service
	for _, resource := range resources {
		services = append(services, kubelet.ServiceOf(resource))
	}
	if d.DRA != nil {
		services = append(services, kubelet.DRA)
	}
	view, _ := d.kubelet.View()
	return view.Peers(services...)
}

// wanted returns the resources that this instance serves, or would serve but for a blocking problem.
func wanted(snapshot *pool.Snapshot) []string {
	var resources []string
	for _, p := range snapshot.Pools {
		resources = append(resources, p.Config.Resource())
	}
	for _, absent := range snapshot.Absent {
		if absent.Cause.Meaning().Blocks {
			resources = append(resources, absent.Subject)
		}
	}
	return resources
}

// entry describes the role for the log.
func (r role) entry(blocking []pool.Problem) journal.Entry {
	e := journal.Entry{Subject: "the role", Usual: r == active, Message: "taking over"}
	switch r {
	case standby:
		e.Message = "standing by, since another instance serves and this one is not ready to replace it"
		e.Attrs = []slog.Attr{slog.String("cause", blocking[0].Message())}
	case superseded:
		e.Message = "a newer instance has taken over, so this one writes nothing"
	}
	return e
}
