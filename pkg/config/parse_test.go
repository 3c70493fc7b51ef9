package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/selector"
)

const clean = `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 63, "selectors": {"vendors": ["15b3"], "linkTypes": ["infiniband"]}}]}`

func parse(text string) (*Config, []Problem) { return Parse("c.json", []byte(text)) }

// one returns a config of one valid pool, with more keys.
func one(more string) string {
	return `{"configList": [{"resourceName": "ib", "rdmaHcaMax": 5, "devices": ["ib0"],` + "\n" + more + `}]}`
}

func pools(entries ...string) string {
	return "{\"configList\": [\n" + strings.Join(entries, ",\n") + "]}"
}

func TestDefaults(t *testing.T) {
	want := &Config{RescanInterval: time.Minute, SetLinksUp: true, Pools: []Pool{{
		Prefix: "rdma", Name: "ib", Slots: 63,
		Include: selector.Selector{selector.Vendors: {"15b3"}, selector.LinkTypes: {"infiniband"}},
		Exclude: selector.Selector{}, NodeSelector: map[string]string{},
		DeviceFiles: []rdma.FileKind{rdma.Uverbs, rdma.RDMACM, rdma.Ucm}, APIs: []API{DevicePlugin},
		Health: &Health{MinActive: 1, Grace: 10 * time.Second, OnlyDownCounts: true},
	}}}
	got, problems := parse(clean)
	if diff := cmp.Diff(want, got); diff != "" || len(problems) > 0 {
		t.Error(diff, problems)
	}
	for text, want := range map[string]*Health{
		`{}`: {MinActive: 1, Grace: 10 * time.Second}, `true`: {MinActive: 1, Grace: 10 * time.Second}, `false`: nil, `null`: want.Pools[0].Health,
		`{"minActiveDevices": "ALL", "gracePeriodSeconds": 0}`:           {MinActive: AllDevices},
		`{"minRateGbps": "2.5", "maxFlaps": 0, "gracePeriodSeconds": 0}`: {MinActive: 1, MinRateGbps: 2.5, LimitsFlaps: true},
	} {
		if c, _ := parse(one(`"health": ` + text)); !cmp.Equal(c.Pools[0].Health, want) {
			t.Errorf("health %s gives %v, want %v", text, c.Pools[0].Health, want)
		}
	}
}

func TestFilesAsPeopleTypeThemMeanTheSame(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want, _ := parse(clean)
	for name, text := range map[string]string{
		"byte-order mark":   "\uFEFF" + clean,
		"UTF-16":            utf16,
		"CRLF and comments": "// it's # [[\r\n" + edit(", ", ", /* \" # */\r\n") + " // no newline",
		"CR alone":          "// old\r" + clean,
		"Latin-1 comment":   "// caf\xe9\n" + clean,
		"trailing commas":   edit("]", ",]", "}", ",}"),
		"keys in any case":  edit("configList", "CONFIGLIST", "rdmaHcaMax", "rdmahcamax", "vendors", "Vendors"),
		"strings for lists": edit(`["15b3"]`, `"15b3"`, `["infiniband"]`, `"IB"`),
		"quoted number":     edit("63", `" 63 "`),
		"whole float":       edit("63", "6.3e1"),
		"spaces and 0x":     edit(`"15b3"`, `" 0x15B3"`, `"ib"`, `" ib "`),
		"empty filters":     edit(`"vendors"`, `"drivers": [], "ifNames": null, "vendors"`, `"selectors"`, `"devices": [], "resourcePrefix": "", "selectors"`),
		"comment keys":      edit(`"vendors"`, `"_why": ["a", "b"], "vendors"`, `{"configList"`, `{"_exclude": {}, "configList"`),
		"schema reference":  edit(`{"configList"`, `{"$schema": "config.schema.json", "configList"`),
	} {
		if got, problems := parse(text); !cmp.Equal(got, want) || len(problems) > 0 {
			t.Errorf("%s: %v %s", name, problems, cmp.Diff(want, got))
		}
	}
}

func TestOtherNamesOfPresets(t *testing.T) {
	if c, _ := parse(one(`"envPresets": ["rccl", "NIXL", "nccl"]`)); fmt.Sprint(c.Pools[0].EnvPresets) != "[nccl ucx]" {
		t.Error("got", c.Pools[0].EnvPresets)
	}
}

