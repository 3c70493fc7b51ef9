package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	fakekubelet "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/kubelet"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

// An experiment takes samples of one or more figures.
type experiment struct {
	figures []string
	devices int
	// watcher offers plugins_registry, which is looked into this often.
	watcher  time.Duration
	oursOnly bool
	// hung makes the last adapter's state block, and dra runs the second binary beside a stand-in API server.
	hung, dra bool
	sample    func(*bench) ([]float64, error)
}

var experiments = []experiment{
	{figures: []string{"kubelet restart to first list, legacy (ms)"}, devices: 8, sample: kubeletRestart},
	{figures: []string{"Stream lost to first list (ms)"}, devices: 8, sample: streamLost},
	{figures: []string{"Device removed to kubelet (ms)"}, devices: 8, sample: deviceRemoved},
	{figures: []string{"Link down to kubelet (ms)"}, devices: 8, sample: linkDown},
	{figures: []string{"Config saved to kubelet (ms)"}, devices: 8, oursOnly: true, sample: configSaved},
	{figures: []string{"Upgrade, time with no plugin (ms)"}, devices: 8, watcher: time.Second, oursOnly: true, sample: upgrade},
	{figures: []string{"Allocate round trip, 8 devices (ms)"}, devices: 8, sample: allocate},
	{figures: []string{"Round trip of an empty call (ms)"}, devices: 8, oursOnly: true, sample: emptyCall},
	{figures: []string{"Check before a start, 110 pods (ms)"}, devices: 8, oursOnly: true, sample: startContainer},
	{figures: []string{"exec, 8 RoCE adapters (ms)"}, devices: 8, oursOnly: true, sample: execJob},
	{figures: []string{"Hook, memlock (ms)"}, devices: 8, oursOnly: true, sample: hookCalls(1)},
	{figures: []string{"Hook, the 8 calls for 8 rails (ms)"}, devices: 8, oursOnly: true, sample: hookCalls(8)},
	{figures: []string{"Idle resident memory (MiB)", "Idle anonymous memory (MiB)", "Idle CPU (%)"}, devices: 8, sample: idleUsage},
	{figures: []string{"Start to all lists, 4 pools, 8 devices (ms)"}, devices: 8, sample: start},
	{figures: []string{"Start, 256 devices (ms)"}, devices: 256, sample: start},
	{figures: []string{"Start, 2,560 devices (ms)"}, devices: 2560, oursOnly: true, sample: start},
	{figures: []string{"Start beside a hung adapter (ms)"}, devices: 8, hung: true, oursOnly: true, sample: start},
	{figures: []string{"Device removed beside a hung adapter (ms)"}, devices: 8, hung: true, oursOnly: true, sample: deviceRemoved},
	{figures: []string{"DRA: device removed to its slice (ms)"}, devices: 8, watcher: time.Second, dra: true, oursOnly: true, sample: deviceWithdrawn},
	{figures: []string{"DRA: slices deleted until back (ms)"}, devices: 8, watcher: time.Second, dra: true, oursOnly: true, sample: slicesDeleted},
	{figures: []string{"DRA: prepare (ms)"}, devices: 8, watcher: time.Second, dra: true, oursOnly: true, sample: prepare},
	{figures: []string{"DRA: unprepare 3,000 claims (ms)"}, devices: 8, watcher: time.Second, dra: true, oursOnly: true, sample: unprepare},
	{figures: []string{"DRA: idle resident memory (MiB)", "DRA: idle anonymous memory (MiB)", "DRA: idle CPU (%)"},
		devices: 8, watcher: time.Second, dra: true, oursOnly: true, sample: idleUsage},
}

// Three pools have every device, and the fourth has one.
const config = `{"configList": [
	{"resourceName": "a", "rdmaHcaMax": 1000, "selectors": {"vendors": ["15b3"]}},
	{"resourceName": "b", "rdmaHcaMax": 1000, "selectors": {"deviceIDs": ["1021"]}},
	{"resourceName": "c", "rdmaHcaMax": 1000, "selectors": {"drivers": ["mlx5_core"]}},
	{"resourceName": "one", "rdmaHcaMax": 1000, "selectors": {"ifNames": ["ib0"]}, "health": {"gracePeriodSeconds": 0}}]}`

