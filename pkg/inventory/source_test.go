package inventory

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestStuckSourceHasOneReadInFlightAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s source[int]
		release := make(chan struct{})
		slow := func(_ int, set func(int)) {
			<-release
			set(1)
		}
		quick := func(last int, set func(int)) { set(last + 1) }
		expect := func(when string, want reading[int]) {
			t.Helper()
			synctest.Wait()
			if got := s.get(); got != want {
				t.Errorf("%s: got %+v, want %+v", when, got, want)
			}
		}

		go s.read(slow)()
		expect("during the read", reading[int]{busy: true, deadline: time.Now().Add(readDeadline)})
		time.Sleep(readDeadline)
		expect("at the deadline", reading[int]{busy: true, late: true})
		if s.read(quick) != nil {
			t.Error("it takes a second read")
		}
		close(release)
		expect("after a late answer", reading[int]{value: 1, known: true, late: true})
		s.read(quick)()
		expect("after an answer in time", reading[int]{value: 2, known: true})
	})
}
