// Package metrics serves metrics and probes. It keeps no state: each answer is
// computed from the daemon's newest, so series of what is gone go too.
package metrics

import (
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/plugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// State is what the daemon has published. Nothing in it changes afterwards.
type State struct {
	Snapshot *pool.Snapshot
	Servers  []*plugin.Server
	ScanTime time.Duration
	ScanOK   bool
	ConfigOK bool
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rdma_device_plugin_"+name, help, labels, nil)
}

// device and port are node_exporter's labels, so that queries join.
var (
	buildInfo        = describe("build_info", "The running build. Always 1.", "version", "goversion")
	slots            = describe("slots", "Slots offered to kubelet.", "resource", "health")
	poolDevice       = describe("pool_device_info", "A device in a pool. Always 1.", "resource", "device", "pci_address", "numa_node")
	portActive       = describe("port_active", "Whether a port of a pool's device is ACTIVE.", "resource", "device", "port")
	registered       = describe("registered", "Whether the pool has a live stream to kubelet.", "resource")
	registrations    = describe("registrations_total", "Registrations that led to a stream.", "resource", "route")
	allocations      = describe("allocations_total", "Containers for which kubelet asked for devices.", "resource")
	allocationErrors = describe("allocation_errors_total", "Those of the allocations that were refused.", "resource")
	scanDuration     = describe("scan_duration_seconds", "How long the last scan of the host took.")
	scanSuccess      = describe("scan_success", "Whether the last scan of the host worked.")
	reloadSuccess    = describe("config_reload_success", "Whether the config file as it is now is in use, with no fault.")
	podResourcesUp   = describe("pod_resources_up", "Whether kubelet's pod-resources API answered. Absent if it is not mounted.")
	containerDevice  = describe("container_device_info", "A device that a container holds. Always 1.", "resource", "device", "namespace", "pod", "container")
)

type collector struct{ *Endpoints }

// Describe sends nothing, which makes the collector unchecked: its series come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	out, state := sink(ch), c.State()
	out.gauge(buildInfo, 1, c.Version, runtime.Version())
	out.gauge(scanDuration, state.ScanTime.Seconds())
	out.flag(scanSuccess, state.ScanOK)
	out.flag(reloadSuccess, state.ConfigOK)
	for _, server := range state.Servers {
		out.server(server.Status())
	}
	for _, resource := range state.Snapshot.Waiting {
		if state.Snapshot.Pool(resource) == nil {
			out.flag(registered, false, resource)
		}
	}
	for _, p := range state.Snapshot.Pools {
		out.members(p)
	}
	out.holders(c.PodResources, state.Snapshot)
}

type sink chan<- prometheus.Metric

func (s sink) server(status plugin.Status) {
	healthy, unhealthy := slot.Count(status.Slots)
	s.gauge(slots, float64(healthy), status.Resource, "healthy")
	s.gauge(slots, float64(unhealthy), status.Resource, "unhealthy")
	s.flag(registered, status.Registered, status.Resource)
	for route, n := range status.Registrations {
		s.send(registrations, prometheus.CounterValue, float64(n), status.Resource, string(route))
	}
	s.send(allocations, prometheus.CounterValue, float64(status.Allocations), status.Resource)
	s.send(allocationErrors, prometheus.CounterValue, float64(status.AllocationErrors), status.Resource)
}

func (s sink) members(p *pool.Pool) {
	for _, m := range p.Members {
		s.gauge(poolDevice, 1, p.Config.Resource(), m.Device.Name, m.Device.PCI.Address, strconv.Itoa(m.Device.NUMANode))
		for _, port := range m.Ports {
			s.flag(portActive, port.State == rdma.Active, p.Config.Resource(), m.Device.Name, strconv.Itoa(port.Number))
		}
	}
}

func (s sink) flag(desc *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(desc, value, labels...)
}

func (s sink) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.send(desc, prometheus.GaugeValue, value, labels...)
}

func (s sink) send(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD") // the kernel takes any bytes as a name
	}
	s <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
}
