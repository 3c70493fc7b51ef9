package config

import "testing"

func TestWhichConfigAnEditLeavesInForce(t *testing.T) {
	good := pools(entry("a", ""))
	onlyFaulty := pools(entry("a", `"exlude": {}`))
	partlyFaulty := pools(entry("a", `"heatlh": {}`), entry("b", ""))
	faultHasMoved := pools(entry("c", ""), entry("a", `"heatlh": {}`))
	faultIsDoubled := pools(entry("a", `"heatlh": {}, "heatlh": {}`), entry("b", ""))
	for name, c := range map[string]struct {
		before, edit, want string
		// embedded tells that the config before is the embedded default.
		embedded bool
		clean    bool
	}{
		"a good edit":                  {before: good, edit: clean, want: clean, clean: true},
		"a new fault":                  {before: good, edit: onlyFaulty, want: good},
		"no JSON":                      {before: good, edit: "{", want: good},
		"an empty list is kept":        {before: pools(), edit: onlyFaulty, want: pools()},
		"there is nothing to keep":     {before: onlyFaulty, edit: partlyFaulty, want: partlyFaulty},
		"another fault":                {before: partlyFaulty, edit: onlyFaulty, want: partlyFaulty},
		"an old fault on another line": {before: partlyFaulty, edit: faultHasMoved, want: faultHasMoved},
		"an old fault twice":           {before: partlyFaulty, edit: faultIsDoubled, want: partlyFaulty},
		"the default is not kept":      {embedded: true, before: good, edit: onlyFaulty, want: onlyFaulty},
		"not even for no JSON":         {embedded: true, before: good, edit: "{", want: ""},
	} {
		before := ParseVersion("c.json", []byte(c.before))
		if c.embedded {
			before.Name = Embedded
		}
		status := Status{InForce: before}.After(ParseVersion("c.json", []byte(c.edit)))
		if got := string(status.InForce.Data); got != c.want || status.Clean() != c.clean {
			t.Errorf("%s: it leaves %s, and is clean: %t", name, got, status.Clean())
		}
		if isRefused := c.want != c.edit; isRefused != (len(status.Refusals) > 0) {
			t.Errorf("%s: the refusals are %q", name, status.Refusals)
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

func TestAnEmptyFileIsJudgedOnce(t *testing.T) {
	before := Status{}.Refusing("the file is missing")
	if before.Describes("c.json", nil) {
		t.Error("the empty file would not be judged")
	}
	if !before.After(ParseVersion("c.json", nil)).Describes("c.json", nil) {
		t.Error("the empty file would be judged again")
	}
}
