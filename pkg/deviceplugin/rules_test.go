package deviceplugin

import (
	"slices"
	"testing"
	"time"
)

func TestRulesOfRegistration(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	failed := func(route Route, cause cause) outcome { return outcome{route: route, failure: failure{cause: cause}} }
	streamed := func(route Route, d time.Duration) outcome {
		return outcome{route: route, failure: failure{cause: streamEnded}, streamed: true, streamTime: d}
	}
	times := func(n int, o outcome) []outcome { return slices.Repeat([]outcome{o}, n) }
	var (
		up         = situation{route: Auto, registryExists: true, kubeletAnswers: true}
		away       = situation{route: Auto, registryExists: true}
		noRegistry = situation{route: Auto, kubeletAnswers: true}
		beside     = situation{route: Auto, registryExists: true, kubeletAnswers: true, peerServes: true}

		ignored       = failed(Watcher, timedOut)
		refused       = failed(Legacy, rejected)
		steadyLegacy  = streamed(Legacy, time.Minute)
		steadyWatcher = streamed(Watcher, time.Minute)
	)

	for name, c := range map[string]struct {
		past []outcome
		now  situation
		want step
	}{
		"start": {
			now:  up,
			want: step{route: Watcher, patience: 3 * s},
		},
		"start without plugins_registry": {
			now:  noRegistry,
			want: step{route: Legacy, patience: 15 * s},
		},
		"start beside another instance": {
			now:  beside,
			want: step{route: Legacy, patience: 15 * s},
		},
		"a stream ends while kubelet lives": {
			past: []outcome{steadyWatcher},
			now:  up,
			want: step{pause: 2 * ms, route: Legacy, patience: 15 * s},
		},
		"a stream ends beside another instance": {
			past: []outcome{steadyWatcher},
			now:  beside,
			want: step{pause: 2 * ms, route: Legacy, patience: 15 * s},
		},
		"a stream ends with kubelet": {
			past: []outcome{steadyLegacy},
			now:  away,
			want: step{pause: 2 * ms, route: Watcher, patience: 3 * s},
		},
		"the watcher is ignored": {
			past: []outcome{ignored},
			now:  up,
			want: step{pause: 2 * ms, route: Legacy, patience: 15 * s},
		},
		"Register is refused a few times": {
			past: times(6, refused),
			now:  up,
			want: step{pause: 64 * ms, route: Legacy, patience: 15 * s},
		},
		"Register is refused too often": {
			past: times(7, refused),
			now:  up,
			want: step{pause: 128 * ms, route: Watcher, patience: 3 * s},
		},
		"the backoff has a limit": {
			past: times(999, failed(Legacy, kubeletAway)),
			now:  situation{route: Legacy},
			want: step{pause: 5 * s, route: Legacy, patience: 15 * s},
		},
		"short streams back off": {
			past: times(4, streamed(Legacy, 99*ms)),
			now:  up,
			want: step{pause: 16 * ms, route: Legacy, patience: 15 * s},
		},
		"a steady stream resets the backoff": {
			past: append(times(9, refused), streamed(Legacy, 100*ms)),
			now:  up,
			want: step{pause: 2 * ms, route: Legacy, patience: 15 * s},
		},
		"a restart resets the backoff": {
			past: append(times(9, refused), failed(Legacy, restartAsked)),
			now:  up,
			want: step{pause: 2 * ms, route: Legacy, patience: 15 * s},
		},
		"only Register has worked": {
			past: []outcome{ignored, steadyLegacy},
			now:  away,
			want: step{pause: 2 * ms, route: Watcher, patience: 100 * ms},
		},
		"only Register has worked, and kubelet is away": {
			past: []outcome{ignored, steadyLegacy, failed(Legacy, kubeletAway)},
			now:  away,
			want: step{pause: 4 * ms, route: Watcher, patience: 100 * ms},
		},
		"only Register has worked, and then it fails too": {
			past: []outcome{ignored, steadyLegacy, refused},
			now:  away,
			want: step{pause: 4 * ms, route: Watcher, patience: 6 * s},
		},
		"the watcher works after all": {
			past: []outcome{ignored, steadyLegacy, steadyWatcher},
			now:  away,
			want: step{pause: 2 * ms, route: Watcher, patience: 6 * s},
		},
		"a slow kubelet gets longer each time": {
			past: times(2, ignored),
			now:  situation{route: Watcher},
			want: step{pause: 4 * ms, route: Watcher, patience: 12 * s},
		},
		"a rejection gives no longer time": {
			past: []outcome{failed(Watcher, rejected)},
			now:  situation{route: Watcher},
			want: step{pause: 2 * ms, route: Watcher, patience: 3 * s},
		},
		"the patience has a limit": {
			past: times(99, failed(Legacy, timedOut)),
			now:  situation{route: Legacy},
			want: step{pause: 5 * s, route: Legacy, patience: 2 * time.Minute},
		},
		"a watcher that is alone does not wait": {
			past: []outcome{steadyWatcher},
			now:  situation{route: Watcher},
			want: step{pause: 2 * ms, route: Watcher, patience: 3 * s},
		},
		"two watchers must not drop one another": {
			past: []outcome{steadyWatcher},
			now:  situation{route: Watcher, peerServes: true},
			want: step{pause: 1500 * ms, route: Watcher, patience: 3 * s},
		},
	} {
		var h history
		for _, o := range c.past {
			h = h.after(o)
		}
		if got := decide(h, c.now); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
