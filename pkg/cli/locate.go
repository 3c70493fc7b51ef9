package cli

import (
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"
)

// locate turns a position in a scalar's value into one in the stream. Every YAML
// style keeps the visible characters in order, and adds only white space, quotes
// and escapes. So it walks along both texts, and matches those characters.
func (s *stream) locate(scalar *yaml.Node, line, column int) (int, int) {
	wanted := visibleUpTo(scalar.Value, line, column)
	first, skip := scalar.Line-1, scalar.Column-1
	switch {
	case scalar.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		first, skip = first+1, 0
	case scalar.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		skip++
	}
	for i := first; i < len(s.lines) && len(wanted) > 0; i, skip = i+1, 0 {
		runes := []rune(s.lines[i])
		for j := skip; j < len(runes); j++ {
			isEscape := scalar.Style&yaml.DoubleQuotedStyle != 0 && runes[j] == '\\' && j+1 < len(runes)
			if isEscape {
				j++
			}
			switch {
			case isEscape && strings.ContainsRune("nrt ", runes[j]): // white space
			case runes[j] != wanted[0] && !isEscape:
			case len(wanted) == 1:
				return i + 1, j + 1
			default:
				wanted = wanted[1:]
			}
		}
	}
	return scalar.Line, scalar.Column
}

// visibleUpTo returns the visible characters of text, up to the one at a position.
func visibleUpTo(text string, line, column int) []rune {
	var visible []rune
	for i, each := range strings.SplitN(text, "\n", line+1) {
		for j, r := range []rune(each) {
			if !unicode.IsSpace(r) && (i+1 < line || i+1 == line && j < column) {
				visible = append(visible, r)
			}
		}
	}
	return visible
}
