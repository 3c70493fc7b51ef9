package inventory

import "testing"

func TestAMemoAsksAgainOnlyForAnAnswerThatItDidNotKeep(t *testing.T) {
	var m memo[int]
	questions := 0
	get := func(key string, keep bool) int {
		return m.get(key, func() (int, bool) {
			questions++
			return questions, keep
		})
	}
	expectEqual(t, "the first answer", get("kept", true), 1)
	expectEqual(t, "another key", get("dropped", false), 2)
	expectEqual(t, "the dropped answer", get("dropped", false), 3)
	expectEqual(t, "the kept answer", get("kept", true), 1)
	m.forget(func(key string) bool { return key == "kept" })
	expectEqual(t, "the forgotten answer", get("kept", true), 4)
}
