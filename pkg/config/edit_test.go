package config

import (
	"testing"
)

func TestASavedConfigKeepsThePoolsThatWereServed(t *testing.T) {
	servedA := func(p Pool) bool { return p.Name == "a" }
	for name, c := range map[string]struct {
		text, served string
		faults       int
	}{
		"a key of the pool":           {text: addition{pool: `"exlude": {}`}.config(), served: "a b"},
		"a value of the pool":         {text: addition{pool: `"memlock": 5`}.config(), served: "a b"},
		"a key that closes all pools": {text: addition{top: `"exlude": {}`}.config(), served: "a"},
		"a pool that was skipped":     {text: pools(entry("a", ""), entry("b", `"exlude": {}`)), served: "a", faults: 1},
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

func TestStatusesAreEqualByTheirConfigAndTheirRefusals(t *testing.T) {
	after := func(name, text string) Status { return Status{}.After(ParseVersion(name, []byte(text))) }
	status := after("c.json", clean)
	if !status.Equal(after("c.json", clean)) || !status.Refusing("x").Equal(status.Refusing("x")) {
		t.Error("the same status differs")
	}
	for _, other := range []Status{after("d.json", clean), after("c.json", clean+" "), status.Refusing("x")} {
		if status.Equal(other) {
			t.Errorf("it is equal to %+v", other)
		}
	}
}

func TestAFileThatWasRefusedForAReasonOutsideItIsJudgedAgain(t *testing.T) {
	status := Status{}.After(ParseVersion("c.json", []byte(clean)))
	if !status.Describes("c.json", []byte(clean)) || status.Describes("c.json", []byte(clean+" ")) {
		t.Error("the status does not describe exactly its own file")
	}
	if status.Describes(Embedded, []byte(clean)) {
		t.Error("it describes the same text from another source")
	}
	if status.Refusing("pods still run").Describes("c.json", []byte(clean)) {
		t.Error("the refusal would last")
	}
}
