package fleet

import (
	"slices"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/rdma"
)

// only returns a new list with the items that pass a test.
func only[T any](items []T, test func(T) bool) []T {
	var passed []T
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		}
	}
	return passed
}

// distinct returns the texts in natural order, each once.
func distinct(texts []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(texts), rdma.CompareNames))
}

// groupBy groups the items that have the same key. Each group stands where its first item does.
func groupBy[T any, K comparable](items []T, keyOf func(T) K) [][]T {
	index := map[K]int{}
	var groups [][]T
	for _, item := range items {
		key := keyOf(item)
		if _, exists := index[key]; !exists {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}