const (
	configFile = "/k8s-rdma-shared-dev-plugin/config.json"
	slots      = 1000
	// rest lets the plugin finish with one sample before the next.
	rest = 400 * time.Millisecond
)

var resources = []string{"rdma/a", "rdma/b", "rdma/c", "rdma/one"}

type bench struct {
	host    *fakehost.Host
	kubelet *fakekubelet.Kubelet
	api     *apiserver.Server
	binary  string
	flags   []string
	plugin  *rig.Process
}

// measure stops early, with three samples, where they are slow to get.
func (e experiment) measure(binary string) (r result) {
	b := &bench{kubelet: &fakekubelet.Kubelet{HostRoot: "/", Tick: e.watcher}, binary: binary}
	if b.host, r.err = newHost(e.devices); r.err != nil {
		return r
	}
	b.host.Write(configFile, config)
	if e.hung {
		defer b.host.Hang(b.host.Dir("mlx5_7") + "/ports/1/state")()
	}
	if e.dra {
		var stop func()
		if b.api, stop, r.err = apiserver.New("/kubeconfig", nil); r.err != nil {
			return r
		}
		defer stop()
		b.host.Write(configFile, strings.ReplaceAll(config, `"rdmaHcaMax"`, `"apis": ["devicePlugin", "dra"], "rdmaHcaMax"`))
		b.binary, b.flags = draBinary, []string{"--kubeconfig", b.api.Kubeconfig, "--node-name", apiserver.NodeName}
	}
	b.kubelet.Start()
	defer b.kubelet.Stop()
	defer func() { _ = b.plugin.Stop(syscall.SIGKILL) }()
	if _, err := b.startPlugin(); err != nil {
		return result{err: fmt.Errorf("%w\n%s", errNoStart, b.plugin.Log)}
	}
	r.samples = make([][]float64, len(e.figures))
	for n, began := 0, time.Now(); n < *runs && (n < 3 || time.Since(began) < *limit); n++ {
		time.Sleep(rest)
		values, err := e.sample(b)
		if err != nil {
			return result{err: fmt.Errorf("%w\n%s", err, b.plugin.Log)}
		}
		for i, value := range values {
			r.samples[i] = append(r.samples[i], value)
		}
	}
	return r
}

// time makes a change, and returns how long it takes until each resource has sent a list with that many Healthy slots.
func (b *bench) time(change func(), healthy int, resources ...string) ([]float64, error) {
	began := time.Now()
	change()
	var last time.Time
	for _, resource := range resources {
		var state fakekubelet.State
		if b.kubelet.Await(*limit, func() bool {
			state = b.kubelet.State(resource)
			return state.Live && state.ListedAt.After(began) && len(state.Healthy()) == healthy
		}) != nil {
			return nil, errNever
		}
		if state.ListedAt.After(last) {
			last = state.ListedAt
		}
	}
	return milliseconds(last.Sub(began)), nil
}

func milliseconds(d time.Duration) []float64 { return []float64{d.Seconds() * 1000} }

func (b *bench) startPlugin() ([]float64, error) {
	return b.time(func() { b.plugin = rig.Start(b.binary, b.flags...) }, slots, resources...)
}

func start(b *bench) ([]float64, error) {
	_ = b.plugin.Stop(syscall.SIGTERM)
	time.Sleep(rest)
	return b.startPlugin()
}

func kubeletRestart(b *bench) ([]float64, error) {
	b.kubelet.Stop()
	time.Sleep(rest)
	return b.time(b.kubelet.Start, slots, resources...)
}

func streamLost(b *bench) ([]float64, error) {
	return b.time(func() { b.kubelet.Drop("rdma/a") }, slots, "rdma/a")
}

func deviceRemoved(b *bench) ([]float64, error) {
	took, err := b.time(func() { b.host.Remove("mlx5_0") }, 0, "rdma/one")
	if err == nil {
		_, err = b.time(func() { b.host.Add(fakehost.GPUNode(8)[0]) }, slots, "rdma/one")
	}
	return took, err
}

