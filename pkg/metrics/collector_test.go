package metrics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/deviceplugin"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/grant"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/holders"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/slot"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// adapter returns the InfiniBand adapter mlx5_N, with one port.
func adapter(n int, state rdma.State) rdma.Device {
	address := fmt.Sprintf("0000:0%d:00.0", n)
	d := rdma.Device{
		Name:     fmt.Sprint("mlx5_", n),
		Key:      address,
		Kind:     rdma.PF,
		PCI:      rdma.PCI{Address: address},
		NUMANode: n,
		Ports:    []rdma.Port{{Number: 1, LinkLayer: rdma.InfiniBand, State: state}},
		Files: []rdma.File{
			{Kind: rdma.Uverbs, Path: fmt.Sprint("/dev/infiniband/uverbs", n)},
		},
	}
	if state == rdma.Active {
		d.Ports[0].RateGbps = 400
	}
	return d
}

// stateOf returns the state of a node with the pool rdma/ib. keys are more keys of the pool.
func stateOf(keys string, apis map[config.API]string, devices ...rdma.Device) *State {
	text := `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 3, "selectors": {"linkTypes": "ib"},
		"deviceFiles": "uverbs", ` + keys + `}]}`
	status := config.Status{}.After(config.ParseVersion("config.json", []byte(text)))
	in := pool.Input{Config: status.Served(), Host: rdma.Host{Devices: devices}, APIs: apis}
	return &State{State: report.State{Config: status, Snapshot: pool.Settle(in, time.Now())}}
}

var (
	onlyDevicePlugin = map[config.API]string{config.DevicePlugin: ""}
	bothAPIs         = map[config.API]string{config.DevicePlugin: "", config.DRA: ""}
)

// newEndpoints returns the endpoints of a host without kubelet.
func newEndpoints(t *testing.T, state *State) *Endpoints {
	t.Helper()
	root, log := t.TempDir(), slog.New(slog.DiscardHandler)
	return &Endpoints{
		Version:  "v1",
		HostRoot: root,
		Holders:  holders.NewFinder(root, kubelet.PathsOf(root, kubelet.DefaultRoot), nil, log),
		State:    func() *State { return state },
		Ping:     func(context.Context) error { return nil },
		Log:      log,
	}
}

func get(t *testing.T, e *Endpoints, route string) *httptest.ResponseRecorder {
	t.Helper()
	response := httptest.NewRecorder()
	e.handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, route, nil))
	return response
}

