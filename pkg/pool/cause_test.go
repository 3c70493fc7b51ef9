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

func TestWhatElseFollowsFromEachCause(t *testing.T) {
	for _, c := range []struct {
		effect string
		has    func(Meaning) bool
		want   []Cause
	}{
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
				Pending, Unnamed, AwaitingRoute, UplinkKept, NotScanned, TooManySlots, TooLong, NoCDISpec, NoHookDir,
				NoLabels, FaultyEntry, ScanFailed, ConfigRefused, ConfigFault, NoAPIServer,
			},
		},
		{
			effect: "no pod gets a grant", has: func(m Meaning) bool { return m.NoGrant },
			want: []Cause{NotScanned, TooLong, NoCDISpec, NoHookDir, NoDRA, Retired},
		},
		{
			effect: "it needs no line of its own", has: func(m Meaning) bool { return m.Repeats },
			want: []Cause{Withheld, Pending, AwaitingRoute, NotAnswering, Down, HookFailed},
		},
	} {
		for cause := range meanings {
			expect(t, string(cause)+": "+c.effect, c.has(cause.Meaning()), slices.Contains(c.want, cause))
		}
	}
}
