// Package metrics serves metrics and probes. Each answer is computed from the
// daemon's newest state, so the series of a removed pool go too.
package metrics

import (
	"errors"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
)

// State is what the daemon has published. Nothing in it changes afterwards.
type State struct {
	report.State
	// Servers is keyed by resource.
	Servers  map[string]deviceplugin.Status
	ScanTime time.Duration
	// Unready holds the reasons for which the instance is not ready.
	Unready []string
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("rdma_device_plugin_"+name, help, labels, nil)
}

// The labels device and port have the same names as in node_exporter, so that a query can join the metrics of both.
var (
	buildInfo = describe("build_info",
		"The running build. Always 1.",
		"version", "goversion")
	slots = describe("slots",
		"Slots offered to kubelet.",
		"resource", "health")
	poolDevice = describe("pool_device_info",
		"A device in a pool. Always 1.",
		"resource", "device", "pci_address", "numa_node")
	deviceInfo = describe("device_info",
		"The firmware and the board of a device in a pool. Always 1.",
		"device", "firmware_version", "board_id")
	portActive = describe("port_active",
		"Whether a port of a pool's device is ACTIVE.",
		"resource", "device", "port")
	registered = describe("registered",
		"Whether the pool is connected to kubelet.",
		"resource")
	registrations = describe("registrations_total",
		"Registrations after which kubelet has connected to the pool.",
		"resource", "route")
	allocations = describe("allocations_total",
		"Containers for which kubelet asked for devices.",
		"resource")
	allocationErrors = describe("allocation_errors_total",
		"Containers for which the plugin has refused to give devices.",
		"resource")
	startRefusals = describe("start_refusals_total",
		"Starts of a container that the start check has refused.",
		"resource", "cause")
	hookFailures = describe("hook_failures_total",
		"Tasks of the hook that have failed, and so have stopped a container.",
		"resource", "cause")
	scanDuration = describe("scan_duration_seconds",
		"How long the last scan of the host took.")
	scanSuccess = describe("scan_success",
		"Whether the last scan of the host worked.")
	reloadSuccess = describe("config_reload_success",
		"Whether the plugin uses the current config file, and that file has no fault.")
	podResourcesUp = describe("pod_resources_up",
		"Whether kubelet's pod-resources API answered. Absent if it is not mounted.")
	containerDevice = describe("container_device_info",
		"A device that a container holds. Always 1.",
		"resource", "device", "namespace", "pod", "container")

	configInfo = describe("config_info",
		"The config in use. The hash is the start of its SHA-256. Always 1.",
		"hash")
	nodeProblem = describe("node_problem",
		"A reason for which a condition of the Node is False. It is also set without --report-to-node. Always 1.",
		"condition", "reason")
	poolProblem = describe("pool_problem",
		"Why a pool has no Healthy slot. Always 1.",
		"resource", "cause")
	deviceHealthy = describe("device_healthy",
		"Whether a device that a pool has, or should have, is healthy.",
		"resource", "device")
	deviceProblem = describe("device_problem",
		"Why a device is not healthy, and whether RDMAHealthy counts that. Always 1.",
		"resource", "device", "cause", "missed")
	portFlaps = describe("port_flaps_total",
		"How often a port of a pool's device has left ACTIVE.",
		"device", "port")
	portRate = describe("port_rate_bytes_per_second",
		"The rate of an ACTIVE port of a pool's device.",
		"device", "port")
	slotsInUse = describe("slots_in_use",
		"Slots that containers hold.",
		"resource")
	claimable = describe("claimable_devices",
		"Devices that the pool offers through DRA.",
		"resource")
	claimed = describe("claimed_devices",
		"Devices of the pool that claims hold, counted once for each claim.",
		"resource")
	podHandles = describe("pod_open_handles",
		"Contexts that a pod has open on a device that it holds.",
		"device", "namespace", "pod")
	podObjects = describe("pod_open_objects",
		"Queues, memory regions and other objects that a pod has on a device that it holds.",
		"device", "namespace", "pod")
)

// A collector computes the metrics at each scrape.
type collector struct{ *Endpoints }

// Describe sends nothing. The registry then does not check the collector's series, which come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	out := sink{metrics: ch, sent: map[series]bool{}}
	out.gauge(buildInfo, 1, c.Version, runtime.Version())
	state := c.State()
	if state == nil {
		out.flag(scanSuccess, false)
		return
	}
	out.gauge(configInfo, 1, state.Config.InForce.Hash())
	out.gauge(scanDuration, state.ScanTime.Seconds())
	out.flag(scanSuccess, state.ScanError == nil)
	out.flag(reloadSuccess, state.Config.Clean())
	for _, p := range state.Health().Problems {
		out.gauge(nodeProblem, 1, report.ConditionOf(p), p.Cause.Meaning().Reason)
	}
	for resource, status := range state.Servers {
		out.server(resource, status)
	}
	for _, absent := range state.Snapshot.Absent {
		out.absentPool(absent)
	}
	for _, p := range state.Snapshot.Pools {
		out.pool(p)
		out.ports(p, state.Snapshot)
		out.hook(p, state.Snapshot)
		if p.Through(config.DRA) {
			out.gauge(claimable, float64(p.Claimable()), p.Config.Resource())
		}
	}
	c.collectHolders(out, state.Snapshot)
}

