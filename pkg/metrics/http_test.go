package metrics

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
)

// The daemon's tests cover the rest of this package, on real sockets.

func TestLivenessFailsWhenTheLoopIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &Endpoints{Ping: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		response := httptest.NewRecorder()
		e.handler().ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/healthz", nil))
		if response.Code != http.StatusServiceUnavailable {
			t.Errorf("got %d %s", response.Code, response.Body)
		}
	})
}
