package faults

import (
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/journal"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig/simnode"
)

const (
	configFile = "/config/config.json"
	stateDir   = "/run/state"
	stateFile  = stateDir + "/state.json"
	cdiDir     = "/var/run/cdi"
	hookDir    = "/opt/hook"
)

// A world is one or two daemons on a simulated host, beside stand-ins for kubelet and the API server.
type world struct {
	*simnode.Node
	t      *testing.T
	random *rand.Rand
	events *eventGate

	log        *os.File
	queue      *journal.Queue
	logBlocked atomic.Bool

	instances []*simnode.Daemon
	// stopped are started again, since the test keeps each one until its end.
	stopped []*simnode.Daemon
	// settlesAlone counts how often things have settled since one instance has had the node to itself.
	settlesAlone int
	goodConfig   string

	cards []*card
	// lastFileNumber is the highest that a device file has had, without its last digit.
	lastFileNumber int
	// stalled holds the function that releases each stalled file.
	stalled map[string]func()

	// pods are the running pods that hold slots. claim is nil unless a pod runs with a claim.
	pods  []*pod
	claim *claim
	// cardsOfPod has every pod that was ever admitted, since an Event can come long after a pod's end.
	cardsOfPod map[string][]int
	// readmitted holds each slot that a pod has held since kubelet's last start.
	readmitted map[heldSlot]bool

	allocations atomic.Int64
	checked     tally
}

// A tally shows that the checks have had something to check.
type tally struct {
	starts, refusals, claims, restoredClaims, podEvents int
}

func newWorld(t *testing.T, random *rand.Rand) *world {
	t.Helper()
	w := &world{
		Node:       simnode.New(t, 0).Node,
		t:          t,
		random:     random,
		stalled:    map[string]func(){},
		cardsOfPod: map[string][]int{},
		readmitted: map[heldSlot]bool{},
	}
	w.events = startEventGate(t, w.API)
	var err error
	w.log, err = os.Create(w.Path("log")) // a file, to stay out of the heap's figure
	rig.Must(t, err)
	w.queue = journal.NewQueue(logReader{w}, func(int) {})
	w.addCards()
	w.writeHookPrograms()
	w.configure(restingConfig())
	w.Kubelet.Stop()
	w.Kubelet.Tick = 50 * time.Millisecond
	w.Kubelet.Start()
	w.startInstance()
	t.Cleanup(w.end)
	return w
}

func (w *world) end() {
	w.stopAllInstances()
	w.Kubelet.Stop()
	w.endOutages()
	w.queue.Close(time.Minute)
	rig.Must(w.t, w.log.Close())
	if w.t.Failed() {
		log, _ := os.ReadFile(w.log.Name())
		w.t.Logf("The end of the log:\n%s", log[max(0, len(log)-12_000):])
	}
}

func pick[T any](w *world, from []T) T { return from[w.random.IntN(len(from))] }

// pickIfAny is for a list that depends on timing. It always draws one number, so that a seed gives the same later faults.
func pickIfAny[T any](w *world, from []T) (picked T, ok bool) {
	n := w.random.Int()
	if len(from) == 0 {
		return picked, false
	}
	return from[n%len(from)], true
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

type logReader struct{ *world }

func (r logReader) Write(lines []byte) (int, error) {
	for r.logBlocked.Load() {
		time.Sleep(time.Millisecond)
	}
	return r.log.Write(lines)
}

// fill makes each write to a folder fail.
func (w *world) fill(dir string) {
	_ = os.Rename(w.Path(dir), w.Path(dir+".away")) // it may be away already
	_ = os.Symlink("/dev/full/none", w.Path(dir))   // the daemon may be first
}

// endOutages ends the faults that last. Those of Events go on, since nothing else may depend on Events.
func (w *world) endOutages() {
	w.Kubelet.Stall(false)
	w.API.Answer(http.StatusOK)
	w.API.With(func(o *apiserver.Objects) { o.LosesAnswers, o.DeniesWatch = false, false })
	for _, dir := range []string{stateDir, cdiDir, hookDir} {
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

// glob returns the real paths of the host's files that match a pattern.
func (w *world) glob(pattern string) []string {
	paths, err := filepath.Glob(w.Path(pattern))
	rig.Must(w.t, err)
	return paths
}

func (w *world) sockets() []string { return w.glob("/var/lib/kubelet/*/rdma-*.sock") }
