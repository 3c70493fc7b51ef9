package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

var entryMistakes = []mistake{
	{
		file: pools(`"ib0"`),
		at:   "2:1", message: `a pool: the entry is "ib0": write an object`,
	},
	{
		file: onePool(`"allocationMode": "each"`),
		at:   "2:19", message: `pool "ib": allocationMode is "each": write allDevices or perDevice`,
	},
	{
		file: onePool(`"tcpOnRails": true`),
		at:   "2:15", message: `pool "ib": tcpOnRails does nothing in a pool without networks`,
		isWarning: true,
	},
	{
		file: onePool(`"apis": "nri"`),
		at:   "2:9", message: `pool "ib": apis is "nri": write devicePlugin or dra`,
	},
	{
		file: onePool(`"deviceFiles": ["umad"]`),
		at:   "2:16", message: `pool "ib": deviceFiles lacks "uverbs"`,
		isWarning: true,
	},
	{
		file: onePool(`"deviceFiles": ["uverb"]`),
		at:   "2:17", message: `pool "ib": deviceFiles is "uverb": write uverbs or rdma_cm or umad or issm or ucm`,
	},
	{
		file: cleanWith(`"rdmaHcaMax": 63, `, ""),
		at:   "1:17", message: `pool "ib": there is no rdmaHcaMax`,
	},
	{
		file: cleanWith("63", "0"),
		at:   "1:54", message: `pool "ib": rdmaHcaMax is 0`,
		isWarning: true,
	},
	{
		file: cleanWith("63", "205019"),
		at:   "1:54", message: `pool "ib": rdmaHcaMax is 205019, and above 10000`,
		isWarning: true,
	},
	{
		file:    cleanWith("63", "205020"),
		at:      "1:54",
		message: `pool "ib": rdmaHcaMax is "205020": the list of slots would pass kubelet's limit of 4 MiB`,
	},
	{
		file: cleanWith("63", "1e30"),
		at:   "1:54", message: `pool "ib": rdmaHcaMax is "1e30": the list of slots would pass`,
	},
}

func TestAMistakeInAnEntryGetsItsPlaceAndItsFix(t *testing.T) { expectMistakes(t, entryMistakes) }

func TestTheLargestNumberOfSlotsDependsOnThePool(t *testing.T) {
	for _, c := range []struct{ keys, want string }{
		{keys: "", want: "that fits is 205019"},
		{keys: `"numaHints": true`, want: "that fits is 159459"},
		{keys: `"allocationMode": "perDevice"`, want: "that fits is 126629 for one device, and less for more"},
	} {
		_, problems := parse(pools(entryWithSlots("a", 300_000, c.keys)))
		if len(problems) != 1 || !strings.HasSuffix(problems[0].Message, c.want) {
			t.Errorf("%s: got %v, want %s", c.keys, problems, c.want)
		}
	}
}

func TestEachKeyOfAnEntrySetsItsField(t *testing.T) {
	for keys, change := range map[string]func(*Pool){
		`"allocationMode": "allDevices"`:    func(*Pool) {},
		`"allocationMode": "PerDevice"`:     func(p *Pool) { p.PerDevice = true },
		`"numaHints": true`:                 func(p *Pool) { p.NUMAHints = true },
		`"startCheck": false`:               func(p *Pool) { p.SkipStartCheck = true },
		`"withholdUplink": "TRUE"`:          func(p *Pool) { p.WithholdUplink = true },
		`"apis": ["dra", "devicePlugin"]`:   func(p *Pool) { p.APIs = []API{DRA, DevicePlugin} },
		`"deviceFiles": ["umad", "uverbs"]`: func(p *Pool) { p.DeviceFiles = []rdma.FileKind{rdma.Uverbs, rdma.Umad} },
		`"nodeSelector": {"a": true}`:       func(p *Pool) { p.NodeSelector = map[string]string{"a": "true"} },
	} {
		want := poolWith(t, "")
		change(&want)
		if diff := cmp.Diff(want, poolWith(t, keys)); diff != "" {
			t.Errorf("%s: %s", keys, diff)
		}
	}
}
