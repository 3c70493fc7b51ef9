package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

var keyMistakes = []mistake{
	{
		file: onePool(`"numaHint": true`),
		at:   "2:1", message: `pool "ib": the key "numaHint" is unknown: the nearest known key is "numaHints"`,
	},
	{
		file: onePool(`"vendors": ["15b3"]`),
		at:   "2:1", message: `pool "ib": the key "vendors" is unknown: it belongs inside "selectors"`,
	},
	{
		file: onePool(`"a\nb": 1`),
		at:   "2:1", message: `pool "ib": the key "a\nb" is unknown: it is ignored`,
		isWarning: true,
	},
	{
		file: onePool(`"note": 1`),
		at:   "2:1", message: `pool "ib": the key "note" is unknown: it is ignored. To write a comment, use //`,
		isWarning: true,
	},
	{
		file: onePool(`"exclude": ["ib8"]`),
		at:   "2:12", message: `pool "ib": exclude is a list: write an object`,
	},
	{
		file: onePool(`"exclude": {"ifNames": "a", "ifNames": "b"}`),
		at:   "2:29", message: `pool "ib": exclude has ifNames twice`,
		beyondSchema: true,
	},
	{
		file: onePool(`"rdmaHcaMax": 6`),
		at:   "2:1", message: `pool "ib": rdmaHcaMax is given twice, and the later one counts`,
		isWarning: true,
	},
}

func TestAWrongKeyGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, keyMistakes) }

func TestCommentKeysAndTheCaseOfKeysChangeNothing(t *testing.T) {
	expectSameAsClean(t, map[string]string{
		"keys in any case":     cleanWith("configList", "CONFIGLIST", "rdmaHcaMax", "rdmahcamax", "vendors", "Vendors"),
		"a comment in a pool":  cleanWith(`"vendors"`, `"_why": ["a", "b"], "vendors"`),
		"a comment at the top": cleanWith(`{"configList"`, `{"_exclude": {}, "configList"`),
		"schema reference":     cleanWith(`{"configList"`, `{"$schema": "config.schema.json", "configList"`),
	})
}

func TestRepeatedKeysMeanWhatTheyDoToEncodingJSON(t *testing.T) {
	got, problems := parse(pools(`{
		"resourceName": "x", "resourceName": "ib",
		"rdmaHcaMax": 63, "rdmaHcaMax": null,
		"numaHints": {}, "numaHints": false,
		"exclude": "a", "exclude": {},
		"selectors": {"vendors": ["15b3"], "drivers": ["ice"]},
		"selectors": {"linkTypes": ["infiniband"], "drivers": null}}`))
	if diff := cmp.Diff(parseClean(t, clean), got); diff != "" || len(problems) != 6 {
		t.Error(diff, problems)
	}
}
