package kubectl

import (
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachNodeIsAskedOnceAndOnlySomeAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		calls := make([]atomic.Int32, 2*workers+1)
		inParallel(t.Context(), io.Discard, "", len(calls), func(i int) {
			calls[i].Add(1)
			time.Sleep(time.Second)
		})
		for i := range calls {
			if n := calls[i].Load(); n != 1 {
				t.Errorf("%d was called %d times", i, n)
			}
		}
		expectEqual(t, time.Since(began).String(), "3s")
	})
}

func TestProgressKeepsToOneLineAndWipesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var terminal strings.Builder
		stop := showProgress(&terminal, func() string { return "1 of 2" })
		time.Sleep(150 * time.Millisecond)
		stop()
		expectEqual(t, terminal.String(), "\r1 of 2\r1 of 2\r      \r")
	})
}
