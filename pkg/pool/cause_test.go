package pool

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"
)

func TestEveryCauseHasAMeaning(t *testing.T) {
	source, err := os.ReadFile("cause.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []Cause
	for _, match := range regexp.MustCompile(`Cause = "(\w+)"`).FindAllSubmatch(source, -1) {
		declared = append(declared, Cause(match[1]))
	}
	slices.Sort(declared)
	expect(t, "the causes with a meaning", slices.Sorted(maps.Keys(meanings)), declared)
}

// Operators drain nodes by these conditions, and write alerts for these reasons.
func TestEachCauseShowsInTheRightConditionOfTheNode(t *testing.T) {
	type blame string
	const (
		node   blame = "the node"
		config blame = "the config"
	)
	type shown struct {
		// Blames is empty, like Reason, for a cause that shows in no condition.
		Blames blame
		Reason string
	}
	want := map[Cause]shown{
		Lost:         {Blames: node, Reason: "AdapterLost"},
		Left:         {Blames: node, Reason: "AdapterLeftPool"},
		Withheld:     {Blames: node, Reason: "AdapterWithheld"},
		NotAnswering: {Blames: node, Reason: "AdapterNotAnswering"},
		Down:         {Blames: node, Reason: "LinkDown"},
		Slow:         {Blames: node, Reason: "LinkSlow"},
		Flapping:     {Blames: node, Reason: "LinkFlapping"},
		NoDriver:     {Blames: node, Reason: "RDMADriverMissing"},
		Dead:         {Blames: node, Reason: "AdapterDead"},
		NarrowPCIe:   {Blames: node, Reason: "PCIeLinkSlow"},
		BondDegraded: {Blames: node, Reason: "BondLinkDown"},
		Renumbered:   {Blames: node, Reason: "AddressChanged"},
		Missing:      {Blames: node, Reason: "AdapterMissing"},
		ShortGrant:   {Blames: node, Reason: "AdapterMissing"},
		Exclusive:    {Blames: node, Reason: "ExclusiveMode"},
		NoCDISpec:    {Blames: node, Reason: "CDISpecNotWritten"},
		ScanFailed:   {Blames: node, Reason: "ScanFailed"},
		NoLabels:     {Blames: node, Reason: "NotServing"},
		NoAPIServer:  {Blames: node, Reason: "NotServing"},
		NotServing:   {Blames: node, Reason: "NotServing"},

		Unmet:         {Blames: config, Reason: "TooFewAdapters"},
		Emptied:       {Blames: config, Reason: "PoolHasNoSlots"},
		UplinkKept:    {Blames: config, Reason: "ConfigRefused"},
		ConfigRefused: {Blames: config, Reason: "ConfigRefused"},
		ConfigFault:   {Blames: config, Reason: "ConfigFault"},
		TooManySlots:  {Blames: config, Reason: "PoolRefused"},
		TooLong:       {Blames: config, Reason: "PoolRefused"},
		NoHookDir:     {Blames: config, Reason: "PoolRefused"},
		NoDRA:         {Blames: config, Reason: "DRANotAvailable"},
	}
	for cause := range meanings {
		meaning := cause.Meaning()
		got := shown{Reason: meaning.Reason}
		if meaning.Reason != "" {
			got.Blames = node
			if meaning.OfConfig {
				got.Blames = config
			}
		}
		expect(t, string(cause), got, want[cause])
	}
}

func TestWhatElseFollowsFromEachCause(t *testing.T) {
	for _, c := range []struct {
		effect string
		has    func(Meaning) bool
		want   []Cause
	}{
		{
			effect: "an edit can cause it", has: func(m Meaning) bool { return m.ByRule },
			want: []Cause{Left, Withheld, Slow, Flapping, NoDriver},
		},
		{
			effect: "nothing is at fault", has: func(m Meaning) bool { return m.Normal },
			want: []Cause{Pending, Unnamed, AwaitingRoute, NoDevices, Retired, OtherNodes},
		},
		{
			effect: "it is normal for a moment", has: func(m Meaning) bool { return m.Transient },
			want: []Cause{Withheld, NoDriver, Dead, Missing, Unmet, NoLabels, NoAPIServer, NotServing},
		},
		{
			effect: "it has a grace period", has: func(m Meaning) bool { return m.Grace },
			want: []Cause{Pending, NotAnswering, Down},
		},
		{
			effect: "a new instance does not take over", has: func(m Meaning) bool { return m.Blocks },
			want: []Cause{
				Unnamed, AwaitingRoute, UplinkKept, NotScanned, TooManySlots, TooLong, NoCDISpec, NoHookDir,
				NoLabels, FaultyEntry, ScanFailed, ConfigRefused, ConfigFault, NoAPIServer,
			},
		},
		{
			effect: "no pod gets a grant", has: func(m Meaning) bool { return m.NoGrant },
			want: []Cause{NotScanned, TooLong, NoCDISpec, NoHookDir, NoDRA, Retired},
		},
		{
			effect: "it needs no line of its own", has: func(m Meaning) bool { return m.Repeats },
			want: []Cause{Withheld, Pending, AwaitingRoute, NotAnswering, Down},
		},
	} {
		for cause := range meanings {
			expect(t, string(cause)+": "+c.effect, c.has(cause.Meaning()), slices.Contains(c.want, cause))
		}
	}
}
