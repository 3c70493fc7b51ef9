package hook

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
)

// A request is for one interface. It can come from several tasks: two pools can
// have the same adapter, and the adapters of a bond have the same parent.
type request struct {
	grant.Interface
	// names are the CDI names of those tasks.
	names []string
}

// requestsOf returns one request for each interface that the tasks ask for.
func requestsOf(tasks []grant.Task) []request {
	var requests []request
	for _, task := range tasks {
		if task.Interface == nil {
			continue
		}
		i := slices.IndexFunc(requests, func(r request) bool { return r.isFor(*task.Interface) })
		if i < 0 {
			i = len(requests)
			requests = append(requests, request{Interface: *task.Interface})
		}
		requests[i].names = append(requests[i].names, task.Name)
		requests[i].OpenTCP = requests[i].OpenTCP || task.Interface.OpenTCP
	}
	return requests
}

func (r request) isFor(other grant.Interface) bool {
	return r.Network == other.Network && slices.Contains(r.ports(), other.Port)
}

// ports returns those that can have the interface's GID.
func (r request) ports() []grant.Port { return append([]grant.Port{r.Port}, r.BondedPorts...) }

// failed returns an error as the failure of the request's tasks.
func (r request) failed(err error) *failure {
	f := failureOf(err, r.names...)
	f.fact = fmt.Sprintf("no interface on %s: %s", cmp.Or(r.Device, r.Key), f.fact)
	return f
}
