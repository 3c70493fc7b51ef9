package fleet

import (
	"fmt"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
)

// An aspect is one value that is compared between the adapters in a place, or between their ports.
// A function returns "" if the value is unknown, or does not matter. The adapter is then left out of that comparison.
type aspect struct {
	// reason names the aspect in JSON.
	reason    string
	verb      verb
	ofAdapter func(report.Device) string
	ofPort    func(report.Port) string
	// followsFaults tells that a fault of the adapter can change the value. The problem then says it better.
	followsFaults bool
	// followsIDs tells that a card of another type is sure to have another value.
	followsIDs bool
}

// A verb stands between adapters and their value.
type verb struct{ one, many string }

var (
	is     = verb{one: "is", many: "are"}
	has    = verb{one: "has", many: "have"}
	runsAt = verb{one: "runs at", many: "run at"}
)

func (v verb) after(count int) string {
	if count == 1 {
		return v.one
	}
	return v.many
}

const (
	stateReason = "State"
	idsReason   = "IDs"
)

// aspects start with the one whose difference harms a job most.
var aspects = []aspect{
	{reason: stateReason, verb: is, followsFaults: true, ofPort: func(p report.Port) string { return p.State }},
	{reason: "LinkType", verb: has, ofPort: func(p report.Port) string { return phrase("the link type %s", p.LinkType) }},
	{reason: "Address", verb: has, followsFaults: true, ofPort: whileActive(addressOf)},
	{reason: "PKey", verb: has, ofPort: whileActive(func(p report.Port) string { return phrase("%s P_Key membership", p.Membership) })},
	{reason: "Rate", verb: runsAt, followsFaults: true, ofPort: whileActive(func(p report.Port) string { return phrase("%g Gb/s", p.RateGbps) })},
	{reason: "PCIe", verb: runsAt, followsFaults: true, ofAdapter: pcieOf},
	{reason: "MTU", verb: has, ofPort: whileActive(func(p report.Port) string { return phrase("MTU %d", p.MTU) })},
	{reason: idsReason, verb: has, ofAdapter: idsOf},
	{reason: "Board", verb: has, followsIDs: true, ofAdapter: func(d report.Device) string { return phrase("the board %s", d.BoardID) }},
	{reason: "Firmware", verb: has, followsIDs: true, ofAdapter: func(d report.Device) string { return phrase("firmware %s", d.Firmware) }},
}

// phrase puts a value into words. It returns "" for the zero value, which stands for one that is unknown.
func phrase[T comparable](format string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprintf(format, value)
}

// whileActive is for a value that matters only on a port that works.
func whileActive(of func(report.Port) string) func(report.Port) string {
	return func(p report.Port) string {
		if !p.IsActive() {
			return ""
		}
		return of(p)
	}
}

func addressOf(p report.Port) string {
	switch {
	case p.Subnets == nil:
		return ""
	case len(p.Subnets) == 0:
		return "no address"
	}
	return "an address"
}

func pcieOf(d report.Device) string {
	if len(d.PCIe) == 0 {
		return ""
	}
	return "PCIe " + d.PCIe[0].String()
}

func idsOf(d report.Device) string {
	if d.Vendor == "" {
		return ""
	}
	return "the PCI IDs " + d.Vendor + ":" + d.DeviceID
}

// usual returns the value that the adapters in a place should have.
//
// For the state, that is ACTIVE if a quarter of the nodes, and at least two, have it. So a dead
// switch that takes the port of most nodes is not taken for a fault of the others.
func (a aspect) usual(values tally[string]) (value string, exists bool) {
	active := values[string(rdma.Active)]
	isOftenActive := active >= 2 && 4*active >= values.total()
	if a.reason == stateReason && isOftenActive {
		return string(rdma.Active), true
	}
	return values.usual()
}

// A reading is the value of an aspect on one adapter, or on one port.
type reading struct {
	placed
	// port is 0 for the whole adapter.
	port  int
	value string
}

// read returns the known values of the adapters in one place.
func (a aspect) read(place []placed) []reading {
	var readings []reading
	for _, adapter := range place {
		if a.ofAdapter != nil {
			readings = append(readings, reading{placed: adapter, value: a.ofAdapter(adapter.Device)})
			continue
		}
		for _, p := range adapter.Ports {
			readings = append(readings, reading{placed: adapter, port: p.Number, value: a.ofPort(p)})
		}
	}
	return only(readings, func(r reading) bool { return r.value != "" })
}

// subject names the adapter or the port.
func (r reading) subject() string {
	if r.port == 0 {
		return r.Name
	}
	return fmt.Sprintf("%s port %d", r.Name, r.port)
}

// unit is what the aspect is a value of.
func (a aspect) unit() string {
	if a.ofAdapter != nil {
		return "adapter"
	}
	return "port"
}
