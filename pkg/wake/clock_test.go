package wake

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollersThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := time.Now().Add(Until(Tick))
		time.Sleep(Tick / 3)
		second := time.Now().Add(Until(Tick))
		if !second.Equal(first) {
			t.Errorf("they wake at %v and %v", first, second)
		}
	})
}

func TestSleepTellsWhetherItsContextHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !Sleep(ctx, time.Second) {
			t.Error("a whole sleep reports false")
		}
		if Sleep(ctx, time.Hour) {
			t.Error("a sleep that was cut short reports true")
		}
		if Sleep(ctx, 0) {
			t.Error("a sleep after the end of the context reports true")
		}
	})
}