func TestRepeatedKeysMeanWhatTheyDoToEncodingJSON(t *testing.T) {
	want, _ := parse(clean)
	got, problems := parse(pools(`{"resourceName": "x", "resourceName": "ib", "rdmaHcaMax": 63, "rdmaHcaMax": null,
		"selectors": {"vendors": ["15b3"], "drivers": ["ice"]}, "selectors": {"linkTypes": ["infiniband"], "drivers": null}}`))
	if diff := cmp.Diff(want, got); diff != "" || len(problems) != 4 {
		t.Error(diff, problems)
	}
}

// mistakes gives, for each file, how its only problem starts.
var mistakes = map[string]string{
	"":                               "1:1: the file is empty",
	"configList:\n- resourceName: a": "1:1: this is YAML",
	"# mine\napiVersion: v1\nkind: ConfigMap\n":        "1:1: this is a Kubernetes manifest: check it with \"validate --manifest\"",
	`{"kind": "ConfigMap", "data": {}}`:                "1:1: this is a Kubernetes manifest: check it with \"validate --manifest\"",
	`{"resourceName": "ib"}`:                           "1:1: a pool stands at the top level",
	`[{"resourceName": "ib"}]`:                         "1:1: a list stands at the top level",
	`{"configList": null}`:                             "1:1: there is no configList",
	`{"resourceList": []}`:                             "1:1: resourceList is the SR-IOV plugin's key",
	one(`"nodeSelector": {"matchLabels": {"a": "b"}}`): `2:33: pool "ib": nodeSelector's "matchLabels" is an object: put the labels straight`,
	one(`"health": {"gracePeriodSeconds": "30s"}`):     `2:34: pool "ib": gracePeriodSeconds is "30s": write a whole number, from 0 up, with no unit`,
	one(`"exclude": {"rdmaDevices": "mlx5_0:1"}`):      `2:28: pool "ib": rdmaDevices is "mlx5_0:1": leave the port out`,
	`{"pfNetdevices": ["ib0"]}`:                        "1:1: this format with pfNetdevices has no configList",
	`{}`:                                               "1:1: there is no configList",
	clean + "}":                                        fmt.Sprintf(`1:%d: found "}" after the closing brace`, len(clean)+1),
	`{"configList": [`:                                 "1:17: the file ends too early",
	one(`# "numaHints": true` + "\n"):                  "2:1: JSON has no # comments",
	one(`/* é */ “numaHints”: true`):                   "2:9: found the quote “",
	one(`'numaHints': true`):                           "2:1: found the quote '",
	one("\u00a0\"numaHints\": true"):                   "2:1: found the invisible character U+00A0",
	one(`"numaHints": true "health": {}`):              `2:19: found "\"health\": {}}]}" after a value: put a comma`,
	one(`"numaHints" true`):                            `2:13: found "true}]}" after a key: put a colon`,
	one(`numaHints: true`):                             `2:1: found "numaHints: true}]}" where a key or a value belongs`,

	one(`"numaHint": true`):                             `2:1: pool "ib": the key "numaHint" is unknown: the nearest known key is "numaHints"`,
	one(`"vendors": ["15b3"]`):                          `2:1: pool "ib": the key "vendors" is unknown: it belongs inside "selectors"`,
	one(`"a\nb": 1`):                                    `2:1: warning: pool "ib": the key "a\nb" is unknown: it is ignored`,
	one(`"numaHints": "yes"`):                           `2:14: pool "ib": numaHints is "yes": write true or false`,
	one(`"allocationMode": "each"`):                     `2:19: pool "ib": allocationMode is "each": write allDevices or perDevice`,
	one(`"envPresets": ["mpi"]`):                        `2:16: pool "ib": envPresets is "mpi": write mooncake or nccl or nixl or nvshmem or rccl or ucx`,
	one(`"health": {"minRateGbps": "400G"}`):            `2:27: pool "ib": minRateGbps is "400G": write a number of Gb/s`,
	one(`"health": {"maxFlaps": -1}`):                   `2:24: pool "ib": maxFlaps is "-1": write a whole number`,
	one(`"env": {"A-B": "x"}`):                          `2:16: pool "ib": env's "A-B" cannot be a variable`,
	one(`"env": {"RDMA_DEVICES_X": "x"}`):               `2:27: pool "ib": env's "RDMA_DEVICES_X" starts with RDMA_DEVICES_`,
	one(`"env": {"A": "{device}"}`):                     `2:14: pool "ib": env's "A" is "{device}": "{device}" is not a placeholder`,
	one(`"env": ["A=b"]`):                               `2:8: pool "ib": env is a list: write variables`,
	one("\"env\": {\"A\": \"B\xfcro\"}"):                `2:16: this character is not UTF-8`,
	"\uFEFF" + one("\"env\": {\"A\": \"B\xfcro\"}"):     `2:16: this character is not UTF-8`,
	one(`"apis": "nri"`):                                `2:9: pool "ib": apis is "nri": write devicePlugin or dra`,
	one(`"deviceFiles": ["umad"]`):                      `2:16: warning: pool "ib": deviceFiles lacks "uverbs"`,
	one(`"health": {"minActiveDevices": 0}`):            `2:32: pool "ib": minActiveDevices, unless "all", is "0": write a whole number, from 1 up`,
	one(`"exclude": {"ifNames": ["ib[0"]}`):             `2:25: pool "ib": ifNames is "ib[0": it is no valid glob`,
	one(`"exclude": ["ib8"]`):                           `2:12: pool "ib": exclude is a list: write an object`,
	one(`"nodeSelector": {"a": ["x"]}`):                 `2:23: pool "ib": nodeSelector's "a" is a list`,
	one(`"nodeSelector": {"a=b": "x"}`):                 `2:25: pool "ib": nodeSelector's "a=b" cannot be a label`,
	one(`"resourcePrefix": "Example_com"`):              `2:19: pool "ib": resourcePrefix is "Example_com": kubelet takes only a DNS name`,
	one(`"resourcePrefix": "rdma.kubernetes.io"`):       `2:19: pool "ib": resourcePrefix is "rdma.kubernetes.io": Kubernetes keeps that`,
	one(`"selectors": {"vendors": ["15b3"]}`):           `1:68: pool "ib": both devices and selectors are given`,
	strings.Replace(clean, "15b3", "mlnx", 1):           `1:84: pool "ib": vendors is "mlnx": write four hex digits`,
	strings.Replace(clean, "15b3", `mlnx", "15b3`, 1):   `1:84: warning: pool "ib": vendors has "mlnx", which matches nothing: write four hex digits`,
	strings.Replace(clean, `"rdmaHcaMax": 63, `, "", 1): `1:17: pool "ib": there is no rdmaHcaMax`,
	strings.Replace(clean, `"ib"`, `"rdma/hca"`, 1):     `1:34: pool "rdma/hca": resourceName is "rdma/hca": the prefix has its own key: write "resourcePrefix": "rdma", "resourceName": "hca"`,
	strings.Replace(clean, `"ib"`, `"ib_"`, 1):          `1:34: pool "ib_": resourceName is "ib_": write at most 63`,
	strings.Replace(clean, "63", "1.5", 1):              `1:54: pool "ib": rdmaHcaMax is "1.5": write a whole number`,
	strings.Replace(clean, "63", "-1", 1):               `1:54: pool "ib": rdmaHcaMax is "-1": write a whole number`,
	strings.Replace(clean, "63", "0", 1):                `1:54: warning: pool "ib": rdmaHcaMax is 0`,
	strings.Replace(clean, "63", "205019", 1):           `1:54: warning: pool "ib": rdmaHcaMax is 205019, and above 10000`,
	strings.Replace(clean, "63", "205020", 1):           `1:54: pool "ib": rdmaHcaMax is "205020": the list of slots would pass kubelet's limit of 4 MiB: the largest that fits is 205019`,
	strings.Replace(clean, "63", "1e30", 1):             `1:54: pool "ib": rdmaHcaMax is "1e30": the list of slots would pass`,
	pools(`{"resourceName": "ib", "rdmaHcaMax": 1}`):    `2:1: pool "ib": there is no known selector`,
	pools(`{"rdmaHcaMax": 1, "devices": ["ib0"]}`):      `2:1: a pool: there is no resourceName`,
	pools(`"ib0"`):                                      `2:1: a pool: the entry is "ib0": write an object`,
	pools(entry("a", ""), entry("a", "")):               `3:1: pool "a": an earlier entry offers this resource on every node`,
	pools(entry("a-b", ""), entry("a.b", "")):           `3:1: warning: pool "a.b": rdma/a-b also sets RDMA_DEVICES_RDMA_A_B`,
	`{"periodicUpdateInterval": -1, "configList": []}`:  `1:28: periodicUpdateInterval is "-1": write a whole number`,
}

