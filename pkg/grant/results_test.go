package grant

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(second int64) time.Time { return time.Unix(second, 0).UTC() }

func TestTheStoredResultsKeepTheirForm(t *testing.T) {
	const stored = `{"version":1,"results":{"name":{"workedAt":"1970-01-01T00:00:02Z",` +
		`"failures":{"no_gid":{"at":"1970-01-01T00:00:03Z","fact":"second","fix":"fix","count":2}}}}}`
	first := HookResult{}.AfterFailure(NoGID, HookFailure{At: at(1), Fact: "first"})
	results := HookResults{"name": first.AfterSuccess(at(2)).AfterFailure(NoGID, HookFailure{At: at(3), Fact: "second", Fix: "fix"})}
	if data, err := results.Encode(); err != nil || string(data) != stored {
		t.Errorf("got %s, %v", data, err)
	}
	if diff := cmp.Diff(results, DecodeHookResults([]byte(stored))); diff != "" || first.Failures[NoGID].Count != 1 {
		t.Errorf("the first result is now %+v, and the difference is:\n%s", first, diff)
	}
	for _, data := range []string{"", "{", `{"version":2,"results":{"name":{}}}`} {
		if got := DecodeHookResults([]byte(data)); got != nil {
			t.Errorf("%q gives %v", data, got)
		}
	}
}

func TestATasksResultIsTheNewestOfAnyPool(t *testing.T) {
	name := func(resource string, memlock uint64) string { return Hook{Resource: resource, Memlock: memlock}.Name() }
	results := HookResults{
		name("rdma/a", 1): {WorkedAt: at(5), Failures: map[HookCause]HookFailure{BadCall: {At: at(1), Count: 1}, NoGID: {At: at(4), Count: 2}}},
		name("rdma/b", 1): {WorkedAt: at(2), Failures: map[HookCause]HookFailure{BadCall: {At: at(3), Count: 4}}},
		name("rdma/a", 2): {WorkedAt: at(9), Failures: map[HookCause]HookFailure{BadCall: {At: at(9), Count: 8}}},
	}
	want := HookResult{WorkedAt: at(5), Failures: map[HookCause]HookFailure{BadCall: {At: at(3), Count: 4}, NoGID: {At: at(4), Count: 2}}}
	if diff := cmp.Diff(want, results.Of(Hook{Resource: "rdma/c", Memlock: 1})); diff != "" {
		t.Error(diff)
	}
	if all, ofPool := results.Count(BadCall), results.OfResource("rdma/a").Count(BadCall); all != 13 || ofPool != 9 {
		t.Errorf("it counts %d failures, and %d of one pool", all, ofPool)
	}
}
