package wake

import "testing"

func TestSignalsThatWaitCountAsOne(t *testing.T) {
	s := NewSignal()
	s.Notify()
	s.Notify()
	if len(s) != 1 {
		t.Errorf("%d are waiting", len(s))
	}
}
