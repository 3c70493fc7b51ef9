package wording

import "strings"

var separators = strings.NewReplacer("_", "", "-", "")

// Fold returns a word in lower case, and without "_" and "-". So rdma_hca_max and rdmaHcaMax become equal.
func Fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// Nearest returns the known word that is closest to word, or "" if none is really near.
// It ignores case, and "_", "-" and spaces in word.
func Nearest(word string, known []string) string {
	const longestWord = 40
	if len(word) > longestWord {
		return ""
	}
	word = strings.ReplaceAll(Fold(word), " ", "")
	nearest, fewestEdits := "", longestWord
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		edits := distance(word, lower)
		isNear := edits <= editsAllowed(lower) || isMostOf(word, lower)
		if isNear && edits < fewestEdits {
			nearest, fewestEdits = candidate, edits
		}
	}
	return nearest
}

// editsAllowed returns how many typing mistakes a word can have and still be recognised.
func editsAllowed(word string) int {
	const lettersPerEdit = 7
	return 1 + len(word)/lettersPerEdit
}

// isMostOf reports whether part is more than half of a word, as hcamax is of rdmahcamax.
func isMostOf(part, word string) bool {
	const shortestPart = 6
	isLongEnough := len(part) >= shortestPart && 2*len(part) > len(word)
	return isLongEnough && strings.Contains(word, part)
}

// distance counts the letters to add, remove, replace or swap to turn a into b.
func distance(a, b string) int {
	// edits[i][j] is the distance between a[:i] and b[:j].
	edits := make([][]int, len(a)+1)
	for i := range edits {
		edits[i] = make([]int, len(b)+1)
		for j := range edits[i] {
			switch {
			case i == 0 || j == 0:
				edits[i][j] = i + j
			case a[i-1] == b[j-1]:
				edits[i][j] = edits[i-1][j-1]
			case endsAreSwapped(a[:i], b[:j]):
				edits[i][j] = 1 + min(edits[i-2][j-2], edits[i-1][j], edits[i][j-1])
			default:
				edits[i][j] = 1 + min(edits[i-1][j-1], edits[i-1][j], edits[i][j-1])
			}
		}
	}
	return edits[len(a)][len(b)]
}

// endsAreSwapped reports whether a ends with the last two letters of b, in the other order.
func endsAreSwapped(a, b string) bool {
	if len(a) < 2 || len(b) < 2 {
		return false
	}
	return a[len(a)-1] == b[len(b)-2] && a[len(a)-2] == b[len(b)-1]
}
