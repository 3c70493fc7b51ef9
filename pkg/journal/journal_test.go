package journal

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func start() (*Journal, *strings.Builder) {
	var out strings.Builder
	plain := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}
	return New(slog.New(slog.NewTextHandler(&out, &slog.HandlerOptions{ReplaceAttr: plain}))), &out
}

func TestOnlyChangesAreLogged(t *testing.T) {
	j, out := start()
	up, down := Entry{Subject: "port", Message: "up", Usual: true}, Entry{Subject: "port", Message: "down"}
	failure := Failure(slog.LevelError, "scan", "failed", errors.New("EIO"))
	for _, entries := range [][]Entry{{up}, {up, failure}, {up, down, failure}, {down}, {down}, {up}, nil, {up}} {
		j.Set(entries...)
	}
	if want := "msg=failed cause=EIO\nmsg=down\nmsg=recovered subject=scan\nmsg=up\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
}

func TestAFlapIsSummarisedAndHidesNothingNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, out := start()
		set := func(message string) { j.Set(Entry{Subject: "port", Message: message}) }
		for i := range 12_000 {
			set([]string{"up", "down"}[i%2])
			if i == 500 {
				set("slow")
			}
			time.Sleep(25 * time.Millisecond)
		}
		time.Sleep(time.Until(j.Due()))
		set("down")
		want := `msg=up
msg=down
msg=up
msg=down
msg="port keeps changing: repeated lines are left out until it has been steady for a minute"
msg=slow
msg="port is steady again" changesLeftOut=11996
msg=down
`
		if out.String() != want || !j.Due().IsZero() {
			t.Errorf("got\n%swant\n%s", out, want)
		}
	})
}
