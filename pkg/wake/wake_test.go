package wake

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowReaderGetsTheNewestValue(t *testing.T) {
	var l Latest[int]
	_, replaced := l.Get()
	l.Set(1)
	l.Set(2)
	<-replaced
	value, replaced := l.Get()
	select {
	case <-replaced:
		t.Error("there is news without a Set")
	default:
		if value != 2 {
			t.Errorf("got %d", value)
		}
	}
}

func TestSignalsThatWaitCountAsOne(t *testing.T) {
	s := NewSignal()
	s.Notify()
	if s.Notify(); len(s) != 1 {
		t.Errorf("%d are waiting", len(s))
	}
}

func TestPollersThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := time.Now().Add(Until(Tick))
		time.Sleep(Tick / 3)
		if second := time.Now().Add(Until(Tick)); !second.Equal(first) {
			t.Errorf("they wake at %v and %v", first, second)
		}
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !Sleep(ctx, time.Second) || Sleep(ctx, time.Hour) || Sleep(ctx, 0) {
			t.Error("Sleep does not tell whether its context has ended")
		}
	})
}
