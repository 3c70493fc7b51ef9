package wording

import "strings"

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Nearest returns the known word that is closest to word, or "" if none is really near.
func Nearest(word string, known []string) string {
	const (
		longestWord = 40
		// A word of this length that is most of a known one is near it, as hcaMax is to rdmaHcaMax.
		longPart = 6
	)
	if len(word) > longestWord {
		return ""
	}
	word = separators.Replace(strings.ToLower(word))
	nearest, least := "", longestWord
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		edits := distance(word, lower)
		isPart := len(word) >= longPart && 2*len(word) > len(lower) && strings.Contains(lower, word)
		if (edits <= 1+len(lower)/7 || isPart) && edits < least {
			nearest, least = candidate, edits
		}
	}
	return nearest
}

// distance counts the letters to add, remove, replace or swap to turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
