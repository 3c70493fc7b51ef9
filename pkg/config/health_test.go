package config

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var healthMistakes = []mistake{
	{
		file: onePool(`"health": {"gracePeriodSeconds": "30s"}`),
		at:   "2:34", message: `pool "ib": gracePeriodSeconds is "30s": write a whole number, from 0 up, with no unit`,
	},
	{
		file: onePool(`"health": {"minRateGbps": "400G"}`),
		at:   "2:27", message: `pool "ib": minRateGbps is "400G": write a number of Gb/s`,
	},
	{
		file: onePool(`"health": {"minRateGbps": "NaN"}`),
		at:   "2:27", message: `pool "ib": minRateGbps is "NaN": write a number of Gb/s`,
	},
	{
		file: onePool(`"health": {"minRateGbps": -1}`),
		at:   "2:27", message: `pool "ib": minRateGbps is "-1": write a number of Gb/s`,
	},
	{
		file: onePool(`"health": {"maxFlaps": -1}`),
		at:   "2:24", message: `pool "ib": maxFlaps is "-1": write a whole number`,
	},
	{
		file: onePool(`"health": {"minActiveDevices": 0}`),
		at:   "2:32", message: `pool "ib": minActiveDevices, unless "all", is "0": write a whole number, from 1 up`,
	},
}

func TestAWrongHealthRuleGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, healthMistakes) }

func TestHealthIsRulesOrASwitch(t *testing.T) {
	const grace = 10 * time.Second
	for _, c := range []struct {
		text string
		want *Health
	}{
		{text: `null`, want: &Health{MinActive: 1, Grace: grace, OnlyDownCounts: true}},
		{text: `false`, want: nil},
		{text: `true`, want: &Health{MinActive: 1, Grace: grace}},
		{text: `{}`, want: &Health{MinActive: 1, Grace: grace}},
		{text: `{"minActiveDevices": 3}`, want: &Health{MinActive: 3, Grace: grace}},
		{text: `{"minActiveDevices": "ALL", "gracePeriodSeconds": 0}`, want: &Health{MinActive: AllDevices}},
		{text: `{"minRateGbps": "2.5"}`, want: &Health{MinActive: 1, Grace: grace, MinRateGbps: 2.5}},
		{text: `{"maxFlaps": 0}`, want: &Health{MinActive: 1, Grace: grace, LimitsFlaps: true}},
	} {
		if diff := cmp.Diff(c.want, poolWith(t, `"health": `+c.text).Health); diff != "" {
			t.Errorf("%s: %s", c.text, diff)
		}
	}
}
