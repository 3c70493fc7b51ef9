package deviceplugin

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestRulesOfRegistration(t *testing.T) {
	failed := func(route Route, cause cause) outcome { return outcome{route: route, failure: failure{cause: cause}} }
	streamed := func(route Route, d time.Duration) outcome {
		return outcome{route: route, failure: failure{cause: streamEnded}, streamed: true, streamTime: d}
	}
	times := func(n int, o outcome) []outcome { return slices.Repeat([]outcome{o}, n) }
	up := situation{route: Auto, registryExists: true, kubeletAnswers: true}
	away, noRegistry := situation{route: Auto, registryExists: true}, situation{route: Auto, kubeletAnswers: true}
	beside := situation{route: Auto, registryExists: true, kubeletAnswers: true, peerServes: true}
	ignored, steady := failed(Watcher, timedOut), streamed(Legacy, time.Minute)

	for name, c := range map[string]struct {
		past []outcome
		now  situation
		// want is the pause, the route and the patience.
		want string
	}{
		"start":                                  {nil, up, "0s watcher 3s"},
		"start without plugins_registry":         {nil, noRegistry, "0s legacy 15s"},
		"start beside another instance":          {nil, beside, "0s legacy 15s"},
		"a stream ends while kubelet lives":      {[]outcome{streamed(Watcher, time.Minute)}, up, "2ms legacy 15s"},
		"a stream ends with kubelet":             {[]outcome{steady}, away, "2ms watcher 3s"},
		"the watcher is ignored":                 {[]outcome{ignored}, up, "2ms legacy 15s"},
		"Register is refused a few times":        {times(6, failed(Legacy, rejected)), up, "64ms legacy 15s"},
		"and once more":                          {times(7, failed(Legacy, rejected)), up, "128ms watcher 3s"},
		"the backoff has a limit":                {times(999, failed(Legacy, kubeletAway)), situation{route: Legacy}, "5s legacy 15s"},
		"short streams back off":                 {times(4, streamed(Legacy, 99*time.Millisecond)), up, "16ms legacy 15s"},
		"a steady one resets that":               {append(times(9, failed(Legacy, rejected)), streamed(Legacy, 100*time.Millisecond)), up, "2ms legacy 15s"},
		"so does a restart":                      {append(times(9, failed(Legacy, rejected)), failed(Legacy, restartAsked)), up, "2ms legacy 15s"},
		"only Register has worked":               {[]outcome{ignored, steady}, away, "2ms watcher 100ms"},
		"and then it fails too":                  {[]outcome{ignored, steady, failed(Legacy, rejected)}, away, "4ms watcher 6s"},
		"a slow kubelet gets longer each time":   {times(2, ignored), situation{route: Watcher}, "4ms watcher 12s"},
		"up to a limit":                          {times(99, failed(Legacy, timedOut)), situation{route: Legacy}, "5s legacy 2m0s"},
		"two watchers must not drop one another": {[]outcome{streamed(Watcher, time.Minute)}, situation{route: Watcher, peerServes: true}, "1.5s watcher 3s"},
	} {
		var h history
		for _, o := range c.past {
			h = h.after(o)
		}
		if next := decide(h, c.now); fmt.Sprint(next.pause, " ", next.route, " ", next.patience) != c.want {
			t.Errorf("%s: got %+v, want %s", name, next, c.want)
		}
	}
}
