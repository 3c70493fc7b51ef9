package rdma

import (
	"cmp"
	"strings"
)

// CompareNames compares two names in natural order, in which a number counts by its
// value: mlx5_2 comes before mlx5_10.
func CompareNames(a, b string) int {
	for a != "" && b != "" {
		// Compare the next numbers if both names continue with one, and otherwise the next bytes.
		lengthA, lengthB := leadingDigits(a), leadingDigits(b)
		if lengthA == 0 || lengthB == 0 {
			lengthA, lengthB = 1, 1
		}
		if lengthA != lengthB {
			return cmp.Compare(lengthA, lengthB) // the number with more digits is larger
		}
		if order := strings.Compare(a[:lengthA], b[:lengthB]); order != 0 {
			return order
		}
		a, b = a[lengthA:], b[lengthB:]
	}
	return cmp.Compare(len(a), len(b))
}

// leadingDigits counts the digits at the start of s.
func leadingDigits(s string) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