func entry(name, more string) string {
	return fmt.Sprintf(`{"resourceName": %q, "rdmaHcaMax": 1, "devices": "ib0", %s}`, name, more)
}

func TestEachMistakeGetsItsPlaceAndItsFix(t *testing.T) {
	for text, want := range mistakes {
		c, problems := parse(text)
		if len(problems) != 1 || !strings.HasPrefix(problems[0].String(), "c.json:"+want) {
			t.Errorf("%s\n got %v\nwant c.json:%s", text, problems, want)
		} else if !problems[0].Fault && c == nil {
			t.Errorf("a warning made this unusable: %s", text)
		}
	}
}

func TestFaultyPoolsAreSkippedAndAllReported(t *testing.T) {
	c, problems := parse(pools(entry("a", `"numaHints": 3, "health": 4`), entry("b", ""), entry("c/", ""),
		entry("b", `"resourcePrefix": "example.com"`), entry("d", `"nodeSelector": {"x": true}`), entry("d", "")))
	var resources []string
	for _, p := range c.Pools {
		resources = append(resources, p.Resource())
	}
	if got := strings.Join(resources, " "); got != "rdma/b example.com/b rdma/d rdma/d" || len(problems) != 3 {
		t.Errorf("got %s, and %v", got, problems)
	}
	c, _ = parse(pools(entry("a", `"nodeSelector": {"x": "y"}, "numaHints": 3`), entry("a", ""), entry("b", "")))
	if len(c.Pools) != 1 || fmt.Sprint(c.Skipped) != "[rdma/a]" {
		t.Errorf("a catch-all entry stands in for a faulty one: %+v", c)
	}
	if c, _ := parse(`{"exclude": {"ifNames": "ib0"}, "configList": [` + entry("a", "") + `]}`); c != nil {
		t.Error("a pool is served without the key that stands outside it")
	}
	if c, problems := parse(pools()); c == nil || len(problems) > 0 {
		t.Errorf("an empty configList gives %v", problems)
	}
}