// expectSeries scrapes, and compares all series of some metrics. The names are without the plugin's prefix.
func expectSeries(t *testing.T, e *Endpoints, metrics []string, want ...string) {
	t.Helper()
	response := get(t, e, "/metrics")
	if response.Code != http.StatusOK {
		t.Fatalf("the scrape fails: %s", response.Body)
	}
	var got []string
	for line := range strings.Lines(response.Body.String()) {
		series, isOurs := strings.CutPrefix(strings.TrimSpace(line), "rdma_device_plugin_")
		if isOurs && slices.Contains(metrics, series[:strings.IndexAny(series, "{ ")]) {
			got = append(got, series)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestScrapeBeforeTheFirstScanHasTheBuildAndNoSuccess(t *testing.T) {
	expectSeries(t, newEndpoints(t, nil), []string{"build_info", "scan_success", "config_info"},
		`build_info{goversion="`+runtime.Version()+`",version="v1"} 1`,
		`scan_success 0`)
}

func TestScanAndConfigHaveTheirSeries(t *testing.T) {
	metrics := []string{"config_info", "config_reload_success", "scan_success", "scan_duration_seconds", "node_problem"}
	state := stateOf("", onlyDevicePlugin, adapter(0, rdma.Active))
	state.ScanTime = 250 * time.Millisecond
	inForce := `config_info{hash="` + state.Config.InForce.Hash() + `"} 1`
	expectSeries(t, newEndpoints(t, state), metrics,
		inForce, `config_reload_success 1`, `scan_success 1`, `scan_duration_seconds 0.25`)

	state.ScanError = errors.New("no sysfs")
	state.Config = state.Config.Refusing("a typo")
	expectSeries(t, newEndpoints(t, state), metrics,
		inForce, `config_reload_success 0`, `scan_success 0`, `scan_duration_seconds 0.25`,
		`node_problem{condition="RDMAConfigOK",reason="ConfigRefused"} 1`,
		`node_problem{condition="RDMAHealthy",reason="ScanFailed"} 1`)
}

func TestADeviceIsMissedIfTheNodeIsToBlame(t *testing.T) {
	narrow := adapter(0, rdma.Active)
	narrow.PCIe = []rdma.PCIeLink{{Speed: 2.5, MaxSpeed: 32, Width: 1, MaxWidth: 16}}
	expectSeries(t, newEndpoints(t, stateOf("", onlyDevicePlugin, narrow)), []string{"device_problem", "node_problem"},
		`device_problem{cause="narrow_pcie",device="mlx5_0",missed="true",resource="rdma/ib"} 1`,
		`node_problem{condition="RDMAHealthy",reason="PCIeLinkSlow"} 1`)
}

func TestADeviceHasItsFirmwareAndItsBoard(t *testing.T) {
	d := adapter(0, rdma.Active)
	d.Firmware, d.BoardID = "28.43.1014", "MT_1"
	expectSeries(t, newEndpoints(t, stateOf("", onlyDevicePlugin, d)), []string{"device_info"},
		`device_info{board_id="MT_1",device="mlx5_0",firmware_version="28.43.1014"} 1`)
}

func TestEachDeviceAndPortOfAPoolHasItsSeries(t *testing.T) {
	state := stateOf(`"health": {"minActiveDevices": 2}`, onlyDevicePlugin, adapter(0, rdma.Active), adapter(1, rdma.Down))
	metrics := []string{
		"pool_problem", "pool_device_info", "device_healthy", "device_problem",
		"port_active", "port_flaps_total", "port_rate_bytes_per_second",
	}
	expectSeries(t, newEndpoints(t, state), metrics,
		`pool_problem{cause="too_few_devices",resource="rdma/ib"} 1`,
		`pool_device_info{device="mlx5_0",numa_node="0",pci_address="0000:00:00.0",resource="rdma/ib"} 1`,
		`pool_device_info{device="mlx5_1",numa_node="1",pci_address="0000:01:00.0",resource="rdma/ib"} 1`,
		`device_healthy{device="mlx5_0",resource="rdma/ib"} 1`,
		`device_healthy{device="mlx5_1",resource="rdma/ib"} 0`,
		`device_problem{cause="down",device="mlx5_1",missed="false",resource="rdma/ib"} 1`,
		`port_active{device="mlx5_0",port="1",resource="rdma/ib"} 1`,
		`port_active{device="mlx5_1",port="1",resource="rdma/ib"} 0`,
		`port_flaps_total{device="mlx5_0",port="1"} 0`,
		`port_flaps_total{device="mlx5_1",port="1"} 0`,
		`port_rate_bytes_per_second{device="mlx5_0",port="1"} 5e+10`)
}

func TestPoolHasOnlyTheSeriesThatApplyToIt(t *testing.T) {
	for name, c := range map[string]struct {
		keys string
		apis map[config.API]string
		want []string
	}{
		"a sound pool": {apis: onlyDevicePlugin},
		"a pool for DRA": {
			keys: `"apis": "dra", "allocationMode": "perDevice"`, apis: bothAPIs,
			want: []string{`claimable_devices{resource="rdma/ib"} 2`},
		},
		"a pool for DRA, in the binary without DRA": {
			keys: `"apis": "dra"`, apis: onlyDevicePlugin,
			want: []string{`pool_problem{cause="no_dra",resource="rdma/ib"} 1`},
		},
		"a pool that waits for the node's labels": {
			keys: `"nodeSelector": {"a": "b"}`, apis: onlyDevicePlugin,
			want: []string{`registered{resource="rdma/ib"} 0`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := stateOf(c.keys, c.apis, adapter(0, rdma.Active), adapter(1, rdma.Active))
			expectSeries(t, newEndpoints(t, state), []string{"claimable_devices", "pool_problem", "registered"}, c.want...)
		})
	}
}

func TestServerHasItsSlotsAndCounters(t *testing.T) {
	state := stateOf("", onlyDevicePlugin)
	state.Servers = map[string]deviceplugin.Status{"rdma/ib": {
		Registered:       true,
		Slots:            []slot.Range{{End: 2, Healthy: true}, {First: 2, End: 5}},
		Registrations:    map[deviceplugin.Route]uint64{deviceplugin.Watcher: 4},
		Allocations:      7,
		AllocationErrors: 6,
		StartRefusals:    map[pool.Cause]uint64{pool.WrongFile: 5},
	}}
	metrics := []string{
		"slots", "registered", "registrations_total", "allocations_total", "allocation_errors_total", "start_refusals_total",
	}
	expectSeries(t, newEndpoints(t, state), metrics,
		`slots{health="healthy",resource="rdma/ib"} 2`,
		`slots{health="unhealthy",resource="rdma/ib"} 3`,
		`registered{resource="rdma/ib"} 1`,
		`registrations_total{resource="rdma/ib",route="watcher"} 4`,
		`allocations_total{resource="rdma/ib"} 7`,
		`allocation_errors_total{resource="rdma/ib"} 6`,
		`start_refusals_total{cause="device_file",resource="rdma/ib"} 5`)
}

var holderMetrics = []string{
	"pod_resources_up", "slots_in_use", "claimed_devices", "container_device_info", "pod_open_handles", "pod_open_objects",
}

func TestPodResourcesAreDownOnlyIfTheyAreMounted(t *testing.T) {
	e := newEndpoints(t, stateOf("", onlyDevicePlugin, adapter(0, rdma.Active)))
	expectSeries(t, e, holderMetrics)

	writeFile(t, kubelet.PathsOf(e.HostRoot, kubelet.DefaultRoot).PodResources, "not a socket")
	expectSeries(t, e, holderMetrics, `pod_resources_up 0`)
}

// admit runs a kubelet and a device plugin on the host of e, and gives one slot to the pod "job".
func admit(t *testing.T, e *Endpoints) {
	t.Helper()
	fake := &fakekubelet.Kubelet{HostRoot: e.HostRoot}
	fake.Start()
	t.Cleanup(fake.Stop)
	k := kubelet.New(t.Context(), kubelet.PathsOf(e.HostRoot, kubelet.DefaultRoot), e.Log)
	plugin := deviceplugin.New(deviceplugin.Options{Kubelet: k, Route: deviceplugin.Legacy, Log: e.Log})
	plugin.Offer(e.State().Snapshot, true)
	var running sync.WaitGroup
	running.Go(func() { plugin.Run(t.Context(), nil) })
	t.Cleanup(running.Wait)
	rig.Await(t, "the pool", func() bool { return fake.State("rdma/ib").Live })
	_, err := fake.Admit("job", "rdma/ib", 1)
	rig.Must(t, err)
}

func TestContainersDeviceHasTodaysNameAfterASwapOfNames(t *testing.T) {
	const keys = `"allocationMode": "perDevice", "apis": ["devicePlugin", "dra"]`
	// The pod gets the first adapter, since the second is down.
	granted, other := adapter(0, rdma.Active), adapter(1, rdma.Down)
	e := newEndpoints(t, stateOf(keys, bothAPIs, granted, other))
	admit(t, e)
	writeFile(t, filepath.Join(e.HostRoot, "sys/fs/cgroup/rdma/pod"+fakekubelet.PodUID("job"), "rdma.current"),
		"mlx5_1 hca_handle=2 hca_object=9\n")
	expectSeries(t, e, holderMetrics,
		`pod_resources_up 1`,
		`slots_in_use{resource="rdma/ib"} 1`,
		`claimed_devices{resource="rdma/ib"} 0`,
		`container_device_info{container="main",device="mlx5_0",namespace="default",pod="job",resource="rdma/ib"} 1`)

	granted.Name, other.Name = other.Name, granted.Name
	e.State = func() *State { return stateOf(keys, bothAPIs, other, granted) }
	expectSeries(t, e, []string{"container_device_info", "pod_open_handles", "pod_open_objects"},
		`container_device_info{container="main",device="mlx5_1",namespace="default",pod="job",resource="rdma/ib"} 1`,
		`pod_open_handles{device="mlx5_1",namespace="default",pod="job"} 2`,
		`pod_open_objects{device="mlx5_1",namespace="default",pod="job"} 9`)
}

func TestEachCauseOfTheHookHasASeriesFromTheStart(t *testing.T) {
	metrics := []string{"hook_failures_total", "device_problem"}
	expectSeries(t, newEndpoints(t, stateOf("", onlyDevicePlugin, adapter(0, rdma.Active))), metrics)

	state := stateOf(`"memlock": "1Ki"`, onlyDevicePlugin, adapter(0, rdma.Active))
	failed := grant.HookResult{}.AfterFailure(grant.NoGID, grant.HookFailure{})
	state.Snapshot.HookResults = grant.HookResults{
		grant.Hook{Resource: "rdma/ib", Memlock: 1}.Name(): failed, grant.Hook{Resource: "rdma/other", Memlock: 1}.Name(): failed,
	}
	lost := pool.DeviceProblem{Device: "mlx5_0", Problem: pool.Problem{Cause: pool.InterfaceLost}}
	state.Snapshot.Pools[0].LostInterfaces = []pool.LostInterface{{DeviceProblem: lost}}

	want := []string{`device_problem{cause="interface_lost",device="mlx5_0",missed="false",resource="rdma/ib"} 1`}
	for _, cause := range grant.HookCauses() {
		want = append(want, fmt.Sprintf(`hook_failures_total{cause=%q,resource="rdma/ib"} %d`, cause, failed.Failures[cause].Count))
	}
	expectSeries(t, newEndpoints(t, state), metrics, want...)
}
