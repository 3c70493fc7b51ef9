package inventory

import "sync"

// A memo remembers one answer for each key. It is safe for concurrent use.
type memo[T any] struct {
	mu      sync.Mutex
	answers map[string]func() T
}

// get returns the answer for a key, and calls ask if it has none. ask also tells whether its answer
// should be kept. Callers with the same key wait for one call of ask, and other callers do not wait.
func (m *memo[T]) get(key string, ask func() (answer T, keep bool)) T {
	m.mu.Lock()
	if m.answers == nil {
		m.answers = map[string]func() T{}
	}
	answer := m.answers[key]
	if answer == nil {
		answer = sync.OnceValue(func() T {
			value, keep := ask()
			if !keep {
				m.forget(func(k string) bool { return k == key })
			}
			return value
		})
		m.answers[key] = answer
	}
	m.mu.Unlock()
	return answer() // ask can block, so it runs without the lock
}

// forget drops the answer of each unwanted key.
func (m *memo[T]) forget(unwanted func(key string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range m.answers {
		if unwanted(key) {
			delete(m.answers, key)
		}
	}
}
