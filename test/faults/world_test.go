package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/inventory"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/pool"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/report"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	fakehost "github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/host"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const (
	configFile = "/config/config.json"
	stateDir   = "/run/state"
	cdiDir     = "/var/run/cdi"
)

var (
	adapters  = fakehost.GPUNode(6)
	resources = []string{"rdma/even", "rdma/odd"}
)

// A world is one or two daemons on a simulated host, beside a stand-in kubelet.
type world struct {
	*simnode.Node
	t          *testing.T
	random     *rand.Rand
	log        *os.File
	queue      *journal.Queue
	logBlocked atomic.Bool
	// stalled holds the function that releases each stalled file.
	stalled   map[string]func()
	instances []*simnode.Daemon
	// stopped are started again, since the test keeps each one until its end.
	stopped    []*simnode.Daemon
	goodConfig string
	plugs      int

	allocations atomic.Int64
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	t.Helper()
	w := &world{Node: simnode.New(t, 0).Node, t: t, random: random, goodConfig: restingConfig, stalled: map[string]func(){}}
	var err error
	if w.log, err = os.Create(w.Path("log")); err != nil { // a file, to stay out of the heap's figure
		t.Fatal(err)
	}
	w.queue = journal.NewQueue(logReader{w}, func(int) {})
	for _, a := range adapters {
		w.plug(a)
	}
	w.Write(configFile, w.goodConfig)
	w.Kubelet.Stop()
	w.Kubelet.Tick = 50 * time.Millisecond
	w.Kubelet.Start()
	w.startInstance()
	t.Cleanup(func() {
		for len(w.instances) > 0 {
			w.stopInstance(0)
		}
		w.Kubelet.Stop()
		w.endOutages()
		w.queue.Close(time.Minute)
		if log, _ := os.ReadFile(w.log.Name()); w.log.Close() != nil || t.Failed() {
			t.Logf("The end of the log:\n%s", log[max(0, len(log)-12_000):])
		}
	})
	return w
}

type logReader struct{ *world }

func (r logReader) Write(lines []byte) (int, error) {
	for r.logBlocked.Load() {
		time.Sleep(time.Millisecond)
	}
	return r.log.Write(lines)
}

func (w *world) stall() {
	if dir := w.Dir(pick(w, adapters).Name); dir != "" && w.stalled[dir] == nil {
		w.stalled[dir] = w.Hang(dir + "/ports/1/state")
	}
}

// fill makes each write to a folder fail.
func (w *world) fill(dir string) {
	_ = os.Rename(w.Path(dir), w.Path(dir+".away")) // it may be away already
	_ = os.Symlink("/dev/full/none", w.Path(dir))   // the daemon may be first
}

// endOutages ends the faults that last.
func (w *world) endOutages() {
	w.Kubelet.Stall(false)
	w.API.Answer(http.StatusOK)
	w.API.With(func(o *apiserver.Objects) { o.LosesAnswers, o.DeniesWatch = false, false })
	for _, dir := range []string{stateDir, cdiDir} {
		if _, err := os.Readlink(w.Path(dir)); err == nil {
			w.Delete(dir)
		}
		w.Delete(dir + ".away")
	}
	w.logBlocked.Store(false)
	for _, release := range w.stalled {
		release()
	}
	clear(w.stalled)
}

func (w *world) startInstance() {
	if len(w.stopped) == 0 {
		w.stopped = append(w.stopped, w.NewDaemon().WithDRA())
	}
	d := w.stopped[0]
	w.stopped = slices.Delete(w.stopped, 0, 1)
	d.Options.StateDir, d.Options.Config.Path, d.Options.ProbeSocket = stateDir, w.Path(configFile), ""
	d.Options.Log = slog.New(slog.NewTextHandler(w.queue, nil)).With("instance", fmt.Sprintf("%p", d))
	d.Options.ReportToNode = true
	d.Start()
	d.HangUp() // taken once it has read its config
	w.instances = append(w.instances, d)
}

func (w *world) stopInstance(i int) {
	w.instances[i].Stop()
	w.stopped = append(w.stopped, w.instances[i])
	w.instances = slices.Delete(w.instances, i, i+1)
}

// restartWithTimesAhead leaves what a clock that steps back does: saved times in the future.
func (w *world) restartWithTimesAhead() {
	for len(w.instances) > 0 {
		w.stopInstance(0)
	}
	var saved struct{ State json.RawMessage }
	if data, err := os.ReadFile(w.Path(stateDir + "/state.json")); err == nil && json.Unmarshal(data, &saved) == nil {
		state := regexp.MustCompile(`"2(\d{3}-\d\d-\d\dT)`).ReplaceAll(saved.State, []byte(`"3$1`))
		w.Write(stateDir+"/state.json", fmt.Sprintf(`{"version": 1, "checksum": %d, "state": %s}`, crc32.ChecksumIEEE(state), state))
	}
	w.Write(configFile, w.goodConfig)
	w.startInstance()
}

// expectSoundNode repairs every adapter, and waits until the Node says so.
func (w *world) expectSoundNode() {
	for _, a := range adapters {
		w.Remove(a.Name)
		w.plug(a)
	}
	w.settle()
	rig.Must(w.t, rig.Poll(3*time.Minute, time.Second, func() error {
		for _, kind := range []string{report.Healthy, report.ConfigOK} {
			if condition := w.API.Condition(kind); !strings.HasPrefix(condition, "True") {
				return fmt.Errorf("%s is %q", kind, condition)
			}
		}
		return nil
	}))
}

