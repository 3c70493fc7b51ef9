package faults

import (
	"net/http"
	"os"
	"slices"
	"strconv"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/fake/apiserver"
)

// A fault is one thing that can happen to the node.
type fault struct {
	name string
	// weight tells how often it is chosen.
	weight int
	inject func(*world)
}

const (
	// rare is for a fault whose recovery waits for one of the product's polls or back-offs.
	rare     = 1
	usual    = 3
	frequent = 9
)

var faults = []fault{
	// kubelet
	{name: "restart kubelet", weight: usual, inject: (*world).restartKubelet},
	{name: "drop a stream", weight: usual, inject: func(w *world) { w.Kubelet.Drop(pick(w, resources)) }},
	{name: "refuse", weight: usual, inject: func(w *world) { w.Kubelet.Refuse(1) }},
	{name: "stop reading", weight: usual, inject: func(w *world) { w.Kubelet.Stall(true) }},
	{name: "delete a socket", weight: usual, inject: (*world).deleteSocket},

	// Pods
	{name: "admit a pod", weight: frequent, inject: (*world).admitRandomPod},
	{name: "end a pod", weight: usual, inject: (*world).endRandomPod},
	{name: "prepare a claim", weight: frequent, inject: (*world).prepareRandomClaim},

	// The config
	{name: "SIGHUP", weight: usual, inject: func(w *world) { w.instances[0].HangUp() }},
	{name: "good reload", weight: usual, inject: func(w *world) { w.configure(w.randomConfig()) }},
	{name: "bad reload", weight: usual, inject: (*world).spoilConfig},

	// Adapters
	{name: "hot-plug", weight: usual, inject: (*world).hotPlug},
	{name: "swap two adapters", weight: usual, inject: (*world).swapAdapters},
	{name: "flap a port", weight: usual, inject: (*world).flapPort},
	{name: "break a sysfs file", weight: usual, inject: (*world).breakSysfsFile},
	{name: "stall a read", weight: usual, inject: (*world).stall},
	{name: "name an interface eth for a moment", weight: rare, inject: (*world).renameInterfaceAndBack},

	// Instances
	{name: "second instance", weight: usual, inject: (*world).startOrStopSecondInstance},
	{name: "start on a bad config", weight: rare, inject: (*world).startOnBadConfig},
	{name: "step the clock back", weight: rare, inject: (*world).restartWithTimesAhead},
	{name: "block the log", weight: usual, inject: func(w *world) { w.logBlocked.Store(true) }},

	// Files
	{name: "corrupt the state", weight: usual, inject: (*world).corruptState},
	{name: "leave no room for the state", weight: usual, inject: func(w *world) { w.fill(stateDir) }},
	{name: "leave no room for specs", weight: usual, inject: (*world).fillCDIFolder},
	{name: "empty a spec", weight: usual, inject: func(w *world) { w.damageSpec(truncate) }},
	{name: "delete a spec", weight: usual, inject: func(w *world) { w.damageSpec(os.Remove) }},
	{name: "delete the CDI folder", weight: rare, inject: (*world).deleteCDIFolder},
	{name: "leave no room for the hook", weight: rare, inject: func(w *world) { w.fill(hookDir) }},
	{name: "delete the hook", weight: rare, inject: func(w *world) { w.damageHook(os.Remove) }},
	{name: "take the hook's mode away", weight: rare, inject: func(w *world) { w.damageHook(takeModeAway) }},
	{name: "overwrite the hook", weight: rare, inject: func(w *world) { w.damageHook(overwriteProgram) }},

	// The API server
	{name: "fail the API server", weight: usual, inject: func(w *world) { w.API.Answer(http.StatusInternalServerError) }},
	{name: "deny the watch", weight: usual, inject: func(w *world) { w.API.With((*apiserver.Objects).DenyWatch) }},
	{name: "delete the slices", weight: usual, inject: func(w *world) { w.API.With((*apiserver.Objects).DeleteSlices) }},
	{name: "register the Node again", weight: usual, inject: (*world).replaceNode},
	{name: "lose answers", weight: usual, inject: (*world).loseAnswers},
	{name: "remove the conditions", weight: usual, inject: (*world).removeConditions},
	{name: "change the delay of Events", weight: usual, inject: (*world).delayEvents},
	{name: "forbid or allow Events in a namespace", weight: usual, inject: (*world).toggleForbiddenNamespace},
}

// weighted lists each fault as often as its weight says.
func weighted(all []fault) []fault {
	var deck []fault
	for _, f := range all {
		deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
	}
	return deck
}

func (w *world) deleteSocket() {
	if socket, ok := pickIfAny(w, w.sockets()); ok {
		_ = os.Remove(socket) // the daemon may be first
	}
}

func (w *world) corruptState() {
	damage := pick(w, []string{"", "{", `{"version": 1, "state": {}}`, "\x00\x00"})
	_ = os.WriteFile(w.Path(stateFile), []byte(damage), 0o644) // there may be no room
}

func (w *world) replaceNode() {
	w.API.With(func(o *apiserver.Objects) { o.ReplaceNode(strconv.Itoa(w.random.Int())) })
}

func (w *world) loseAnswers() {
	w.API.With(func(o *apiserver.Objects) { o.LosesAnswers = true })
}

func (w *world) removeConditions() {
	w.API.With(func(o *apiserver.Objects) { o.Conditions = nil })
}