func TestLimitsHoldExactly(t *testing.T) {
	nested := func(depth int) string {
		return `{"configList": [], "$schema": ` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	many := func(n int) string {
		entries := make([]string, n)
		for i := range entries {
			entries[i] = entry(fmt.Sprint("p", i), "")
		}
		return pools(entries...)
	}
	padded := func(size int) string { return clean + strings.Repeat(" ", size-len(clean)) }
	for _, text := range []string{nested(maxDepth), many(maxPools), padded(MaxBytes)} {
		if _, problems := parse(text); len(problems) > 0 {
			t.Errorf("at a limit: %v", problems)
		}
	}
	for _, text := range []string{
		nested(maxDepth + 1), many(maxPools + 1), padded(MaxBytes + 1), strings.Repeat("[", MaxBytes), pools(strings.Repeat("{},", 300_000)),
		strings.Replace(many(maxPools+1), "configList", "configList ", 1),
	} {
		if _, problems := parse(text); len(problems) != 1 || !strings.Contains(problems[0].Message, "limit") {
			t.Errorf("past a limit: %v", problems)
		}
	}
}

func TestWhatCouldWidenAPoolIsAFault(t *testing.T) {
	for more, want := range map[string]string{
		`"exclude": {"ifNames": "a", "ifNames": "b"}`: "twice",
		`"exclude": {"ifNames": "ib8 ib9"}`:           "a name has no spaces",
		`"exclude": {"ifNames": ["a", "b\u200b"]}`:    `"b\u200b": it has an invisible character`,
		`"exclude": {"ifNames": "\ufeffib1"}`:         "invisible",
		`"exclude": {"ifNames": "ib\u00ad1"}`:         "invisible",
		`"exclude": {"ifNames": "“ib1”"}`:             "quotes",
		`"exclude": {"pciAddresses": "13.00.*"}`:      "write an address",
		`"exclude": {"pciAddresses": "mlx5_*"}`:       "write an address",
		`"exclude": {"boardIDs": "MT_1 MT_2"}`:        "no spaces",
	} {
		_, problems := parse(one(more))
		if len(problems) != 1 || !problems[0].Fault || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%s: got %+v, want a fault with %s", more, problems, want)
		}
	}
	_, problems := parse(one(strings.Repeat(`"owner": 1,`, 500) + `"exlude": {}`))
	if !problems[len(problems)-1].Fault {
		t.Error("a flood of warnings hides a fault")
	}
}