// absentPool sends the metrics of a pool that is in the config, and that the node should offer but cannot.
func (s sink) absentPool(problem pool.Problem) {
	resource := problem.Subject
	switch problem.Cause {
	case pool.NoLabels:
		s.flag(registered, false, resource)
	case pool.NoDRA:
		s.gauge(poolProblem, 1, resource, string(problem.Cause))
	}
}

// server sends the metrics of one device plugin server.
func (s sink) server(resource string, status deviceplugin.Status) {
	healthy, unhealthy := slot.Count(status.Slots)
	s.gauge(slots, float64(healthy), resource, "healthy")
	s.gauge(slots, float64(unhealthy), resource, "unhealthy")
	s.flag(registered, status.Registered, resource)
	for route, n := range status.Registrations {
		s.counter(registrations, float64(n), resource, string(route))
	}
	s.counter(allocations, float64(status.Allocations), resource)
	s.counter(allocationErrors, float64(status.AllocationErrors), resource)
	for cause, n := range status.StartRefusals {
		s.counter(startRefusals, float64(n), resource, string(cause))
	}
}

// pool sends the metrics of a pool and of its devices.
func (s sink) pool(p *pool.Pool) {
	resource := p.Config.Resource()
	if cause := p.MainProblem().Cause; cause != "" {
		s.gauge(poolProblem, 1, resource, string(cause))
	}
	for _, problem := range p.DeviceProblems {
		s.flag(deviceHealthy, false, resource, problem.Device)
		isMissed := problem.Blame() == pool.BlameNode
		s.gauge(deviceProblem, 1, resource, problem.Device, string(problem.Cause), strconv.FormatBool(isMissed))
	}
	for _, m := range p.Members {
		s.gauge(poolDevice, 1, resource, m.Device.Name, m.Device.PCI.Address, strconv.Itoa(m.Device.NUMANode))
		s.gauge(deviceInfo, 1, m.Device.Name, m.Device.Firmware, m.Device.BoardID)
		s.flag(deviceHealthy, !m.Problem.Exists(), resource, m.Device.Name)
	}
}

// hook sends the failures of a pool's hook, and the interfaces that its pods have lost.
func (s sink) hook(p *pool.Pool, snapshot *pool.Snapshot) {
	if !p.Config.UsesHook() {
		return
	}
	resource := p.Config.Resource()
	results := snapshot.HookResults.OfResource(resource)
	for _, cause := range grant.HookCauses() { // also those with 0, so that increase() sees the first failure
		s.counter(hookFailures, float64(results.Count(cause)), resource, string(cause))
	}
	for _, lost := range p.LostInterfaces {
		s.gauge(deviceProblem, 1, resource, lost.Device, string(lost.Cause), "false")
	}
}

// ports sends the metrics of each port of a pool's devices.
func (s sink) ports(p *pool.Pool, snapshot *pool.Snapshot) {
	const bytesPerGigabit = 1e9 / 8
	for _, m := range p.Members {
		for _, port := range m.Ports {
			device, number := m.Device.Name, strconv.Itoa(port.Number)
			s.flag(portActive, port.State == rdma.Active, p.Config.Resource(), device, number)
			s.counter(portFlaps, float64(snapshot.Flaps(m.Device, port.Number)), device, number)
			if port.RateGbps > 0 {
				s.gauge(portRate, port.RateGbps*bytesPerGigabit, device, number)
			}
		}
	}
}

// collectHolders sends the metrics of the containers that hold devices.
func (c collector) collectHolders(out sink, snapshot *pool.Snapshot) {
	running, err := c.Holders.Running()
	if errors.Is(err, holders.ErrNoPodResources) {
		return
	}
	out.flag(podResourcesUp, err == nil)
	if err != nil {
		return
	}

	heldSlots, claimedDevices := running.HeldSlots(), running.ClaimedDevices()
	for _, p := range snapshot.Pools {
		resource := p.Config.Resource()
		out.gauge(slotsInUse, float64(len(heldSlots[resource])), resource)
		if p.Through(config.DRA) {
			out.gauge(claimed, float64(claimedDevices[resource]), resource)
		}
	}
	usageByPod := readUsage(c.HostRoot, running)
	for _, h := range running.On(snapshot).Holders {
		out.holder(h, usageByPod[h.Pod.UID])
	}
}

// holder sends the metrics of one container. open is what the container's pod has open, by the name of the device.
func (s sink) holder(h holders.Holder, open map[string]usage) {
	for _, a := range h.Record.Adapters {
		s.gauge(containerDevice, 1, h.Record.Resource, a.Name, h.Pod.Namespace, h.Pod.Name, h.Container)
		if u, isKnown := open[a.Name]; isKnown {
			s.gauge(podHandles, float64(u.handles), a.Name, h.Pod.Namespace, h.Pod.Name)
			s.gauge(podObjects, float64(u.objects), a.Name, h.Pod.Namespace, h.Pod.Name)
		}
	}
}
