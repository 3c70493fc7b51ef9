package cli

import (
	"testing"
	"time"
)

func TestBootTimeIsInThePastAndMonotonic(t *testing.T) {
	boot := bootTime()
	if boot.IsZero() || !boot.Before(time.Now()) {
		t.Errorf("the host booted at %v", boot)
	}
	if boot.String() == boot.Round(0).String() { // Round(0) strips the reading
		t.Errorf("%v has no monotonic clock reading", boot)
	}
}