func TestWhichConfigAnEditLeavesInForce(t *testing.T) {
	good, typo, other := pools(entry("a", "")), pools(entry("a", `"exlude": {}`)), pools(entry("a", `"heatlh": {}`), entry("b", ""))
	for _, c := range []struct{ name, before, edit, want string }{
		{"c.json", good, typo, good},
		{"c.json", good, "{", good},
		{"c.json", pools(), typo, pools()},
		{"c.json", typo, other, other}, // there is nothing to keep
		{"c.json", other, typo, other},
		{Embedded, good, typo, typo},
		{Embedded, good, "{", ""},
	} {
		status := Status{InForce: ParseVersion(c.name, []byte(c.before))}.After(ParseVersion("c.json", []byte(c.edit)))
		if got := string(status.InForce.Data); got != c.want || status.Clean() {
			t.Errorf("%s with %s, edited to %s, leaves %s", c.name, c.before, c.edit, got)
		}
	}
}

func TestFaultyFlagTurnsNothingOn(t *testing.T) {
	if c, problems := parse(`{"setLinksUp": "no", "configList": []}`); c.SetLinksUp || len(problems) != 1 {
		t.Errorf("got %t, and %v", c.SetLinksUp, problems)
	}
}

func TestPoolsPastTheLimitOnSlotsAreRefused(t *testing.T) {
	for slots, want := range map[int]int{10_000: 256, 205_019: MaxSlots / 205_019} {
		entries := make([]string, maxPools)
		for i := range entries {
			entries[i] = strings.Replace(entry(fmt.Sprint("p", i), ""), ": 1,", fmt.Sprint(": ", slots, ","), 1)
		}
		if c, _ := parse(pools(entries...)); len(c.Pools) != want {
			t.Errorf("of %d slots each, %d pools are taken, want %d", slots, len(c.Pools), want)
		}
	}
}

func TestPoolsForSomeNodesDoNotCountTowardsTheLimitOnSlots(t *testing.T) {
	var entries []string
	for i := range 20 {
		more := `"nodeSelector": {"a": "b"}`
		if i == 19 {
			more = ""
		}
		entries = append(entries, strings.Replace(entry(fmt.Sprint("p", i), more), ": 1,", ": 200000,", 1))
	}
	if c, _ := parse(pools(entries...)); len(c.Pools) != len(entries) {
		t.Errorf("%d pools are taken", len(c.Pools))
	}
}

func TestFloodOfProblemsIsCut(t *testing.T) {
	if _, problems := parse(one(strings.Repeat(`"x": 1,`, 5000))); len(problems) != maxListed+1 {
		t.Errorf("got %d problems", len(problems))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, problems := parse(text)
		faulty := false
		for _, p := range problems {
			faulty = faulty || p.Fault
			if p.Line < 1 || p.Column < 1 || strings.ContainsAny(p.Message, "\n\r\x1b") {
				t.Errorf("malformed problem %q", p)
			}
		}
		if c == nil {
			if !faulty {
				t.Error("refused with no fault")
			}
			return
		}
		for _, p := range c.Pools {
			if len(p.Include) == 0 || p.Slots < 0 || strings.Count(p.Resource(), "/") != 1 {
				t.Errorf("accepted %+v", p)
			}
		}
	})
}
