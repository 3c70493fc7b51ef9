package wake

import "testing"

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestSlowReaderGetsTheNewestValue(t *testing.T) {
	var l Latest[int]
	_, replaced := l.Get()
	l.Set(1)
	l.Set(2)
	if !isClosed(replaced) {
		t.Error("the reader is not told of the new value")
	}
	value, replaced := l.Get()
	if value != 2 {
		t.Errorf("got %d, want 2", value)
	}
	if isClosed(replaced) {
		t.Error("there is news without a Set")
	}
}

func TestEveryReaderIsToldOfANewValue(t *testing.T) {
	var l Latest[int]
	_, first := l.Get()
	_, second := l.Get()
	l.Set(1)
	if !isClosed(first) || !isClosed(second) {
		t.Error("a reader is not told")
	}
}