// linkDown lets sysfs follow the link event by 120 ms, as the kernel does.
func linkDown(b *bench) ([]float64, error) {
	link, failure := netlink.LinkByName("ib0")
	set := func(change func(netlink.Link) error, state string, healthy int) ([]float64, error) {
		return b.time(func() {
			failure = errors.Join(failure, change(link))
			time.Sleep(120 * time.Millisecond)
			b.host.SetState("mlx5_0", 1, state)
		}, healthy, "rdma/one")
	}
	if failure != nil {
		return nil, failure
	}
	took, err := set(netlink.LinkSetDown, fakehost.Down, 0)
	if err != nil {
		return nil, errors.Join(err, netlink.LinkSetUp(link))
	}
	_, err = set(netlink.LinkSetUp, fakehost.Active, slots)
	return took, errors.Join(err, failure)
}

func configSaved(b *bench) ([]float64, error) {
	more := len(b.kubelet.State("rdma/a").Devices) + 1
	return b.time(func() { b.host.Write(configFile, strings.Replace(config, "1000", strconv.Itoa(more), 1)) }, more, "rdma/a")
}

// upgrade sums the gaps of one resource, while a second instance replaces the first.
func upgrade(b *bench) ([]float64, error) {
	old, before := b.plugin, b.kubelet.State("rdma/a").Downtime
	_, err := b.startPlugin()
	err = errors.Join(err, old.Stop(syscall.SIGTERM))
	time.Sleep(3 * time.Second) // kubelet notices removed sockets at its own pace
	if state := b.kubelet.State("rdma/a"); state.Live {
		return milliseconds(state.Downtime - before), err
	}
	return nil, errNever
}

func allocate(b *bench) ([]float64, error) {
	return roundTrip(func() error {
		_, err := b.kubelet.Allocate("rdma/a", "0")
		return err
	})
}

// startContainer is what the guard adds to a start, on a full node whose pods each have every adapter.
func startContainer(b *bench) ([]float64, error) {
	const pods = 110
	b.kubelet.DeletePods()
	for i := range pods {
		if _, err := b.kubelet.Admit(fmt.Sprint("pod-", i), "rdma/a", 1); err != nil {
			return nil, err
		}
	}
	return roundTrip(func() error { return b.kubelet.StartContainer("pod-0") })
}

// emptyCall is the floor under allocate: gRPC, and waking two processes.
func emptyCall(b *bench) ([]float64, error) {
	return roundTrip(func() error {
		_, err := b.kubelet.Prefer("rdma/a", nil, nil, 0)
		return err
	})
}

func roundTrip(call func() error) ([]float64, error) {
	const calls = 500
	began := time.Now()
	for range calls {
		if err := call(); err != nil {
			return nil, err
		}
	}
	return milliseconds(time.Since(began) / calls), nil
}

func idleUsage(b *bench) ([]float64, error) {
	proc := "/proc/" + strconv.Itoa(b.plugin.Pid)
	before := cpuTime(proc)
	time.Sleep(*idle)
	used := cpuTime(proc) - before
	status, err := os.ReadFile(proc + "/status")
	mebibytes := func(field string) (kibibytes float64) {
		_, value, _ := strings.Cut(string(status), "\n"+field+":")
		_, failure := fmt.Sscan(value, &kibibytes)
		err = errors.Join(err, failure)
		return kibibytes / 1024
	}
	figures := []float64{mebibytes("VmRSS"), mebibytes("RssAnon"), 100 * used.Seconds() / idle.Seconds()}
	if used == 0 {
		err = errors.New("this kernel has no schedstat")
	}
	return figures, err
}

// cpuTime reads schedstat, since the ticks in stat are too coarse for an idle process.
func cpuTime(proc string) (total time.Duration) {
	threads, _ := filepath.Glob(proc + "/task/*/schedstat")
	for _, thread := range threads {
		var onCPU time.Duration
		data, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(data), &onCPU)
		total += onCPU
	}
	return total
}
