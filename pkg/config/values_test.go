package config

import (
	"testing"
	"time"
)

var valueMistakes = []mistake{
	{
		file: onePool(`"numaHints": "yes"`),
		at:   "2:14", message: `pool "ib": numaHints is "yes": write true or false`,
	},
	{
		file: cleanWith("63", "1.5"),
		at:   "1:54", message: `pool "ib": rdmaHcaMax is "1.5": write a whole number`,
	},
	{
		file: cleanWith("63", "-1"),
		at:   "1:54", message: `pool "ib": rdmaHcaMax is "-1": write a whole number`,
	},
	{
		file: cleanWith("63", `"Inf"`),
		at:   "1:54", message: `pool "ib": rdmaHcaMax is "Inf": write a whole number`,
	},
	{
		file: cleanWith(`"ib"`, `["ib"]`),
		at:   "1:34", message: `a pool: resourceName is a list: write one string`,
	},
	{
		file: `{"periodicUpdateInterval": -1, "configList": []}`,
		at:   "1:28", message: `periodicUpdateInterval is "-1": write a whole number`,
	},
}

func TestAWrongValueGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, valueMistakes) }

func TestFaultyFlagTurnsNothingOn(t *testing.T) {
	c, problems := parse(`{"setLinksUp": "no", "configList": []}`)
	if c.SetLinksUp || len(problems) != 1 {
		t.Errorf("got %t, and %v", c.SetLinksUp, problems)
	}
}

func TestAnIntervalIsInSecondsAndAFaultyOneIsTheDefault(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "5": 5 * time.Second, `"5s"`: time.Minute} {
		c, _ := parse(`{"configList": [], "periodicUpdateInterval": ` + text + "}")
		if c.RescanInterval != want {
			t.Errorf("%s gives %v, want %v", text, c.RescanInterval, want)
		}
	}
}