// awaitConfig makes each instance read the file: the second signal is taken once the first is done with.
func (w *world) awaitConfig() {
	for _, i := range slices.Concat(w.instances, w.instances) {
		i.HangUp()
	}
}

const restingConfig = `{"configList": [
	{"resourceName": "even", "rdmaHcaMax": 9, "apis": ["devicePlugin", "dra"], "exclude": {"ifNames": "eth*"}, "selectors": {"rdmaDevices": "mlx5_[024]"}},
	{"resourceName": "odd", "rdmaHcaMax": 9, "apis": ["devicePlugin", "dra"], "exclude": {"ifNames": "eth*"}, "selectors": {"rdmaDevices": "mlx5_[135]"}}]}`

func (w *world) randomConfig() string {
	entries := []string{
		`{"resourceName": "even", "selectors": {"rdmaDevices": "mlx5_[024]"}`,
		`{"resourceName": "odd", "selectors": {"rdmaDevices": "mlx5_[135]"}`,
	}
	for i := range entries {
		entries[i] += fmt.Sprintf(`, "apis": ["devicePlugin", "dra"], "exclude": {"ifNames": "eth*"}, "rdmaHcaMax": %d, "numaHints": %t, "allocationMode": %q, "health": %s}`,
			pick(w, []int{1, 5, 50, 3000}), w.random.IntN(2) == 0, pick(w, []string{"allDevices", "perDevice"}),
			pick(w, []string{"false", `{"gracePeriodSeconds": 0}`, `{"gracePeriodSeconds": 1, "minActiveDevices": 2}`}))
	}
	if w.random.IntN(5) == 0 {
		entries = entries[1:]
	}
	return `{"periodicUpdateInterval": 0, "configList": [` + strings.Join(entries, ",") + "]}"
}

// settle waits until kubelet's Healthy slots, and the slices, are those that explain gives for the last good config.
func (w *world) settle() {
	w.endOutages()
	if w.random.IntN(30) == 0 { // now and then a read stays stalled past its deadline
		w.stall()
		defer w.endOutages()
	}
	w.awaitTruth()
}

// awaitTruth stalls no read. A stuck adapter keeps its last names, so a rename must be seen before that.
func (w *world) awaitTruth() {
	c, _ := config.Parse("good", []byte(w.goodConfig))
	host, err := inventory.Scan(w.Root, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	snapshot := pool.Settle(pool.Input{Config: c, Host: host, APIs: map[config.API]string{config.DevicePlugin: "", config.DRA: ""}}, time.Now())
	var got, want []string
	var wrong string
	err = w.Kubelet.Await(time.Minute, func() bool {
		for _, resource := range resources {
			p, state := snapshot.Pool(resource), w.Kubelet.State(resource)
			if got, want = state.Healthy(), healthyIDs(p); state.Live != (p != nil) || !slices.Equal(got, want) {
				wrong = fmt.Sprintf("%s (live: %t, on %s)", resource, state.Live, state.Socket)
				return false
			}
			if devices := w.API.Devices(draPool(resource)); p == nil && len(devices) > 0 || p != nil && len(devices) != p.Claimable() {
				wrong = fmt.Sprintf("%s (its slices have %v)", resource, devices)
				return false
			}
		}
		return w.Kubelet.Unprepare("claim") == nil
	})
	if err != nil {
		w.t.Fatalf("%s: kubelet has %d Healthy slots and explain %d, for %s\n%+v", wrong, len(got), len(want), w.goodConfig, w.sockets())
	}
}

func draPool(resource string) string {
	return apiserver.NodeName + "/" + strings.Replace(resource, "/", "-", 1)
}

func healthyIDs(p *pool.Pool) []string {
	if p == nil {
		return nil
	}
	var ids []string
	for _, r := range p.Slots {
		for n := r.First; r.Healthy && n < r.End; n++ {
			ids = append(ids, r.ID(n))
		}
	}
	return ids
}

// plug adds an adapter whose file numbers end in its own, so that a file's name tells its owner.
func (w *world) plug(a fakehost.Adapter) {
	w.plugs++
	w.NumberFilesFrom(w.plugs*10 + int(a.Name[len(a.Name)-1]-'0'))
	w.Add(a)
}

func ownerOf(file string) string { return "mlx5_" + file[len(file)-1:] }

func checkGrant(response *v1beta1.ContainerAllocateResponse, parity int) error {
	var devices []string
	for _, list := range response.GetEnvs() {
		devices = strings.Split(list, ",")
	}
	for _, device := range devices {
		if int(device[len(device)-1]-'0')%2 != parity {
			return fmt.Errorf("%s is outside the pool", device)
		}
	}
	for _, file := range response.GetDevices() {
		if name := path.Base(file.GetHostPath()); name != "rdma_cm" && !slices.Contains(devices, ownerOf(name)) {
			return fmt.Errorf("%s belongs to %s", name, ownerOf(name))
		}
	}
	if len(devices) == 0 {
		return errors.New("no device was given")
	}
	return nil
}

func (w *world) sockets() []string {
	sockets, _ := filepath.Glob(w.Path("/var/lib/kubelet/*/rdma-*.sock"))
	return sockets
}
