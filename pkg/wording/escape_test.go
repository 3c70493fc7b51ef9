package wording

import "testing"

func TestNamesFromTheKernelBecomeSafeToShow(t *testing.T) {
	for _, c := range []struct{ name, valid, safe string }{
		{name: `é"0`, valid: `é"0`, safe: `é"0`},
		{name: "ib\xff", valid: `ib\xff`, safe: "ib\uFFFD"},
		{name: "ib\x1b\n", valid: "ib\x1b\n", safe: "ib\uFFFD\uFFFD"},
	} {
		if got := Valid(c.name); got != c.valid {
			t.Errorf("Valid(%q) is %q, want %q", c.name, got, c.valid)
		}
		if got := Safe(c.name); got != c.safe {
			t.Errorf("Safe(%q) is %q, want %q", c.name, got, c.safe)
		}
	}
}
