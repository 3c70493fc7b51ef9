package node

import (
	"log/slog"
	"testing"
)

func TestPausesDoubleUpToTheirLimitAndASuccessShortensThem(t *testing.T) {
	retry := NewRetry(slog.New(slog.DiscardHandler), "a task", "it fails")
	for range 2 {
		limit := minPause
		for try := range 20 {
			if pause := retry.Pause(); pause < limit/2 || pause > limit {
				t.Errorf("pause %d is %v, and not between half of %v and all of it", try, pause, limit)
			}
			limit = min(2*limit, maxPause)
		}
		retry.Succeeded()
	}
}
