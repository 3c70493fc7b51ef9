package deviceplugin

import "time"

// A Route is a way to register.
type Route string

// The routes.
const (
	// Auto is Watcher where that works, and Legacy where it does not or is slower.
	Auto Route = "auto"
	// Watcher puts a socket in plugins_registry, for kubelet to find.
	Watcher Route = "watcher"
	// Legacy calls Register on kubelet.sock.
	Legacy Route = "legacy"
)

const (
	// minPause lets kubelet finish with the last stream. Up to 1.36 it keeps one client
	// per resource, and would drop a new one that came before it had dropped the old.
	minPause = 2 * time.Millisecond
	maxPause = 5 * time.Second
	// steadyStream is how long a stream must last to reset the backoff, and to replace an older stream.
	steadyStream = 100 * time.Millisecond
	// registerTries is how often Auto calls Register before it goes back to the watcher.
	registerTries = 7
	// watcherTick outlasts the second in which kubelet acts on a change in plugins_registry.
	watcherTick = 1500 * time.Millisecond

	// A running kubelet gets this long to open a stream. Each timeout doubles it, up to maxPatience.
	watcherPatience  = 3 * time.Second
	registerPatience = 15 * time.Second
	maxPatience      = 2 * time.Minute
	// dropTime is how long kubelet may be unconnected between its consent and a stream. Up to
	// 1.24 it connects only after it has agreed, and up to 1.36 it can drop a new client.
	dropTime = time.Second
	// shortPatience is for a kubelet that ignores plugins_registry and answers Register.
	shortPatience = 100 * time.Millisecond
)

// A cause is the kind of reason for which an attempt ended.
type cause int

const (
	stopped cause = iota
	restartAsked
	streamEnded
	dropped
	socketDeleted
	peerGone
	timedOut
	kubeletAway
	cannotListen
	rejected
)

// A failure is a cause with its message.
type failure struct {
	cause cause
	err   error
}

// An outcome tells how an attempt went.
type outcome struct {
	failure
	route      Route
	streamed   bool
	streamTime time.Duration
	// kubeletStart is that of the kubelet that was running when the attempt began.
	kubeletStart time.Time
}

func (o outcome) steady() bool { return o.streamTime >= steadyStream }

// A history is what the rules remember of earlier attempts. It is zero at start.
type history struct {
	last outcome
	// failures counts the attempts since the last steady stream, with the one that had it.
	failures int
	// timeouts counts those in which no stream came in time, by route.
	watcherTimeouts, registerTimeouts int
	// onlyRegisterWorks tells that Register gave a stream after the watcher did not.
	onlyRegisterWorks bool
}

func (h history) after(o outcome) history {
	h.last = o
	h.failures++
	if o.steady() || o.cause == restartAsked {
		h.failures = 1
	}
	switch {
	case o.streamed && o.route == Watcher:
		h.onlyRegisterWorks = false
	case o.streamed:
		h.onlyRegisterWorks = h.watcherTimeouts > 0
	case o.cause == timedOut && o.route == Watcher:
		h.watcherTimeouts++
	case o.route == Legacy:
		h.onlyRegisterWorks = h.onlyRegisterWorks && o.cause == kubeletAway
		if o.cause == timedOut {
			h.registerTimeouts++
		}
	}
	return h
}

// A situation is the present state of the node.
type situation struct {
	// route is the one that the operator chose.
	route                          Route
	registryExists, kubeletAnswers bool
	// peerServes tells that another instance serves the same resource.
	peerServes bool
}

// A step is the next attempt.
type step struct {
	// pause comes before it, and patience is how long it waits for a stream.
	pause, patience time.Duration
	route           Route
}

// decide holds all rules of registration.
func decide(h history, now situation) step {
	next := step{route: now.route}
	if now.route == Auto {
		next.route = Watcher
		isRegisterBetter := now.kubeletAnswers && preferRegister(h, now)
		if !now.registryExists || isRegisterBetter {
			next.route = Legacy
		}
	}

	if h.failures > 0 {
		next.pause = doubled(minPause, h.failures-1, maxPause)
	}
	if now.route == Watcher && h.last.streamed && now.peerServes {
		// Up to 1.36, kubelet answers the removal of our socket by dropping the other
		// instance. At the same pace as that, we would drop each other forever.
		next.pause = max(next.pause, watcherTick)
	}

	switch {
	case next.route == Legacy:
		next.patience = doubled(registerPatience, h.registerTimeouts, maxPatience)
	case now.route == Auto && h.onlyRegisterWorks:
		next.patience = shortPatience
	default:
		next.patience = doubled(watcherPatience, h.watcherTimeouts, maxPatience)
	}
	return next
}

// preferRegister tells when Register is the better route. The watcher takes up
// to a second, and a pod that reaches kubelet in a gap fails permanently.
func preferRegister(h history, now situation) bool {
	switch {
	case h.last.streamed || h.last.route == Watcher:
		return true
	case h.last.route == Legacy:
		// kubelet drops whoever is connecting when it sees our old watcher socket gone.
		return h.failures < registerTries
	}
	// This is the first attempt. If another instance runs, its exit may end our
	// stream, and removing a watcher socket then would cause a second gap.
	return now.peerServes
}

func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	const enough = 20 // to pass every limit without an overflow
	return min(d<<min(times, enough), limit)
}
