package config

import "testing"

func TestASavedConfigKeepsThePoolsThatWereServed(t *testing.T) {
	servedA := func(p Pool) bool { return p.Name == "a" }
	for name, c := range map[string]struct {
		text, served string
		faults       int
	}{
		"a key of the pool":           {text: addition{pool: `"exlude": {}`}.config(), served: "a b"},
		"a value of the pool":         {text: addition{pool: `"memlock": 5`}.config(), served: "a b"},
		"a key that closes all pools": {text: addition{top: `"exlude": {}`}.config(), served: "a"},
		"a pool that was skipped": {
			text:   pools(entry("a", ""), entry("b", `"exlude": {}`)),
			served: "a", faults: 1,
		},
	} {
		saved := Restore("saved", []byte(c.text), servedA)
		if got := poolNames(saved.Config); got != c.served || len(saved.Faults()) != c.faults {
			t.Errorf("%s: serves %q, with %v", name, got, saved.Problems)
		}
		status := Status{InForce: saved}.After(ParseVersion("c.json", []byte(c.text)))
		if got := poolNames(status.Served()); got != c.served || status.Clean() {
			t.Errorf("%s: with the same text in the file it serves %q, and is clean: %t", name, got, status.Clean())
		}
	}
}

func TestASavedConfigKeepsAFaultThatClosesNoPool(t *testing.T) {
	saved := Restore("saved", []byte(addition{top: `"setLinksUp": 5`}.config()), func(Pool) bool { return true })
	if len(saved.Faults()) != 1 {
		t.Error("got", saved.Problems)
	}
}

func TestAVersionIsUsableUnlessFaultsLeaveNoPool(t *testing.T) {
	faulty := entry("a", `"numaHints": 3`)
	for name, c := range map[string]struct {
		text   string
		usable bool
	}{
		"no problem":           {text: clean, usable: true},
		"an empty list":        {text: pools(), usable: true},
		"a warning":            {text: `{"configList": [], "note": 1}`, usable: true},
		"one pool is left":     {text: pools(faulty, entry("b", "")), usable: true},
		"every pool is faulty": {text: pools(faulty)},
		"no JSON":              {text: "{"},
	} {
		if got := ParseVersion("c.json", []byte(c.text)).Usable(); got != c.usable {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestHashStartsAsThatOfSha256sum(t *testing.T) {
	if got := (Version{Data: []byte("abc")}).Hash(); got != "ba7816bf8f01" {
		t.Error("got", got)
	}
}
