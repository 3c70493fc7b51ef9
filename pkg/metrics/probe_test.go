package metrics

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
)

func TestLivenessFailsWhenTheLoopIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Endpoints{Ping: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		if response := get(t, e, "/healthz"); response.Code != http.StatusServiceUnavailable {
			t.Errorf("got %d %s", response.Code, response.Body)
		}
	})
}

func TestProbeReturnsEachReasonForNotBeingReady(t *testing.T) {
	for name, c := range map[string]struct {
		state   *State
		wantErr error
	}{
		"ready":       {state: &State{}},
		"not scanned": {wantErr: errors.New("the host has not been scanned yet")},
		"two reasons": {state: &State{Unready: []string{"first", "second"}}, wantErr: errors.New("first\nsecond")},
	} {
		t.Run(name, func(t *testing.T) {
			socket := filepath.Join(t.TempDir(), "s")
			serve(t, newEndpoints(t, c.state), socket)
			awaitLiveness(t, socket)
			if err := Probe(t.Context(), socket, "/readyz"); fmt.Sprint(err) != fmt.Sprint(c.wantErr) {
				t.Errorf("got %v, want %v", err, c.wantErr)
			}
		})
	}
}

func TestProbeTellsThatNothingAnswers(t *testing.T) {
	err := Probe(t.Context(), filepath.Join(t.TempDir(), "s"), "/healthz")
	if !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "the plugin does not answer: dial unix") {
		t.Errorf("got %v", err)
	}
}
