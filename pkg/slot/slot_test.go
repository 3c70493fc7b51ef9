package slot

import "testing"

// The tests of the device plugin hold the size of a list against gRPC.

func TestSplitTakesOnlyWhatIDGives(t *testing.T) {
	for id, want := range map[string]bool{"0": true, "0000:3b:00.0-sf8-120": true, "01": false, "+1": false, "a-": false, "": false, "GPU-ab": false} {
		if prefix, n, ok := Split(id); ok != want || ok && (Range{Prefix: prefix}).ID(n) != id {
			t.Errorf("%q gives %q, %d, %t", id, prefix, n, ok)
		}
	}
}
