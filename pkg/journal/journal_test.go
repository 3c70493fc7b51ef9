package journal

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// newJournal returns a journal whose lines have no time and no level.
func newJournal() (*Journal, *strings.Builder) {
	var out strings.Builder
	plain := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}
	return New(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: plain}))), &out
}

const flapStarts = `msg="port keeps changing: repeated lines are left out until it has been steady for a minute"`

func TestOnlyChangesAreLogged(t *testing.T) {
	up := Entry{Subject: "port", Message: "up", Usual: true}
	down := Entry{Subject: "port", Message: "down"}
	failure := Failure(slog.LevelError, "scan", "failed", errors.New("EIO"))
	for name, c := range map[string]struct {
		// calls holds the entries of each call of Set.
		calls [][]Entry
		want  string
	}{
		"an entry is logged once": {
			calls: [][]Entry{{down}, {down}},
			want:  "msg=down\n",
		},
		"a usual entry is logged only after another": {
			calls: [][]Entry{{up}, {down}, {up}, nil, {up}},
			want:  "msg=down\nmsg=up\n",
		},
		"the first entry of a subject counts": {
			calls: [][]Entry{{up, down}},
		},
		"the end of a failure is logged once": {
			calls: [][]Entry{{up}, {up, failure}, {up, failure}, {up}, {up}},
			want:  "msg=failed cause=EIO\nmsg=recovered subject=scan\n",
		},
		"an entry that comes back is new": {
			calls: [][]Entry{{down}, nil, {down}},
			want:  "msg=down\nmsg=down\n",
		},
		"the fact decides, if there is one": {
			calls: [][]Entry{
				{{Subject: "port", Message: "down for 1 s", Fact: "down"}},
				{{Subject: "port", Message: "down for 2 s", Fact: "down"}},
			},
			want: "msg=\"down for 1 s\"\n",
		},
	} {
		j, out := newJournal()
		for _, entries := range c.calls {
			j.Set(entries...)
		}
		if out.String() != c.want {
			t.Errorf("%s: got\n%swant\n%s", name, out, c.want)
		}
	}
}

func TestASteadyEntryIsNotLoggedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, out := newJournal()
		for range 3 {
			j.Set(Entry{Subject: "port", Message: "down"})
			time.Sleep(steadyTime)
		}
		if out.String() != "msg=down\n" {
			t.Errorf("got\n%s", out)
		}
	})
}

// flap changes a subject between up and down, and lets the clock of synctest run after each change.
func flap(j *Journal, subject string, changes int, pause time.Duration) {
	for i := range changes {
		j.Set(Entry{Subject: subject, Message: []string{"up", "down"}[i%2]})
		time.Sleep(pause)
	}
}

func TestAFlapIsSummarisedAndHidesNothingNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, out := newJournal()
		flap(j, "port", 500, 25*time.Millisecond)
		j.Set(Entry{Subject: "port", Message: "slow"})
		flap(j, "port", 11_500, 25*time.Millisecond)
		time.Sleep(time.Until(j.Due()))
		j.Set(Entry{Subject: "port", Message: "down"})
		want := `msg=up
msg=down
msg=up
msg=down
` + flapStarts + `
msg=slow
msg="port is steady again" changesLeftOut=11996
msg=down
`
		if out.String() != want {
			t.Errorf("got\n%swant\n%s", out, want)
		}
		if due := j.Due(); !due.IsZero() {
			t.Errorf("the flap has ended, but a call is due at %v", due)
		}
	})
}

func TestSlowChangesStartNoFlapButKeepOneGoing(t *testing.T) {
	const slow = steadyTime / 3
	synctest.Test(t, func(t *testing.T) {
		j, out := newJournal()
		flap(j, "port", 10, slow)
		if want := strings.Repeat("msg=up\nmsg=down\n", 5); out.String() != want {
			t.Errorf("slow changes give\n%s", out)
		}
		flap(j, "port", 10, time.Second)
		flap(j, "port", 10, slow)
		if !strings.HasSuffix(out.String(), flapStarts+"\n") {
			t.Errorf("slow changes in a flap give\n%s", out)
		}
	})
}

func TestDueIsTheEndOfTheFirstFlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, _ := newJournal()
		flap(j, "port", 6, 0)
		j.Set()
		want := time.Now().Add(steadyTime)
		time.Sleep(time.Second)
		flap(j, "other port", 6, 0)
		if got := j.Due(); !got.Equal(want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
