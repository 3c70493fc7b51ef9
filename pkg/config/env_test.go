package config

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

var envMistakes = []mistake{
	{
		file: onePool(`"env": ["A=b"]`),
		at:   "2:8", message: `pool "ib": env is a list: write variables`,
	},
	{
		file: onePool(`"env": {"A-B": "x"}`),
		at:   "2:16", message: `pool "ib": env's "A-B" cannot be a variable`,
	},
	{
		file: onePool(`"env": {"RDMA_DEVICES_X": "x"}`),
		at:   "2:27", message: `pool "ib": env's "RDMA_DEVICES_X" starts with RDMA_DEVICES_`,
		beyondSchema: true,
	},
	{
		file: onePool(`"env": {"A": null}`),
		at:   "2:14", message: `pool "ib": env's "A" is null: write one string`,
	},
	{
		file: onePool(`"env": {"A": ["b"]}`),
		at:   "2:14", message: `pool "ib": env's "A" is a list: write one string`,
	},
	{
		file: onePool(`"env": {"A": "\u0000"}`),
		at:   "2:14", message: `pool "ib": env's "A" is "\x00": write at most 4096 bytes, and no NUL`,
		beyondSchema: true,
	},
	{
		file: onePool(`"env": {"A": "{device}"}`),
		at:   "2:14", message: `pool "ib": env's "A" is "{device}": "{device}" is not a placeholder`,
		beyondSchema: true,
	},
}

func TestAWrongVariableGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, envMistakes) }

func TestEnvKeepsPlaceholdersAndOtherBraces(t *testing.T) {
	got := poolWith(t, `"env": {"A": "{devices};{ports}", "B": "{\"a\": 1}", "C": 5}`).Env
	want := map[string]string{"A": "{devices};{ports}", "B": `{"a": 1}`, "C": "5"}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLimitsOfAVariableHoldExactly(t *testing.T) {
	for _, c := range []struct{ nameLength, valueLength, faults int }{
		{nameLength: 255, valueLength: 4096, faults: 0},
		{nameLength: 256, valueLength: 1, faults: 1},
		{nameLength: 1, valueLength: 4097, faults: 1},
	} {
		name, value := strings.Repeat("A", c.nameLength), strings.Repeat("b", c.valueLength)
		_, problems := parse(onePool(fmt.Sprintf(`"env": {%q: %q}`, name, value)))
		if len(problems) != c.faults {
			t.Errorf("%+v: got %v", c, problems)
		}
	}
}
