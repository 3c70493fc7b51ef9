package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

var topLevelMistakes = []mistake{
	{
		file: `{"kind": "ConfigMap", "data": {}}`,
		at:   "1:1", message: `this is a Kubernetes manifest: check it with "validate --manifest"`,
	},
	{
		file: `{"resourceName": "ib"}`,
		at:   "1:1", message: `a pool stands at the top level`,
	},
	{
		file: `[{"resourceName": "ib"}]`,
		at:   "1:1", message: `a list stands at the top level`,
	},
	{
		file: `{"configList": null}`,
		at:   "1:1", message: `there is no configList`,
	},
	{
		file: `{}`,
		at:   "1:1", message: `there is no configList`,
	},
	{
		file: `"text"`,
		at:   "1:1", message: `there is no configList`,
	},
	{
		file: `{"resourceList": []}`,
		at:   "1:1", message: `resourceList is the SR-IOV plugin's key`,
	},
	{
		file: `{"pfNetdevices": ["ib0"]}`,
		at:   "1:1", message: `this format with pfNetdevices has no configList`,
	},
}

func TestAMistakeAtTheTopLevelGetsItsPlaceAndItsFix(t *testing.T) {
	expectMistakes(t, topLevelMistakes)
}

func TestDefaults(t *testing.T) {
	want := &Config{
		RescanInterval: time.Minute,
		SetLinksUp:     true,
		Pools: []Pool{{
			Prefix:       "rdma",
			Name:         "ib",
			Slots:        63,
			Include:      selector.Selector{selector.Vendors: {"15b3"}, selector.LinkTypes: {"infiniband"}},
			Exclude:      selector.Selector{},
			NodeSelector: map[string]string{},
			Health:       &Health{MinActive: 1, Grace: 10 * time.Second, OnlyDownCounts: true},
			DeviceFiles:  []rdma.FileKind{rdma.Uverbs, rdma.RDMACM, rdma.Ucm},
			APIs:         []API{DevicePlugin},
		}},
	}
	if diff := cmp.Diff(want, parseClean(t, clean)); diff != "" {
		t.Error(diff)
	}
}

// expectSameAsClean takes files by their names.
func expectSameAsClean(t *testing.T, files map[string]string) {
	t.Helper()
	want := parseClean(t, clean)
	for name, text := range files {
		got, problems := parse(text)
		if diff := cmp.Diff(want, got); diff != "" || len(problems) > 0 {
			t.Errorf("%s: %v %s", name, problems, diff)
		}
	}
}

func TestAnEmptyConfigListIsUsable(t *testing.T) {
	if parseClean(t, pools()) == nil {
		t.Error("there is no config")
	}
}

func TestAMisspeltConfigListGetsAHint(t *testing.T) {
	_, problems := parse(`{"confgList": []}`)
	if len(problems) != 2 || !strings.Contains(problems[1].Message, `the nearest known key is "configList"`) {
		t.Error("got", problems)
	}
}

func TestAPoolsKeyAtTheTopLevelClosesAllPools(t *testing.T) {
	if c, _ := parse(`{"exclude": {"ifNames": "ib0"}, "configList": [` + entry("a", "") + `]}`); c != nil {
		t.Error("a pool is served without the key that stands outside it")
	}
}

func TestAMisspeltSetLinksUpTurnsNothingOn(t *testing.T) {
	if c, _ := parse(addition{top: `"setLinkUp": false`}.config()); c.SetLinksUp || len(c.Pools) != 2 {
		t.Errorf("got %+v", c)
	}
}

func TestLimitsHoldExactly(t *testing.T) {
	nested := func(depth int) string {
		return `{"configList": [], "$schema": ` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	withPools := func(count int) string { return pools(manyEntries(count, 1, "")...) }
	padded := func(size int) string { return clean + strings.Repeat(" ", size-len(clean)) }
	for _, text := range []string{nested(maxDepth), withPools(maxPools), padded(MaxBytes)} {
		parseClean(t, text)
	}
	for name, text := range map[string]string{
		"one more level":                 nested(maxDepth + 1),
		"one more pool":                  withPools(maxPools + 1),
		"one more byte":                  padded(MaxBytes + 1),
		"only brackets":                  strings.Repeat("[", MaxBytes),
		"a flood of entries":             pools(strings.Repeat("{},", 300_000)),
		"a space in the key of the list": strings.Replace(withPools(maxPools+1), "configList", "configList ", 1),
	} {
		_, problems := parse(text)
		if len(problems) != 1 || !strings.Contains(problems[0].Message, "limit") {
			t.Errorf("%s: got %v", name, problems)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	for _, m := range allMistakes {
		f.Add(m.file)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v := ParseVersion("c.json", []byte(text))
		for _, p := range v.Problems {
			if p.Line < 1 || p.Column < 1 || strings.ContainsAny(p.Message, "\n\r\x1b") {
				t.Errorf("malformed problem %q", p)
			}
		}
		if v.Config == nil {
			if len(v.Faults()) == 0 {
				t.Error("it is unusable, but has no fault")
			}
			return
		}
		for _, p := range v.Config.Pools {
			if len(p.Include) == 0 || p.Slots < 0 || strings.Count(p.Resource(), "/") != 1 {
				t.Errorf("accepted %+v", p)
			}
		}
	})
}
