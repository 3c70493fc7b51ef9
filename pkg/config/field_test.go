package config

import "testing"

func TestValuesAsPeopleTypeThemMeanTheSame(t *testing.T) {
	expectSameAsClean(t, map[string]string{
		"strings for lists": cleanWith(`["15b3"]`, `"15b3"`, `["infiniband"]`, `"IB"`),
		"quoted number":     cleanWith("63", `" 63 "`),
		"whole float":       cleanWith("63", "6.3e1"),
		"spaces and 0x":     cleanWith(`"15b3"`, `" 0x15B3"`, `"ib"`, `" ib "`),
		"empty filters":     cleanWith(`"vendors"`, `"drivers": [], "ifNames": null, "vendors"`),
		"empty settings":    cleanWith(`"selectors"`, `"devices": [], "resourcePrefix": "", "selectors"`),
	})
}
