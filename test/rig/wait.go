// Package rig has what the tests share: one way to start a process, to start a
// daemon on a simulated node, and to wait.
package rig

import (
	"errors"
	"testing"
	"time"
)

// Patience bounds each wait. A busy machine is many times slower than an idle one.
const Patience = time.Minute

// Poll tries until there is no error. If the time is up first, it returns the last error.
func Poll(limit, pause time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(pause) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Eventually ends the test unless try stops returning an error.
func Eventually(tb testing.TB, try func() error) {
	tb.Helper()
	Must(tb, Poll(Patience, 10*time.Millisecond, try))
}

// Await ends the test unless the condition comes to hold.
func Await(tb testing.TB, what string, condition func() bool) {
	tb.Helper()
	Eventually(tb, func() error {
		if condition() {
			return nil
		}
		return errors.New("waited in vain for " + what)
	})
}

// Must ends the test if there is an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
