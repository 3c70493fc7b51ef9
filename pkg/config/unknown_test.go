package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// An addition is one more key in a config with the pools a and b. Only one of its fields is set.
type addition struct {
	top string
	// These go into the pool a.
	pool, selectors, exclude, health string
}

func (a addition) config() string {
	return `{"configList": [
		{"resourceName": "a", "rdmaHcaMax": 1, "selectors": {"vendors": "15b3", ` + a.selectors + `},
			"exclude": {` + a.exclude + `}, "health": {` + a.health + `}, ` + a.pool + `},
		{"resourceName": "b", "rdmaHcaMax": 1, "devices": "ib0"}], ` + a.top + `}`
}

func TestAHarmlessKeyIsAWarningAndChangesNothing(t *testing.T) {
	want, _ := parse(addition{}.config())
	for _, a := range []addition{
		{top: `"comment": ["a", "b"]`},
		{top: `"environment": "prod"`},
		{top: `"metadata": {"owner": "hpc", "env": "prod", "vendor": "nvidia"}`},
		{top: `"env": "prod"`},
		{top: `"healthPort": 8080`},
		{pool: `"network": "fabric-a"`},
		{top: `"kind": "Config"`},
		{top: `"apiVersion": "v1"`},
		{pool: `"labels": {"team": "a"}`},
		{pool: `"tags": ["fast"]`},
		{pool: `"periodicUpdateInterval": 60`},
		{pool: `"excludeTopology": true`},
		{pool: `"deviceType": "netDevice"`},
		{pool: `"devices_comment": "the first adapter"`},
		{pool: `"#exclude": {"ifNames": []}`},
		{pool: `"skipChecks": false`},
		{pool: `"health_port": 8080`},
		{pool: `"if names to use": "ib0"`},
		{selectors: `"isRdma": true`},
		{selectors: `"rootDevices": []`},
		{selectors: `"ifName": ""`},
		{selectors: `"pKeys": null`},
		{exclude: `"other": {}`},
		{exclude: `"comment": "storage"`},
		{health: `"other": null`},
		{health: `"labels": {"team": "a"}`},
	} {
		got, problems := parse(a.config())
		if len(problems) != 1 || problems[0].Fault {
			t.Errorf("%+v: got %v, want one warning", a, problems)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%+v changes the config: %s", a, diff)
		}
	}
}

func TestAFaultyKeyClosesOnlyThePoolsThatItCanAffect(t *testing.T) {
	for _, c := range []struct {
		addition
		advice, served string
	}{
		{addition: addition{pool: `"exlude": {}`}, advice: `the nearest known key is "exclude"`, served: "b"},
		{addition: addition{pool: `"rdmaHcaMaxx": 1`}, advice: `"rdmaHcaMax"`, served: "b"},
		{addition: addition{pool: `"rdma_hca_max": 1`}, advice: `"rdmaHcaMax"`, served: "b"},
		{addition: addition{pool: `"heatlh": {}`}, advice: `"health"`, served: "b"},
		{addition: addition{pool: `"pciAdresses": []`}, advice: `which belongs inside "selectors"`, served: "b"},
		{addition: addition{pool: `"maxFlaps": 1`}, advice: `it belongs inside "health"`, served: "b"},
		{addition: addition{pool: `"excludeDevices": "ib1"`}, advice: `did you mean "exclude"?`, served: "b"},
		{addition: addition{pool: `"only_if_names": "ib1"`}, advice: `did you mean "ifNames"?`, served: "b"},
		{addition: addition{pool: `"skip": ["ib1"]`}, advice: `did you mean "exclude"?`, served: "b"},
		{addition: addition{pool: `"blackList": ["ib1"]`}, advice: `did you mean "exclude"?`, served: "b"},
		{addition: addition{pool: `"exclusions": ["ib1"]`}, advice: `did you mean "exclude"?`, served: "b"},
		{addition: addition{pool: `"ignored_interfaces": ["ib1"]`}, advice: `did you mean "exclude"?`, served: "b"},
		{addition: addition{pool: `"wanteddevices": ["ib1"]`}, advice: `did you mean "devices"?`, served: "b"},
		{addition: addition{pool: `"interfaces": ["ib1"]`}, advice: `did you mean "selectors"?`, served: "b"},
		{addition: addition{pool: `"include": ["ib1"]`}, advice: `did you mean "selectors"?`, served: "b"},
		{addition: addition{pool: `"nodeAffinity": {"a": "b"}`}, advice: `did you mean "nodeSelector"?`, served: "b"},
		{addition: addition{pool: `"excludeUplink": true`}, advice: `did you mean "withholdUplink"?`, served: "b"},
		{addition: addition{pool: `"helth": false`}, advice: `"health"`, served: "b"},
		{addition: addition{selectors: `"interfaces": ["ib1"]`}, advice: "the keys here are", served: "b"},
		{addition: addition{pool: `"#exclude": {"ifNames": "ib1"}`}, advice: `"exclude"`, served: "b"},
		{addition: addition{pool: `"unless": [{"also": {"IFNAMES": "ib1"}}]`}, advice: "it holds filters", served: "b"},
		{addition: addition{pool: `"more": {"devices": ["ib1"]}`}, advice: "it holds filters", served: "b"},
		{addition: addition{selectors: `"rootDevices": ["0000:3b:00.0"]`}, advice: `"devices"`, served: "b"},
		{addition: addition{selectors: `"labels": {"gpu": "yes"}`}, advice: "the keys here are", served: "b"},
		{addition: addition{selectors: `"isVF": false`}, advice: "the keys here are", served: "b"},
		{
			addition: addition{selectors: `"exclude": {"ifNames": "ib1"}`},
			advice:   `it belongs in an entry of "configList"`, served: "b",
		},
		{addition: addition{exclude: `"ifName": "ib8"`}, advice: `"ifNames"`, served: "b"},
		{addition: addition{exclude: `"rate": 400`}, advice: "the keys here are", served: "b"},
		{addition: addition{health: `"minRate": 400`}, advice: `"minRateGbps"`, served: "b"},
		{addition: addition{health: `"maxErrors": 5`}, advice: "the keys here are", served: "b"},

		{addition: addition{top: `"periodicUpdateIntervall": 5`}, advice: `"periodicUpdateInterval"`, served: "a b"},
		{
			addition: addition{top: `"configList_old": [{"devices": ["ib1"]}]`},
			advice:   `did you mean "configList"?`, served: "a b",
		},
		{addition: addition{top: `"exclude": {"ifNames": "ib1"}`}, advice: `it belongs in an entry of "configList"`},
		{addition: addition{top: `"exlude": {}`}, advice: `"exclude"`},
		{addition: addition{top: `"vendors": ["15b3"]`}, advice: `it belongs inside "selectors"`},
		{addition: addition{top: `"defaults": {"exclude": {"ifNames": "ib1"}}`}, advice: "it holds filters"},
	} {
		got, problems := parse(c.config())
		if len(problems) != 1 || !problems[0].Fault || !strings.Contains(problems[0].Message, c.advice) {
			t.Errorf("%+v: got %v", c, problems)
		}
		if served := poolNames(got); served != c.served {
			t.Errorf("%+v: serves %q", c, served)
		}
	}
}

func TestAWarningTellsWhereAKeyOfTheTopLevelBelongs(t *testing.T) {
	_, problems := parse(addition{pool: `"setLinksUp": false`}.config())
	const want = "it is ignored here, and belongs at the top level"
	if len(problems) != 1 || !strings.HasSuffix(problems[0].Message, want) {
		t.Error("got", problems)
	}
}
