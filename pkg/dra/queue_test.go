package dra

import (
	"errors"
	"testing"
)

func TestFailureOfPublishingEndsOnlyWhenEveryPoolIsPublished(t *testing.T) {
	logger, log := newLog()
	f := New(nil, nil, nil, logger)
	q := newQueue(f)
	defer q.ShutDown()
	isPublished := func(name string) bool {
		_, ok := f.published.Load(name)
		return ok
	}
	for _, name := range []string{"a", "b"} {
		q.Forget(name)
		q.fail(t.Context(), errors.New("refused"), "")
		q.AddRateLimited(name)
	}
	expectEqual(t, log.Count("cannot publish ResourceSlices"), 1)

	q.Forget("a")
	expectEqual(t, isPublished("a"), true)
	expectEqual(t, isPublished("b"), false)
	expectEqual(t, log.Count("recovered"), 0)
	q.Forget("b")
	expectEqual(t, log.Count("recovered"), 1)
}
